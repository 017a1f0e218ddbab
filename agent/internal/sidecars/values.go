package sidecars

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	sdkpb "github.com/regatta-dev/regatta/proto/agones/sdk"
	sidecarv1 "github.com/regatta-dev/regatta/proto/regatta/sidecar/v1"
)

// A game may not grow its server to where an allocation or a Shutdown could no
// longer be stored. The sidecar checks the same two limits, to tell the game at once.
const (
	maxMetadataBytes = 192 << 10
	maxListBytes     = 512 << 10
)

func setLabel(gs *agonesv1.GameServer, label *sdkpb.KeyValue) error {
	if problems := validation.IsValidLabelValue(label.GetValue()); len(problems) > 0 {
		return fmt.Errorf("invalid label value %.80q: %s", label.GetValue(), problems[0])
	}
	if err := checkEntry(gs, gs.Labels, label); err != nil {
		return err
	}
	metav1.SetMetaDataLabel(&gs.ObjectMeta, agonesv1.SDKPrefix+label.GetKey(), label.GetValue())
	return nil
}

func setAnnotation(gs *agonesv1.GameServer, annotation *sdkpb.KeyValue) error {
	if err := checkEntry(gs, gs.Annotations, annotation); err != nil {
		return err
	}
	metav1.SetMetaDataAnnotation(&gs.ObjectMeta, agonesv1.SDKPrefix+annotation.GetKey(), annotation.GetValue())
	return nil
}

// checkEntry says whether the entry may be put in entries, the labels or annotations of gs.
func checkEntry(gs *agonesv1.GameServer, entries map[string]string, entry *sdkpb.KeyValue) error {
	key := agonesv1.SDKPrefix + entry.GetKey()
	if problems := validation.IsQualifiedName(key); len(problems) > 0 {
		return fmt.Errorf("invalid key %.80q: %s", entry.GetKey(), problems[0])
	}
	growth := len(key) + len(entry.GetValue())
	if old, ok := entries[key]; ok {
		growth -= len(key) + len(old)
	}
	if growth > 0 && sdkBytes(gs.Labels)+sdkBytes(gs.Annotations)+growth > maxMetadataBytes {
		return fmt.Errorf("%s was not set: the game's labels and annotations would pass %d bytes", key, maxMetadataBytes)
	}
	return nil
}

func sdkBytes(entries map[string]string) (size int) {
	for key, value := range entries {
		if strings.HasPrefix(key, agonesv1.SDKPrefix) {
			size += len(key) + len(value)
		}
	}
	return size
}

// changeCounter clamps, because an allocation may have moved the count since the sidecar accepted the call.
func changeCounter(gs *agonesv1.GameServer, change *sidecarv1.CounterChange) (event, error) {
	name := change.GetName()
	counter, ok := gs.Status.Counters[name]
	if !ok {
		return event{}, fmt.Errorf("counter %.80q does not exist", name)
	}
	if change.GetCapacity() < 0 || change.GetCount() < 0 {
		return event{}, fmt.Errorf("counter %q cannot have a negative count or capacity", name)
	}
	if change.Capacity != nil {
		counter.Capacity = change.GetCapacity()
	}
	if change.Count != nil {
		counter.Count = change.GetCount()
	}
	counter.Count = min(counter.Count, counter.Capacity)
	countCut := change.Count != nil && counter.Count != change.GetCount()
	// Bounding the difference, not the sum, cannot overflow.
	difference := min(max(change.GetDifference(), -counter.Count), counter.Capacity-counter.Count)
	counter.Count += difference
	gs.Status.Counters[name] = counter

	happened := event{reason: "UpdateCounter", subject: name, message: fmt.Sprintf("Counter %s is %d of %d", name, counter.Count, counter.Capacity)}
	if countCut || difference != change.GetDifference() {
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
	list := changedList(old, change)
	if growth := valueBytes(list) - valueBytes(old); growth > 0 && listBytes(gs)+growth > maxListBytes {
		return event{}, fmt.Errorf("list %q was not changed: the values of all lists would pass %d bytes", name, maxListBytes)
	}
	gs.Status.Lists[name] = list
	if change.Add != nil && !slices.Contains(list.Values, change.GetAdd()) {
		return event{}, fmt.Errorf("%.80q was not added to list %q, because something else filled it first", change.GetAdd(), name)
	}
	return event{reason: "UpdateList", subject: name, message: fmt.Sprintf("List %s holds %d of %d", name, len(list.Values), list.Capacity)}, nil
}

func changedList(list agonesv1.ListStatus, change *sidecarv1.ListChange) agonesv1.ListStatus {
	if change.Capacity != nil {
		list.Capacity = change.GetCapacity()
	}
	wanted := list.Values
	if change.Replace != nil {
		wanted = change.GetReplace().GetValues()
	}
	list.Values = make([]string, 0, len(wanted)+1)
	held := make(map[string]bool, len(wanted)+1)
	add := func(value string) {
		if !held[value] && int64(len(list.Values)) < list.Capacity {
			held[value] = true
			list.Values = append(list.Values, value)
		}
	}
	for _, value := range wanted {
		if change.Remove == nil || value != change.GetRemove() {
			add(value)
		}
	}
	if change.Add != nil {
		add(change.GetAdd())
	}
	return list
}

func listBytes(gs *agonesv1.GameServer) (size int) {
	for _, list := range gs.Status.Lists {
		size += valueBytes(list)
	}
	return size
}

func valueBytes(list agonesv1.ListStatus) (size int) {
	for _, value := range list.Values {
		size += len(value)
	}
	return size
}
