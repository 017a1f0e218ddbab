package servers

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"

	jsonpatch "github.com/evanphx/json-patch/v5"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	"github.com/regatta-dev/regatta/agent/internal/matchlog"
)

// mutateAttempts bounds the writes of one Mutate.
const mutateAttempts = 8

var errSuperseded = errors.New("it has changed since it was read")

// Create stores a new server as it is given.
func (s *Store) Create(ctx context.Context, gs *agonesv1.GameServer) (*agonesv1.GameServer, error) {
	return s.remember(s.api.create(ctx, gs))
}

// Update turns seen into want with one write, which fails with Conflict if the
// server has changed since. It writes nothing if the two are equal. The Pod
// template is never written, and the record of matches gives way to annotations that need its room.
func (s *Store) Update(ctx context.Context, seen, want *agonesv1.GameServer) (*agonesv1.GameServer, error) {
	patch, err := guardedPatch(seen, matchlog.Fit(want))
	if err != nil {
		return nil, fmt.Errorf("build the patch for GameServer %s: %w", Key(seen), err)
	}
	if patch == nil {
		return seen, nil
	}
	if err := s.checkCurrent(seen); err != nil {
		return nil, err
	}
	return s.remember(s.api.patch(ctx, Key(seen), patch))
}

// Mutate has change edit a copy of the latest version of a server, and stores it.
// After a conflict it reads the server and calls change again. An error from change
// is returned as it is. A server with another UID is NotFound.
func (s *Store) Mutate(ctx context.Context, key types.NamespacedName, uid types.UID, change func(*agonesv1.GameServer) error) (*agonesv1.GameServer, error) {
	seen, known := s.Get(key)
	for attempt := 1; ; attempt++ {
		if attempt > 1 || !known || seen.UID != uid {
			var err error
			if seen, err = s.Refresh(ctx, key); err != nil {
				return nil, err
			}
			if seen.UID != uid {
				return nil, apierrors.NewNotFound(agonesv1.GroupVersion.WithResource(resource).GroupResource(), key.Name)
			}
		}
		want := seen.DeepCopy()
		if err := change(want); err != nil {
			return nil, err
		}
		stored, err := s.Update(ctx, seen, want)
		if !apierrors.IsConflict(err) || attempt == mutateAttempts {
			return stored, err
		}
	}
}

// Refresh reads one server from the API server.
func (s *Store) Refresh(ctx context.Context, key types.NamespacedName) (*agonesv1.GameServer, error) {
	return s.remember(s.api.get(ctx, key))
}

// Delete deletes a server, or fails with Conflict if it has changed since it was seen.
func (s *Store) Delete(ctx context.Context, seen *agonesv1.GameServer) error {
	if err := s.checkCurrent(seen); err != nil {
		return err
	}
	finalizing, err := s.api.delete(ctx, seen)
	if finalizing != nil {
		_, err = s.remember(finalizing, err)
	}
	return err
}

// checkCurrent spares the API server a guarded write that is known to have lost.
func (s *Store) checkCurrent(seen *agonesv1.GameServer) error {
	if latest, ok := s.Get(Key(seen)); ok && newer(latest.ResourceVersion, seen.ResourceVersion) {
		return apierrors.NewConflict(agonesv1.GroupVersion.WithResource(resource).GroupResource(), seen.Name, errSuperseded)
	}
	return nil
}

func (s *Store) remember(gs *agonesv1.GameServer, err error) (*agonesv1.GameServer, error) {
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.saw(gs)
	return gs, nil
}

// guardedPatch returns the merge patch from seen to want, or nil if there is no
// difference. A patch leaves alone whatever these types do not know.
func guardedPatch(seen, want *agonesv1.GameServer) ([]byte, error) {
	from, to := *seen, *want
	from.Spec.Template, to.Spec.Template = corev1.PodTemplateSpec{}, corev1.PodTemplateSpec{}
	// Encoding is the dear part, and most passes of a controller change nothing.
	if reflect.DeepEqual(&from, &to) {
		return nil, nil
	}
	// The version is on one side only, so that it lands in the patch as its guard.
	from.ResourceVersion, to.ResourceVersion = "", seen.ResourceVersion
	before, err := json.Marshal(&from)
	if err != nil {
		return nil, err
	}
	after, err := json.Marshal(&to)
	if err != nil {
		return nil, err
	}
	patch, err := jsonpatch.CreateMergePatch(before, after)
	if err != nil || string(patch) == `{"metadata":{"resourceVersion":"`+seen.ResourceVersion+`"}}` {
		return nil, err
	}
	if madeByAgent(seen) {
		return jsonpatch.MergePatch(patch, []byte(stopTracking))
	}
	return patch, nil
}

// stopTracking empties managedFields, after which the API server keeps none until someone
// uses server-side apply. Every write would decode, compare and store them again.
const stopTracking = `{"metadata":{"managedFields":[{}]}}`

// madeByAgent holds for a server that a set has just made, whose fields have no other owner to lose.
func madeByAgent(gs *agonesv1.GameServer) bool {
	owner := metav1.GetControllerOfNoCopy(gs)
	return owner != nil && owner.Kind == "GameServerSet" && gs.Status.NodeName == "" && gs.DeletionTimestamp == nil
}
