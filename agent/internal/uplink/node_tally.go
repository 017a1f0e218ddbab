package uplink

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
)

// No request can get a Ready server on a closed node, and some stay there for long.
// They are left out of the Ready counts, by which the hub routes.

// setKey names a set, or with an empty set and fleet, the single servers of a namespace.
type setKey struct{ namespace, fleet, set string }

func (t *Tally) observeNode(old, latest *corev1.Node) {
	t.mu.Lock()
	defer t.mu.Unlock()
	name, open := cmp.Or(latest, old).Name, !t.drainTaints.Closed(latest)
	if t.open[name] == open {
		return
	}
	sign := int32(-1)
	if t.open[name] = open; !open {
		delete(t.open, name)
		sign = 1
	}
	for key, ready := range t.readyOn[name] {
		t.withhold(key, sign*ready)
	}
}

// countOnNode notes where a Ready server is, or with a sign of -1 forgets it. It needs the lock.
func (t *Tally) countOnNode(gs *agonesv1.GameServer, sign int32) {
	node := gs.Status.NodeName
	if _, outside := gs.DevAddress(); outside || node == "" || !gs.Live() || gs.Status.State != agonesv1.StateReady {
		return
	}
	key := setKey{gs.Namespace, gs.Labels[agonesv1.LabelFleet], gs.Labels[agonesv1.LabelGameServerSet]}
	if t.readyOn[node] == nil {
		t.readyOn[node] = map[setKey]int32{}
	}
	here := t.readyOn[node]
	if here[key] += sign; here[key] == 0 {
		delete(here, key)
	}
	if len(here) == 0 {
		delete(t.readyOn, node)
	}
	if !t.open[node] {
		t.withhold(key, sign)
	}
}

// withhold changes how many of a set's counted Ready servers are on closed nodes. It needs the lock.
func (t *Tally) withhold(key setKey, change int32) {
	t.edit(key.namespace, key.fleet, func(f *fleetTally) {
		set := f.bySet[key.set]
		set.withheld += change
		f.bySet[key.set] = set
	})
}
