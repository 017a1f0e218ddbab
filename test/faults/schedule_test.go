package faults_test

import (
	"context"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/regatta-dev/regatta/internal/sandbox"
	"github.com/regatta-dev/regatta/test/internal/judge"
	"github.com/regatta-dev/regatta/test/internal/rig"
)

// maxAtOnce bounds the faults that overlap, so that there is usually something left to test.
const maxAtOnce = 3

// nodeIn and a cluster's name are the component of a step that strikes one of its nodes.
const nodeIn = "a node in "

// step is one fault of a schedule.
type step struct {
	after, lasts time.Duration
	kind         judge.FaultKind
	component    string
}

// schedule draws steps for ever.
type schedule struct {
	dice  dice
	urn   []step
	drawn []step
}

type weights map[judge.FaultKind]int

// newSchedule weights the faults. Killing an API server is rare because its restart is so costly.
func newSchedule(seed uint64, hubs, clusters []string) *schedule {
	s := &schedule{dice: newDice(seed, "schedule")}
	add := func(component string, w weights) {
		for _, kind := range slices.Sorted(maps.Keys(w)) {
			s.urn = append(s.urn, slices.Repeat([]step{{kind: kind, component: component}}, w[kind])...)
		}
	}
	add(judge.Etcd, weights{judge.Kill: 2, judge.Pause: 2, judge.Cut: 2, judge.Wipe: 1})
	for n := range etcdMembers {
		add(etcdMember(n), weights{judge.Kill: 2, judge.Stop: 1, judge.Pause: 2, judge.Cut: 2, judge.Wipe: 1})
	}
	add(judge.Database, weights{judge.Kill: 2, judge.Pause: 2, judge.Cut: 2})
	for _, hub := range hubs {
		add(hub, weights{judge.Kill: 3, judge.Stop: 1, judge.Pause: 3, judge.Cut: 3})
	}
	for _, cluster := range clusters {
		add("apiserver-"+cluster, weights{judge.Kill: 1, judge.Pause: 3})
		for n := range agents {
			add(agentName(cluster, n), weights{judge.Kill: 2, judge.Stop: 1, judge.Pause: 2, judge.Cut: 2})
		}
		for _, kind := range slices.Sorted(maps.Keys(nodeFaults)) {
			add(nodeIn+cluster, weights{kind: 1})
		}
	}
	return s
}

func agentName(cluster string, n int) string { return fmt.Sprint("agent-", cluster, "-", n+1) }

func etcdMember(n int) string { return fmt.Sprint(judge.Etcd, "-", n+1) }

// next draws without replacement, so that a long run meets every fault.
func (s *schedule) next() step {
	if len(s.drawn) == 0 {
		s.drawn = slices.Clone(s.urn)
		s.dice.Shuffle(len(s.drawn), func(i, j int) { s.drawn[i], s.drawn[j] = s.drawn[j], s.drawn[i] })
	}
	next := s.drawn[0]
	s.drawn = s.drawn[1:]
	next.after, next.lasts = s.dice.between(0, 4*time.Second), s.dice.between(100*time.Millisecond, 4*time.Second)
	if s.dice.percent(15) { // past an agent's lease, the placer's, the time to a failover, and a hub's patience with etcd
		next.lasts = s.dice.between(8*time.Second, 14*time.Second)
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
	r.open()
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

// open inflicts what even the shortest run must meet: every fault of a node and of the database, and meanwhile
// each member of etcd falling silent alone, so that the leader and each hub's own have their turn.
func (r *run) open() {
	const between, lasts = time.Second, 3 * time.Second
	var faults sync.WaitGroup
	defer faults.Wait()
	for first, cluster := range r.clusterNames {
		faults.Go(func() {
			kinds := slices.Sorted(maps.Keys(nodeFaults))
			for i := first; i < len(kinds); i += len(r.clusterNames) {
				time.Sleep(between)
				r.suffer(kinds[i], nodeIn+cluster, lasts)
			}
		})
	}
	faults.Go(func() {
		for _, kind := range []judge.FaultKind{judge.Kill, judge.Cut, judge.Pause} {
			time.Sleep(between)
			r.suffer(kind, judge.Database, lasts-between)
		}
	})
	for n := range etcdMembers {
		time.Sleep(between)
		r.suffer([]judge.FaultKind{judge.Pause, judge.Cut}[n%2], etcdMember(n), lasts)
	}
}

// follow returns how many faults it inflicted, once it has cured them.
func (r *run) follow(schedule *schedule, goOn func(done int) bool) (done int) {
	var faults sync.WaitGroup
	defer faults.Wait()
	places := make(chan struct{}, maxAtOnce)
	var unwell sync.Map
	for goOn(done) {
		step := schedule.next()
		parts := partsOf(step.component)
		if slices.ContainsFunc(parts, func(part string) bool { _, busy := unwell.Load(part); return busy }) {
			continue
		}
		for _, part := range parts {
			unwell.Store(part, true)
		}
		time.Sleep(step.after)
		places <- struct{}{}
		done++
		faults.Go(func() {
			r.suffer(step.kind, step.component, step.lasts)
			for _, part := range parts {
				unwell.Delete(part)
			}
			<-places
		})
	}
	return done
}

// partsOf keeps a fault of all etcd apart from those of its members, whose cures would undo it.
func partsOf(component string) []string {
	if component != judge.Etcd {
		return []string{component}
	}
	members := make([]string, etcdMembers)
	for n := range members {
		members[n] = etcdMember(n)
	}
	return members
}

// suffer inflicts a fault, and cures it in time.
func (r *run) suffer(kind judge.FaultKind, component string, lasts time.Duration) {
	cure := r.inflict(kind, component)
	sleep(r.t.Context(), lasts)
	cure()
}

// inflict returns the cure, which also records the fault.
func (r *run) inflict(kind judge.FaultKind, component string) (cure func()) {
	if cluster, ok := strings.CutPrefix(component, nodeIn); ok {
		return r.inflictOnNode(kind, cluster)
	}
	fault := judge.Fault{Kind: kind, Component: component, Span: judge.Span{From: r.now()}}
	remedy := sandbox.Start
	switch kind {
	case judge.Pause:
		remedy = sandbox.Resume
	case judge.Cut:
		remedy = sandbox.Heal
	}
	if err := r.box.Control().Inflict(r.t.Context(), sandbox.Fault(kind), component); err != nil {
		r.t.Error(err)
	}
	return func() {
		r.insist(remedy, component)
		fault.To = r.now()
		record(r.recorder, &r.past.Faults, fault)
	}
}

func (r *run) insist(remedy sandbox.Fault, component string) {
	r.persist(fmt.Sprint(remedy, " ", component), func(ctx context.Context) error { return r.box.Control().Inflict(ctx, remedy, component) })
}

// persist tries again, because another fault may be in the way.
func (r *run) persist(what string, try func(context.Context) error) {
	for began := time.Now(); ; {
		err := try(r.t.Context())
		if err == nil || !sleep(r.t.Context(), time.Second) {
			return
		}
		if time.Since(began) > rig.Timeout {
			r.t.Errorf("cannot %s: %v", what, err)
			return
		}
	}
}
