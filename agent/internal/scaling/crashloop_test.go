package scaling

import (
	"fmt"
	"slices"
	"testing"
	"time"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
)

// watched plays a set's servers to a CrashLoop.
type watched struct {
	CrashLoop
	now     time.Time
	created int
}

func (w *watched) create(n int) []*agonesv1.GameServer {
	servers := make([]*agonesv1.GameServer, n)
	for i := range servers {
		w.created++
		servers[i] = server(fmt.Sprint(w.created), agonesv1.StateScheduled)
		w.Observe(nil, servers[i], w.now)
	}
	return servers
}

func (w *watched) change(servers []*agonesv1.GameServer, how trait) {
	for _, gs := range servers {
		old := gs.DeepCopy()
		how(gs)
		w.Observe(old, gs, w.now)
	}
}

func failsOf(cause string) trait {
	return func(gs *agonesv1.GameServer) { gs.MarkUnhealthy(agonesv1.Reason{Cause: cause}, epoch) }
}

func becomes(state agonesv1.GameServerState) trait {
	return func(gs *agonesv1.GameServer) { gs.Status.State = state }
}

func TestCrashLoop(t *testing.T) {
	crashes, starts := failsOf(agonesv1.CauseCrashed), becomes(agonesv1.StateReady)
	rounds := func(w *watched, n int, steps ...trait) {
		for range n {
			servers := w.create(1)
			for _, step := range steps {
				w.change(servers, step)
			}
		}
	}
	for name, tc := range map[string]struct {
		play    func(*watched)
		looping bool
	}{
		"one burst of failures is replaced at full speed": {func(w *watched) { w.change(w.create(50), crashes) }, false},
		"replacements that fail too are a loop":           {func(w *watched) { rounds(w, 4, crashes) }, true},
		"so are games that exit before Ready":             {func(w *watched) { rounds(w, 4, becomes(agonesv1.StateShutdown)) }, true},
		"and games that crash just after Ready":           {func(w *watched) { rounds(w, 4, starts, crashes) }, true},
		"crashes during matches are not":                  {func(w *watched) { rounds(w, 9, starts, becomes(agonesv1.StateAllocated), crashes) }, false},
		"lost nodes are not":                              {func(w *watched) { rounds(w, 9, failsOf(agonesv1.CauseNodeLost)) }, false},
		"servers that the set removed are not": {func(w *watched) {
			rounds(w, 9, func(gs *agonesv1.GameServer) { w.Excuse(gs.UID); gs.MarkShutdown() })
		}, false},
		"one crash in a hundred slow starters is not": {func(w *watched) {
			for range 50 {
				w.change(w.create(100)[:1], crashes)
			}
		}, false},
		"nor are crashes an hour apart": {func(w *watched) {
			for range 9 {
				server := w.create(1)
				w.change(server, starts)
				w.now = w.now.Add(time.Hour)
				w.change(server, crashes)
			}
		}, false},
		"one server that starts ends a loop": {func(w *watched) { rounds(w, 9, crashes); rounds(w, 1, starts) }, false},
		"but not if the crashes come after Ready": {func(w *watched) {
			rounds(w, 9, starts, crashes)
			rounds(w, 1, starts)
		}, true},
		"until it has stayed Ready": {func(w *watched) {
			rounds(w, 9, starts, crashes)
			rounds(w, 1, starts)
			w.now = w.now.Add(provingTime)
		}, false},
	} {
		t.Run(name, func(t *testing.T) {
			w := &watched{now: epoch}
			tc.play(w)
			if got := w.Judge(w.now); got.Looping != tc.looping || (got.Permitted == Unlimited) == tc.looping {
				t.Errorf("Judge = %+v, want looping %v", got, tc.looping)
			}
		})
	}
}

func TestALoopIsProbedByOneServerAtCappedIntervals(t *testing.T) {
	w := &watched{now: epoch}
	for range 2 {
		w.change(w.create(50), failsOf(agonesv1.CauseCrashed))
	}
	var waits []int
	for range 8 {
		verdict := w.Judge(w.now)
		if verdict.Permitted != 0 || verdict.Cause.Cause != agonesv1.CauseCrashed {
			t.Fatalf("Judge = %+v, want a wait for Crashed", verdict)
		}
		waits, w.now = append(waits, int(verdict.Review.Sub(w.now).Seconds())), verdict.Review
		if permitted := w.Judge(w.now).Permitted; permitted != 1 {
			t.Fatalf("after the wait %d servers are permitted, want 1", permitted)
		}
		w.Probed(w.now)
		w.change(w.create(1), failsOf(agonesv1.CauseCrashed))
	}
	if want := []int{1, 2, 4, 8, 16, 30, 30, 30}; !slices.Equal(waits, want) {
		t.Errorf("waited %v seconds, want %v", waits, want)
	}
}
