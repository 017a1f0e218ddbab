package faults_test

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/regatta-dev/regatta/deploy/sandbox"
	"github.com/regatta-dev/regatta/test/internal/history"
	"github.com/regatta-dev/regatta/test/internal/rig"
)

// maxAtOnce bounds the faults that overlap, so that there is usually something left to test.
const maxAtOnce = 3

// step is one fault of a schedule.
type step struct {
	after, lasts time.Duration
	kind         history.FaultKind
	component    string
}

// schedule draws steps for ever.
type schedule struct {
	dice  dice
	urn   []step
	drawn []step
}

// newSchedule weights the faults. Killing an API server is rare because its restart is so costly.
func newSchedule(seed uint64, hubs, clusters []string) *schedule {
	s := &schedule{dice: newDice(seed, "schedule")}
	add := func(component string, weights map[history.FaultKind]int) {
		for _, kind := range []history.FaultKind{history.Kill, history.Stop, history.Pause, history.Cut, history.Wipe} {
			s.urn = append(s.urn, slices.Repeat([]step{{kind: kind, component: component}}, weights[kind])...)
		}
	}
	add("etcd", map[history.FaultKind]int{history.Kill: 3, history.Pause: 3, history.Cut: 3, history.Wipe: 1})
	for _, hub := range hubs {
		add(hub, map[history.FaultKind]int{history.Kill: 3, history.Stop: 1, history.Pause: 3, history.Cut: 3})
	}
	for _, cluster := range clusters {
		add("apiserver-"+cluster, map[history.FaultKind]int{history.Kill: 1, history.Pause: 3})
		for n := range agents {
			add(fmt.Sprintf("agent-%s-%d", cluster, n+1), map[history.FaultKind]int{history.Kill: 2, history.Stop: 1, history.Pause: 2, history.Cut: 2})
		}
	}
	return s
}

// next draws without replacement, so that a long run meets every fault.
func (s *schedule) next() step {
	if len(s.drawn) == 0 {
		s.drawn = slices.Clone(s.urn)
		s.dice.Shuffle(len(s.drawn), func(i, j int) { s.drawn[i], s.drawn[j] = s.drawn[j], s.drawn[i] })
	}
	next := s.drawn[0]
	s.drawn = s.drawn[1:]
	next.after, next.lasts = s.dice.between(0, 4*time.Second), s.dice.between(100*time.Millisecond, 4*time.Second)
	if s.dice.percent(15) { // past an agent's lease, the placer's, and the time to a failover
		next.lasts = s.dice.between(8*time.Second, 12*time.Second)
	}
	return next
}

func TestASeedRepeatsItsSchedule(t *testing.T) {
	draw := func(seed uint64) (steps []step) {
		s := newSchedule(seed, []string{"hub-1", "hub-2"}, []string{"eu"})
		for range 100 {
			steps = append(steps, s.next())
		}
		return steps
	}
	if first, again := draw(7), draw(7); !slices.Equal(first, again) || slices.Equal(first, draw(8)) {
		t.Error("a schedule must depend on its seed, and on nothing else")
	}
}

// disturb follows the schedule until the run is long enough, and leaves every
// component well. An interrupt cuts it short, and what was done is still judged.
func (r *run) disturb() {
	ctx, stop := signal.NotifyContext(r.t.Context(), os.Interrupt)
	defer stop()
	context.AfterFunc(ctx, stop) // so that a second interrupt ends the process
	schedule := newSchedule(*seed, r.hubNames, r.clusterNames)
	tooShort := func(faults int) bool { return faults < *minFaults || r.allocations() < *minAllocations }
	for done := 0; tooShort(done); {
		if ctx.Err() != nil {
			r.t.Error("the run was interrupted")
			return
		}
		before := r.allocations()
		done += r.follow(schedule, func(more int) bool { return ctx.Err() == nil && more < outageEvery && tooShort(done+more) })
		r.outages()
		r.t.Logf("%s: %d faults of the schedule", r.now().Round(time.Second), done)
		if r.allocations() == before {
			r.t.Error("allocation has stopped")
			return
		}
	}
}

// follow returns how many faults it inflicted, once it has cured them.
func (r *run) follow(schedule *schedule, goOn func(done int) bool) (done int) {
	var curing sync.WaitGroup
	defer curing.Wait()
	places := make(chan struct{}, maxAtOnce)
	var unwell sync.Map
	for goOn(done) {
		step := schedule.next()
		if _, busy := unwell.LoadOrStore(step.component, true); busy {
			continue
		}
		time.Sleep(step.after)
		places <- struct{}{}
		cure, err := r.inflict(step.kind, step.component)
		if err == nil {
			done++
		} else if !strings.Contains(err.Error(), "is not running") { // an agent that lost its lease cannot be paused
			r.t.Error(err)
		}
		curing.Go(func() {
			if err == nil {
				sleep(r.t.Context(), step.lasts)
				cure()
			}
			unwell.Delete(step.component)
			<-places
		})
	}
	return done
}

// inflict returns the cure, which also records the fault.
func (r *run) inflict(kind history.FaultKind, component string) (cure func(), err error) {
	fault := history.Fault{Kind: kind, Component: component, Span: history.Span{From: r.now()}}
	remedy := sandbox.Start
	switch kind {
	case history.Pause:
		remedy = sandbox.Resume
	case history.Cut:
		remedy = sandbox.Heal
	}
	return func() {
		r.insist(remedy, component)
		fault.To = r.now()
		record(r.recorder, &r.past.Faults, fault)
	}, r.box.Control().Inflict(r.t.Context(), sandbox.Fault(kind), component)
}

// insist tries again, because a process may give up starting while another fault is in its way.
func (r *run) insist(remedy sandbox.Fault, component string) {
	for began := time.Now(); ; {
		err := r.box.Control().Inflict(r.t.Context(), remedy, component)
		if err == nil || !sleep(r.t.Context(), time.Second) {
			return
		}
		if time.Since(began) > rig.Patience {
			r.t.Errorf("cannot %s %s: %v", remedy, component, err)
			return
		}
	}
}
