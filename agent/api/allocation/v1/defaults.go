package v1

import (
	"cmp"
	"slices"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
)

// Default fills in what the allocation leaves out.
func (a *GameServerAllocation) Default() { a.Spec.Default() }

// Default fills in what the spec leaves out. Afterwards Selectors is never
// empty, and Preferred and Required have no further say.
func (s *GameServerAllocationSpec) Default() {
	s.Scheduling = cmp.Or(s.Scheduling, agonesv1.Packed)
	for i := range s.Priorities {
		s.Priorities[i].Order = cmp.Or(s.Priorities[i].Order, agonesv1.Ascending)
	}
	for i := range s.Preferred {
		s.Preferred[i].defaultState()
	}
	if len(s.Selectors) == 0 {
		s.Required.defaultState()
		s.Selectors = append(slices.Clone(s.Preferred), s.Required)
	}
	for i := range s.Selectors {
		s.Selectors[i].defaultState()
	}
}

func (s *GameServerSelector) defaultState() {
	s.GameServerState = cmp.Or(s.GameServerState, agonesv1.StateReady)
}
