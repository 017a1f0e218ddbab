package view

import (
	"maps"
	"slices"

	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

// maxBlock is the most slots that are allocated together. One that is in use keeps them all.
const maxBlock = 64

// fleet is one fleet's slots, in every cluster that has it.
type fleet struct {
	// key's text is shared by all the clusters' keys, which so compare without a cache miss.
	key Key
	// Readers keep slots after they unlock, so it is appended to or replaced, and never edited.
	slots []*Slot
	// spare is the rest of a block. The router reads a fleet's slots in turn, and
	// does that several times faster if they lie side by side.
	spare []Slot
	// labels are the last that a cluster reported, which the next one most likely repeats.
	labels map[string]string
}

func (f *fleet) newSlot(member *Member) *Slot {
	if len(f.spare) == 0 {
		f.spare = make([]Slot, min(len(f.slots)+1, maxBlock))
	}
	slot := &f.spare[0]
	slot.Member, slot.Key = member, f.key
	f.slots, f.spare = append(f.slots, slot), f.spare[1:]
	return slot
}

// share keeps one copy of what many reports repeat. Nobody may have read counts yet.
func (f *fleet) share(counts *hubv1.FleetCounts) {
	counts.Namespace, counts.Name = f.key.Namespace, f.key.Name
	for _, revision := range counts.GetRevisions() {
		if !maps.Equal(revision.GetLabels(), f.labels) {
			f.labels = revision.GetLabels()
		}
		revision.Labels = f.labels
	}
}

// sharedKey returns an equal key, with its fleet's text if there is such a fleet.
func (v *View) sharedKey(key Key) Key {
	if f := v.fleets[key.Namespace][key.Name]; f != nil {
		return f.key
	}
	return key
}

func (v *View) putSlot(member *Member, counts *hubv1.FleetCounts) {
	key := Key{counts.GetNamespace(), counts.GetName()}
	f := v.fleets[key.Namespace][key.Name]
	if f == nil {
		if f = (&fleet{key: key}); v.fleets[key.Namespace] == nil {
			v.fleets[key.Namespace] = map[string]*fleet{}
		}
		v.fleets[key.Namespace][key.Name] = f
	}
	slot := member.slots[f.key]
	if slot == nil {
		slot = f.newSlot(member)
		member.slots[f.key] = slot
		v.layout.Add(1)
	}
	f.share(counts)
	slot.store(counts, v.seed)
	v.tellOfSlot(slot)
}

func (v *View) dropSlot(member *Member, key Key) {
	slot, ok := member.slots[key]
	if !ok {
		return
	}
	delete(member.slots, key)
	v.layout.Add(1)
	v.tellOfWhole(member)
	fleets := v.fleets[key.Namespace]
	f := fleets[key.Name]
	if f.slots = slices.DeleteFunc(slices.Clone(f.slots), func(s *Slot) bool { return s == slot }); len(f.slots) == 0 {
		delete(fleets, key.Name)
	}
	if len(fleets) == 0 {
		delete(v.fleets, key.Namespace)
	}
}
