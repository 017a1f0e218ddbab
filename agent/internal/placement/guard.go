package placement

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	"github.com/regatta-dev/regatta/agent/internal/census"
	"github.com/regatta-dev/regatta/agent/internal/fleetview"
)

// labelAllowDeletion, set to "true", lets a placed Fleet or its set be deleted with its
// matches. It is a label so that it can be set, and takes effect, while no agent runs.
const labelAllowDeletion = "regatta.dev/allow-deletion"

// Guard is the webhook that refuses to delete a placed Fleet, or a set of one, that has
// matches. The agent would put the object back at once, but not the matches.
type Guard struct {
	// Census has a match as soon as it has begun, which a Fleet's status does not.
	Census *census.Census
	// Synced is closed once the census has counted every server.
	Synced <-chan struct{}
	// Cache has Fleets and sets.
	Cache client.Reader
	// Live is asked only whether the namespace is being deleted, and only when a refusal is due.
	Live client.Reader
	// Standalone says that the cluster has no hub, so that what was once placed is the user's.
	Standalone bool
}

// Register serves the webhook at the path that its configuration names.
func (g Guard) Register(mux *http.ServeMux) {
	mux.Handle("POST /admission/deletion", &admission.Webhook{Handler: g})
}

// Handle judges one deletion.
func (g Guard) Handle(ctx context.Context, request admission.Request) admission.Response {
	var obj metav1.PartialObjectMetadata // the request itself has no name if it deletes a collection
	if err := json.Unmarshal(request.OldObject.Raw, &obj); err != nil {
		return admission.Errored(http.StatusBadRequest, fmt.Errorf("decode the stored %s: %w", request.Kind.Kind, err))
	}
	matches, err := g.matchesAtStake(ctx, &obj)
	if err != nil {
		return admission.Errored(http.StatusInternalServerError, fmt.Errorf("look for the matches of %s %s: %w", obj.Kind, obj.Name, err))
	}
	if matches == 0 {
		return admission.Allowed("")
	}
	return admission.Denied(fmt.Sprintf("%s %s is placed by a GlobalFleet, and deleting it would end its matches (Allocated or Reserved servers: %d). "+
		"To let them finish, change the GlobalFleet or run 'regatta delete' on it. "+
		"To end them on purpose, run 'kubectl label %s %[2]s --namespace %[5]s %[6]s=true', and delete again",
		obj.Kind, obj.Name, matches, strings.ToLower(obj.Kind), obj.Namespace, labelAllowDeletion))
}

// matchesAtStake counts the servers in use that keep a Fleet or a set from being deleted.
func (g Guard) matchesAtStake(ctx context.Context, obj *metav1.PartialObjectMetadata) (int, error) {
	if g.Standalone || isGivenUp(obj) {
		return 0, nil
	}
	fleet, sets, err := g.family(ctx, obj)
	if err != nil || fleet == nil || fleet.GetLabels()[labelGlobalFleet] != fleet.GetName() || isGivenUp(fleet) {
		return 0, err
	}
	matches, err := g.countInUse(ctx, sets)
	if matches == 0 {
		return 0, err
	}
	var namespace corev1.Namespace
	if err := g.Live.Get(ctx, client.ObjectKey{Name: obj.Namespace}, &namespace); err != nil || namespace.DeletionTimestamp != nil {
		return 0, err
	}
	return matches, nil
}

// family returns the Fleet that an object is or belongs to, or nil, and the sets that would go with the object.
func (g Guard) family(ctx context.Context, obj *metav1.PartialObjectMetadata) (fleet metav1.Object, sets []types.UID, err error) {
	if obj.Kind == "GameServerSet" {
		owner, stored := fleetview.FleetOf(obj), &agonesv1.Fleet{}
		if owner == nil {
			return nil, nil, nil
		}
		if err := g.Cache.Get(ctx, client.ObjectKey{Namespace: obj.Namespace, Name: owner.Name}, stored); err != nil || stored.UID != owner.UID {
			return nil, nil, client.IgnoreNotFound(err)
		}
		return stored, []types.UID{obj.UID}, nil
	}
	var all agonesv1.GameServerSetList
	if err := g.Cache.List(ctx, &all, client.InNamespace(obj.Namespace), client.UnsafeDisableDeepCopy); err != nil {
		return nil, nil, err
	}
	for i := range all.Items {
		if set := &all.Items[i]; metav1.IsControlledBy(set, obj) {
			sets = append(sets, set.UID)
		}
	}
	return obj, sets, nil
}

func isGivenUp(obj metav1.Object) bool {
	return obj.GetDeletionTimestamp() != nil || obj.GetLabels()[labelAllowDeletion] == "true"
}

func (g Guard) countInUse(ctx context.Context, sets []types.UID) (count int, err error) {
	select {
	case <-g.Synced:
	case <-ctx.Done():
		return 0, ctx.Err()
	}
	for _, counts := range g.Census.Sets(sets...) {
		count += int(counts.States.InUse())
	}
	return count, nil
}
