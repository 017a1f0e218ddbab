package sidecars

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	"github.com/regatta-dev/regatta/internal/sdkrules"
	sidecarv1 "github.com/regatta-dev/regatta/proto/regatta/sidecar/v1"
)

// setMetadata stores the label or annotation of a call.
func setMetadata(gs *agonesv1.GameServer, call *sidecarv1.Call) error {
	if err := sdkrules.CheckSyntax(call); err != nil {
		return err
	}
	entries, entry := &gs.Annotations, call.GetAnnotation()
	if call.GetLabel() != nil {
		entries, entry = &gs.Labels, call.GetLabel()
	}
	key := sdkrules.Prefix + entry.GetKey()
	before := sdkrules.MetadataBytes(gs.Labels, gs.Annotations)
	after := before + len(key) + len(entry.GetValue())
	if old, ok := (*entries)[key]; ok {
		after -= len(key) + len(old)
	}
	if sdkrules.Outgrows(before, after, sdkrules.MaxMetadataBytes) {
		return fmt.Errorf("%s was not set: the game's labels and annotations would pass %d bytes", key, sdkrules.MaxMetadataBytes)
	}
	*entries = labels.Merge(*entries, labels.Set{key: entry.GetValue()})
	return nil
}

// changeCounter clamps, because an allocation may have moved the count since the sidecar accepted the call.
func changeCounter(gs *agonesv1.GameServer, change *sidecarv1.CounterChange) (event, error) {
	name := change.GetName()
	old, ok := gs.Status.Counters[name]
	if !ok {
		return event{}, fmt.Errorf("counter %.80q does not exist", name)
	}
	if change.GetCapacity() < 0 || change.GetCount() < 0 {
		return event{}, fmt.Errorf("counter %q cannot have a negative count or capacity", name)
	}
	counter, exact := sdkrules.Counter(old).Apply(change)
	gs.Status.Counters[name] = agonesv1.CounterStatus(counter)

	happened := event{reason: "UpdateCounter", subject: name, message: fmt.Sprintf("Counter %s is %d of %d", name, counter.Count, counter.Capacity)}
	if !exact {
		return happened, fmt.Errorf("counter %q stopped at %d of %d, because something else changed it first", name, counter.Count, counter.Capacity)
	}
	return happened, nil
}

func changeList(gs *agonesv1.GameServer, change *sidecarv1.ListChange, maxCapacity int64) (event, error) {
	name := change.GetName()
	old, ok := gs.Status.Lists[name]
	if !ok {
		return event{}, fmt.Errorf("list %.80q does not exist", name)
	}
	if change.GetCapacity() < 0 || change.GetCapacity() > maxCapacity {
		return event{}, fmt.Errorf("list %q cannot have a capacity of %d: the range is 0 to %d", name, change.GetCapacity(), maxCapacity)
	}
	list := sdkrules.List(old).Apply(change)
	before := listBytes(gs)
	after := before - sdkrules.ValueBytes(old.Values) + sdkrules.ValueBytes(list.Values)
	if sdkrules.Outgrows(before, after, sdkrules.MaxListBytes) {
		return event{}, fmt.Errorf("list %q was not changed: the values of all lists would pass %d bytes", name, sdkrules.MaxListBytes)
	}
	gs.Status.Lists[name] = agonesv1.ListStatus(list)
	if change.Add != nil && !slices.Contains(list.Values, change.GetAdd()) {
		return event{}, fmt.Errorf("%.80q was not added to list %q, because something else filled it first", change.GetAdd(), name)
	}
	return event{reason: "UpdateList", subject: name, message: fmt.Sprintf("List %s holds %d of %d", name, len(list.Values), list.Capacity)}, nil
}

func listBytes(gs *agonesv1.GameServer) (size int) {
	for _, list := range gs.Status.Lists {
		size += sdkrules.ValueBytes(list.Values)
	}
	return size
}
