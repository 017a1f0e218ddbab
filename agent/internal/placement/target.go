package placement

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// target is one object that is to be kept as placed.
type target[O client.Object, S placedSpec] struct {
	kind    string
	seen    O // has only a name if the object is missing
	placed  imprint[S]
	tracked *tracked
	rewrite *rewrite[S]

	specOf   func(O) S
	withSpec func(*S) O // returns a copy of seen
}

// keep writes the object if it is not as expected, and returns its imprint as stored.
func (t target[O, S]) keep(ctx context.Context, c *Controller, s *state) (imprint[S], error) {
	obj, edit := t.with(t.placed), ""
	switch expected := t.expected(); {
	case t.seen.GetUID() == "":
		if err := c.client.Create(ctx, obj); err != nil {
			return expected, err
		}
		if t.tracked.uid != "" && t.tracked.uid != t.tracked.deleted {
			edit = "deleted"
		}
	case t.seen.GetDeletionTimestamp() != nil || t.imprintOf(t.seen).equal(expected):
		t.tracked.uid = t.seen.GetUID()
		return expected, nil
	default:
		byHand, err := t.changedByHand(ctx, c.client)
		if err != nil {
			return expected, err
		}
		if err := c.client.Update(ctx, obj); err != nil {
			return expected, err
		}
		if byHand && !t.imprintOf(obj).equal(t.imprintOf(t.seen)) {
			edit = "edited"
		}
	}
	if edit != "" {
		s.editedAt = time.Now()
		s.edit = fmt.Sprintf("the %s was %s by hand and put back at %s", t.kind, edit, s.editedAt.UTC().Format(time.RFC3339))
		c.opts.Events.Warning(obj, "EditReverted", fmt.Sprintf("The %s was %s by hand and has been put back; change the GlobalFleet instead", t.kind, edit))
	}

	stored, latest := t.imprintOf(obj), rewrite[S]{}
	if !stored.equal(t.placed) {
		latest = rewrite[S]{UID: obj.GetUID(), Of: t.placed.Hash, Stored: stored}
	}
	s.unrecorded = s.unrecorded || !equality.Semantic.DeepEqual(latest, *t.rewrite)
	t.tracked.uid, *t.rewrite = obj.GetUID(), latest
	return stored, nil
}

// expected returns the imprint that the object has while its placement is in force.
func (t target[O, S]) expected() imprint[S] {
	if t.rewrite.UID == t.seen.GetUID() && t.rewrite.Of == t.placed.Hash {
		return t.rewrite.Stored
	}
	return t.placed
}

// changedByHand says why the object is not as expected. The placement may be new. Or
// a new webhook may have acted on some other write, such as the autoscaler's: then it
// makes the same of the expected object in a dry run.
func (t target[O, S]) changedByHand(ctx context.Context, writer client.Writer) (bool, error) {
	if !t.wasPlaced() {
		return false, nil
	}
	trial := t.with(t.expected())
	if err := writer.Update(ctx, trial, client.DryRunAll); err != nil {
		return false, err
	}
	return !t.imprintOf(trial).equal(t.imprintOf(t.seen)), nil
}

// wasPlaced reports whether the agent has already written this placement to the object.
func (t target[O, S]) wasPlaced() bool {
	if t.rewrite.UID == t.seen.GetUID() {
		return t.rewrite.Of == t.placed.Hash
	}
	hash, marked := t.seen.GetAnnotations()[annotationPlaced]
	return hash == t.placed.Hash || !marked && t.tracked.uid == t.seen.GetUID()
}

func (t target[O, S]) imprintOf(obj O) imprint[S] {
	return imprint[S]{Label: obj.GetLabels()[labelGlobalFleet], Hash: obj.GetAnnotations()[annotationPlaced], Spec: t.specOf(obj)}
}

// with returns a copy of the object that has an imprint.
func (t target[O, S]) with(i imprint[S]) O {
	obj := t.withSpec(&i.Spec)
	obj.SetLabels(labels.Merge(obj.GetLabels(), labels.Set{labelGlobalFleet: i.Label}))
	obj.SetAnnotations(labels.Merge(obj.GetAnnotations(), labels.Set{annotationPlaced: i.Hash}))
	return obj
}
