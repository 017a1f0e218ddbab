package allocator

import (
	"slices"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	allocationv1 "github.com/regatta-dev/regatta/agent/api/allocation/v1"
	"github.com/regatta-dev/regatta/agent/internal/allocator/index"
	"github.com/regatta-dev/regatta/internal/alloc"
)

// Waiting counts the waiting requests that a new server of the fleet would
// satisfy. A request counts until its allocation is stored, and for every such fleet.
func (a *Allocator) Waiting(fleet *agonesv1.Fleet) int32 {
	template := &fleet.Spec.Template
	fresh := &agonesv1.GameServer{Status: agonesv1.GameServerStatus{
		State: agonesv1.StateReady, Counters: template.Spec.Counters, Lists: template.Spec.Lists,
	}}
	fresh.Labels = merged(template.Labels, map[string]string{agonesv1.LabelFleet: fleet.Name})

	a.mu.Lock()
	defer a.mu.Unlock()
	var count int32
	for _, j := range a.lines[fleet.Namespace] {
		if j.accepts(fresh) {
			count++
		}
	}
	return count
}

// SubscribeWaiting has f called whenever Waiting may have changed for the
// fleets of a namespace. It is called under locks: it must only take note.
func (a *Allocator) SubscribeWaiting(f func(namespace string)) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.onDemand = append(a.onDemand, f)
}

// endWait fails a job that has waited its time. One that has just claimed a server may still have it.
func (a *Allocator) endWait(j *job) {
	a.mu.Lock()
	defer a.mu.Unlock()
	j.mayWait = false
	if j.inLine && j.server == nil {
		a.finish(j, alloc.ReasonNoCapacity.Err())
	}
}

// dismissWaiting sends those who wait to the next leader.
func (a *Allocator) dismissWaiting() {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, line := range a.lines {
		for _, j := range slices.Clone(line) {
			if j.server == nil {
				a.finish(j, errNotLeader)
			}
		}
	}
}

func (j *job) accepts(gs *agonesv1.GameServer) bool {
	return slices.ContainsFunc(j.Spec.Selectors, func(s allocationv1.GameServerSelector) bool { return index.Matches(&s, gs) })
}

// The methods below need the lock.

// serveLine lets the waiting jobs of a namespace claim, oldest first, after a
// change to one server, or to any if that is nil. It runs in the same hold of
// the lock as the change, so no newcomer gets ahead.
func (a *Allocator) serveLine(namespace string, changed *server) {
	// A claim changes a server too, which may suit a job that was passed over.
	for progress := a.serving(); progress; {
		progress = false
		for _, j := range a.lines[namespace] {
			if j.server == nil && (changed == nil || j.accepts(changed.view)) && a.claim(j) {
				progress = true
			}
		}
	}
}

// joinLine has a job wait. One that lost its claim has kept its place.
func (a *Allocator) joinLine(j *job) {
	if !j.inLine {
		j.inLine = true
		a.lines[j.Namespace] = append(a.lines[j.Namespace], j)
		a.demandChanged(j.Namespace)
	}
}

func (a *Allocator) leaveLine(j *job) {
	if !j.inLine {
		return
	}
	j.inLine = false
	a.lines[j.Namespace] = slices.DeleteFunc(a.lines[j.Namespace], func(other *job) bool { return other == j })
	if len(a.lines[j.Namespace]) == 0 {
		delete(a.lines, j.Namespace)
	}
	a.demandChanged(j.Namespace)
}

func (a *Allocator) demandChanged(namespace string) {
	for _, f := range a.onDemand {
		f(namespace)
	}
}
