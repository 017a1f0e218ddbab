package scaling

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/intstr"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
)

// What games, matchmakers and users do to the model.

func enter(gs *agonesv1.GameServer, state agonesv1.GameServerState) {
	gs.Status.State = state
	gs.Generation++
}

// move takes up to most servers from any of the given states to another.
func (m *model) move(most int, to agonesv1.GameServerState, from ...agonesv1.GameServerState) {
	var candidates []*agonesv1.GameServer
	for _, set := range m.sets {
		for _, seen := range set.servers {
			gs := m.stored[seen.Name]
			broken := set.build%2 == 1 && to == agonesv1.StateReady
			if slices.Contains(from, gs.Status.State) && !broken {
				candidates = append(candidates, gs)
			}
		}
	}
	for n := min(len(candidates), 1+m.pick(most)); n > 0; n-- {
		i := m.pick(len(candidates))
		enter(candidates[i], to)
		candidates = slices.Delete(candidates, i, i+1)
	}
}

func (m *model) start()    { m.move(10, agonesv1.StateReady, agonesv1.StateScheduled) }
func (m *model) allocate() { m.move(5, agonesv1.StateAllocated, agonesv1.StateReady) }
func (m *model) reserve()  { m.move(1, agonesv1.StateReserved, agonesv1.StateReady) }
func (m *model) endMatch() { m.move(2, agonesv1.StateShutdown, agonesv1.StateAllocated) }

func (m *model) reuse() {
	m.move(1, agonesv1.StateReady, agonesv1.StateAllocated, agonesv1.StateReserved)
}

func (m *model) crash() {
	m.move(2, agonesv1.StateUnhealthy, agonesv1.StateScheduled, agonesv1.StateReady, agonesv1.StateAllocated)
}

// deliver brings the controllers' view up to date.
func (m *model) deliver() {
	for _, set := range m.sets {
		for _, seen := range set.servers {
			*seen = *m.stored[seen.Name]
		}
	}
}

func (m *model) finishStopping() {
	for _, set := range m.sets {
		set.servers = slices.DeleteFunc(set.servers, (*agonesv1.GameServer).Terminating)
	}
}

func (m *model) editTemplate() { m.build = m.pick(5) }

func (m *model) editSize() {
	if m.buffer == nil {
		m.replicas = int32(m.pick(30))
		return
	}
	m.buffer.BufferSize = intstr.FromInt32(int32(m.pick(12)))
}
