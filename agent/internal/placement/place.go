package placement

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	autoscalingv1 "github.com/regatta-dev/regatta/agent/api/autoscaling/v1"
)

// annotationPlaced is a hash of the spec last placed. An object that differs
// from its placement though the hash is current was edited by hand.
const annotationPlaced = "regatta.dev/placed-spec"

// place makes the Fleet and its autoscaler what the placement says.
func (c *Controller) place(ctx context.Context, s *state, found objects) (*refusal, error) {
	if refused := found.obstacle(s.held.AdoptExisting); refused != nil {
		return refused, nil
	}
	// An autoscaler that is on its way out goes first, or it would resize the Fleet once more.
	if s.held.Autoscaler == nil {
		if err := c.deleteAutoscaler(ctx, found); err != nil {
			return nil, err
		}
		s.autoscalerUID = ""
	}
	if err := c.placeFleet(ctx, s, found); err != nil {
		return nil, fmt.Errorf("write the Fleet: %w", err)
	}
	if s.held.Autoscaler != nil && (found.autoscaler != nil || found.rival == nil) {
		if err := c.placeAutoscaler(ctx, s, found.autoscaler); err != nil {
			return nil, fmt.Errorf("write the FleetAutoscaler: %w", err)
		}
	}
	return found.rivalry(), nil
}

func (c *Controller) placeFleet(ctx context.Context, s *state, found objects) error {
	want := &agonesv1.Fleet{ObjectMeta: metav1.ObjectMeta{Namespace: s.held.Namespace, Name: s.held.Name}}
	change := write{kind: "Fleet", want: want, uid: &s.fleetUID}
	if found.fleet != nil {
		found.fleet.DeepCopyInto(want)
		change.seen = found.fleet
	}
	scaled := want.Spec.Replicas
	s.held.Fleet.DeepCopyInto(&want.Spec)
	if s.held.Autoscaler != nil || found.rival != nil {
		want.Spec.Replicas = scaled
	}
	if err := mark(&want.ObjectMeta, s.held.Fleet, s.held.Autoscaler == nil); err != nil {
		return err
	}
	return c.commit(ctx, s, change)
}

func (c *Controller) placeAutoscaler(ctx context.Context, s *state, seen *autoscalingv1.FleetAutoscaler) error {
	want := &autoscalingv1.FleetAutoscaler{ObjectMeta: metav1.ObjectMeta{Namespace: s.held.Namespace, Name: s.held.Name}}
	change := write{kind: "FleetAutoscaler", want: want, uid: &s.autoscalerUID}
	if seen != nil {
		seen.DeepCopyInto(want)
		change.seen = seen
	}
	s.held.Autoscaler.DeepCopyInto(&want.Spec)
	if err := mark(&want.ObjectMeta, s.held.Autoscaler, false); err != nil {
		return err
	}
	return c.commit(ctx, s, change)
}

// mark labels an object as ours. A fixed size of 0 has the same spec as an
// autoscaled Fleet, so the hash tells them apart.
func mark[T agonesv1.FleetSpec | autoscalingv1.FleetAutoscalerSpec](meta *metav1.ObjectMeta, spec *T, fixedSize bool) error {
	data, err := json.Marshal(spec)
	if err != nil {
		return err
	}
	metav1.SetMetaDataLabel(meta, labelGlobalFleet, meta.Name)
	metav1.SetMetaDataAnnotation(meta, annotationPlaced, fmt.Sprintf("%.8x", sha256.Sum256(fmt.Append(data, fixedSize))))
	return nil
}

// write takes one object from what was seen, which is nil if it is missing, to what is wanted.
type write struct {
	kind       string
	seen, want client.Object
	uid        *types.UID // where the state remembers the object
}

func (c *Controller) commit(ctx context.Context, s *state, w write) error {
	var edit string
	switch {
	case w.seen == nil:
		if err := c.client.Create(ctx, w.want); err != nil {
			return err
		}
		if *w.uid != "" {
			edit = "deleted"
		}
	case w.seen.GetDeletionTimestamp() == nil && !equality.Semantic.DeepEqual(w.seen, w.want):
		if err := c.client.Update(ctx, w.want); err != nil {
			return err
		}
		placed, marked := w.seen.GetAnnotations()[annotationPlaced]
		if w.want.GetResourceVersion() != w.seen.GetResourceVersion() &&
			(placed == w.want.GetAnnotations()[annotationPlaced] || !marked && *w.uid == w.seen.GetUID()) {
			edit = "edited"
		}
	}
	*w.uid = w.want.GetUID()
	if edit != "" {
		s.editedAt = time.Now()
		s.edit = fmt.Sprintf("the %s was %s by hand and put back at %s", w.kind, edit, s.editedAt.UTC().Format(time.RFC3339))
		c.opts.Events.Warning(w.want, "EditReverted", fmt.Sprintf("The %s was %s by hand and has been put back; change the GlobalFleet instead", w.kind, edit))
	}
	return nil
}
