package matchlog

import (
	"maps"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

// life is a server, what truly happened to it, and what a reader of its stored versions made of that.
type life struct {
	gs, stored *agonesv1.GameServer
	now        time.Time
	happened   []hubv1.End_Cause
	read       []*hubv1.Match
}

func (l *life) leave(cause hubv1.End_Cause) {
	if l.gs.Status.State == agonesv1.StateAllocated {
		l.happened = append(l.happened, cause)
	}
}

func (l *life) store(t *rapid.T) {
	ended := NewlyEnded(l.stored, l.gs)
	if !Changed(l.stored, l.gs) && (len(ended) > 0 || RunningID(l.stored) != RunningID(l.gs)) {
		t.Fatal("a change went unnoticed")
	}
	l.read, l.stored = append(l.read, ended...), l.gs.DeepCopy()
	l.now = l.now.Add(rapid.SampledFrom([]time.Duration{time.Microsecond, time.Second, time.Hour}).Draw(t, "pause"))
}

// byHand writes a state, which the controller then mends.
func (l *life) byHand(t *rapid.T) {
	l.store(t)
	state := rapid.SampledFrom([]agonesv1.GameServerState{agonesv1.StateReady, agonesv1.StateReserved, agonesv1.StateAllocated}).Draw(t, "state")
	if state != agonesv1.StateAllocated {
		l.leave(hubv1.End_OPERATOR)
	}
	l.gs.Status.State = state
	l.store(t)
	Mend(l.gs, ByHand, l.now)
}

func TestEveryMatchIsReadOnceWithItsCause(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		l := &life{gs: readyServer(), stored: readyServer(), now: t0}
		t.Repeat(map[string]func(*rapid.T){
			"allocate": func(*rapid.T) { allocate(l.gs, Request{ID: "r"}, l.now) },
			"ready":    func(*rapid.T) { l.leave(hubv1.End_FINISHED); finish(l.gs, l.now) },
			"reserve": func(*rapid.T) {
				l.leave(hubv1.End_EVICTED)
				Release(l.gs, End{Cause: hubv1.End_EVICTED}, l.now)
				l.gs.MarkReserved(nil)
			},
			"write":   l.store,
			"by hand": l.byHand,
		})
		failsIdle := false
		if rapid.Bool().Draw(t, "crashes") {
			failsIdle = l.gs.Status.State != agonesv1.StateAllocated
			l.leave(hubv1.End_CRASHED)
			Stop(l.gs, End{Cause: hubv1.End_CRASHED}, l.now)
			l.gs.MarkUnhealthy(agonesv1.Reason{}, l.now)
			Stop(l.gs, End{Cause: hubv1.End_UNHEALTHY}, l.now) // which is too late to count
		}
		l.store(t)
		l.leave(hubv1.End_OPERATOR)
		l.gs.DeletionTimestamp = new(metav1.NewTime(l.now))
		l.store(t)

		var causes []hubv1.End_Cause
		ids := map[string]bool{}
		for _, m := range l.read {
			causes, ids[m.GetId()] = append(causes, m.GetEnd().GetCause()), true
		}
		if !slices.Equal(causes, l.happened) || len(ids) != len(causes) || Running(l.gs) != nil {
			t.Fatalf("read %v under %d ids, want %v", causes, len(ids), l.happened)
		}
		if f := Failure(l.gs); (f.GetEnd().GetCause() == hubv1.End_CRASHED) != failsIdle {
			t.Fatalf("the failure is %v; it crashed outside a match: %t", f, failsIdle)
		}
	})
}

func TestNoDamageHarms(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		gs := inMatch()
		finish(gs, t0)
		Stop(gs, End{Cause: hubv1.End_CRASHED}, t0)
		allocate(gs, Request{ID: "r2", Players: crowd(1, "p", 1)}, t0.Add(time.Second))
		allocate(gs, Request{ID: "r3"}, t0.Add(time.Second))
		for _, key := range rapid.SliceOfN(rapid.SampledFrom(slices.Sorted(maps.Keys(gs.Annotations))), 1, 4).Draw(t, "keys") {
			text := gs.Annotations[key]
			from := rapid.IntRange(0, len(text)).Draw(t, "from")
			to := rapid.IntRange(from, len(text)).Draw(t, "to")
			gs.Annotations[key] = text[:from] + rapid.SampledFrom([]string{"", "\n", `"`, "null", "0", "9999", `\ud800`, "{}"}).Draw(t, "with") + text[to:]
		}
		gs.Status.State = rapid.SampledFrom(agonesv1.States()).Draw(t, "state")
		Mend(gs, ByHand, t0.Add(time.Minute))
		if Stale(gs) || (Running(gs) != nil) != (gs.Status.State == agonesv1.StateAllocated) {
			t.Fatalf("mending left %s with %v", gs.Status.State, gs.Annotations)
		}
		for _, m := range Ended(gs) {
			if _, err := proto.Marshal(m); err != nil || !m.GetEndedAt().IsValid() || m.GetEnd().GetCause() == hubv1.End_CAUSE_UNSPECIFIED {
				t.Fatalf("read %v (%v)", m, err)
			}
		}
		if f := Failure(gs); f != nil && !f.GetFailedAt().IsValid() {
			t.Fatalf("read %v", f)
		}
	})
}
