package matches

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	"github.com/regatta-dev/regatta/agent/internal/matches/backlog"
	"github.com/regatta-dev/regatta/agent/internal/segments/segmentstest"
	"github.com/regatta-dev/regatta/internal/match"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

func TestAFinalizerWaitsUntilTheEndIsSafe(t *testing.T) {
	for name, tc := range map[string]struct {
		away     bool
		storage  segmentstest.Condition
		from, to time.Duration
	}{
		"for the hub":                   {to: prompt},
		"or else for the saved backlog": {away: true, from: backlog.SaveAfter, to: backlog.SaveAfter + gather},
		"and with neither, not long":    {away: true, storage: segmentstest.Down, from: MaxHold, to: MaxHold},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, 2, func(t *testing.T, w *world) {
				w.hub.setAway(tc.away)
				w.storage.Set(tc.storage)
				w.allocate("gs-0", "")
				if took := w.delete("gs-0"); took < tc.from || took > tc.to {
					t.Errorf("it waited %v, want %v to %v", took, tc.from, tc.to)
				}
				if took := w.delete("gs-1"); took != 0 {
					t.Errorf("a server that had no match waited %v", took)
				}
			})
		})
	}
}

func TestNoFinalizerGoesBeforeANewLeaderHasReadItsServer(t *testing.T) {
	simulate(t, 1, func(t *testing.T, w *world) {
		w.allocate("gs-0", "")
		if !w.follow().Hold(w.Get("gs-0")) {
			t.Error("the server may go")
		}
	})
}

func TestAnEndOutlivesTheLeaderThatCouldNotDeliverIt(t *testing.T) {
	for name, tc := range map[string]struct {
		end  func(*testing.T, *world)
		want string
	}{
		"on its server":        {func(_ *testing.T, w *world) { w.finish("gs-0") }, "FINISHED"},
		"in the saved backlog": {func(_ *testing.T, w *world) { w.delete("gs-0") }, "OPERATOR"},
		"saved at a stop":      {func(t *testing.T, w *world) { w.Edit("gs-0", nil); w.Drain(t.Context()) }, "OPERATOR"},
		"or else as lost":      {func(_ *testing.T, w *world) { w.Edit("gs-0", nil) }, "UNKNOWN"},
		"through a leader that found the next match running": {func(_ *testing.T, w *world) {
			w.finish("gs-0")
			w.allocate("gs-0", "")
			w.restart()
			pass(time.Minute)
			w.finish("gs-0")
		}, "FINISHED"},
		"through a leader that took it from the server": {func(_ *testing.T, w *world) {
			w.finish("gs-0")
			w.restart()
			pass(time.Minute)
			w.allocate("gs-0", "")
			w.finish("gs-0")
			pass(time.Minute)
		}, "FINISHED"},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, 1, func(t *testing.T, w *world) {
				id := w.allocate("gs-0", "")
				pass(time.Second)
				w.hub.setAway(true)
				tc.end(t, w)
				w.restart()
				w.hub.setAway(false)
				pass(time.Second)
				w.expect(t, tc.want, id)
			})
		})
	}
}

func TestAnOldEndIsSentAgainOnlyIfTheHistoryHoldsItsMatchAsRunning(t *testing.T) {
	simulate(t, 3, func(t *testing.T, w *world) {
		trimmed, undelivered := w.allocate("gs-0", ""), w.allocate("gs-1", "")
		w.finish("gs-0")
		w.fail("gs-2", hubv1.End_UNHEALTHY)
		pass(time.Second)
		w.kill()
		w.finish("gs-1")
		pass(resendFor + time.Second)
		failure := match.FailureID("gs-2")
		w.hub.set(func() { delete(w.hub.history, trimmed); delete(w.hub.history, failure) })
		next := w.follow()
		next.observePod(nil, exitedPod("gs-2"))
		w.lead(next)
		w.delete("gs-0")
		pass(time.Hour)
		w.expect(t, "none none FINISHED", trimmed, failure, undelivered)
	})
}

func TestNoMatchIsCalledLostWhileTheSavedBacklogIsUnread(t *testing.T) {
	simulate(t, 1, func(t *testing.T, w *world) {
		id := w.allocate("gs-0", "")
		pass(time.Second)
		w.hub.setAway(true)
		w.delete("gs-0")
		w.storage.Set(segmentstest.Down)
		w.restart()
		w.hub.setAway(false)
		pass(awaitSavedFor / 2)
		w.expect(t, "RUNNING", id)
		pass(awaitSavedFor)
		w.expect(t, "UNKNOWN", id)
		w.storage.Set(segmentstest.Up)
		pass(5 * time.Second)
		w.expect(t, "OPERATOR", id)
	})
}

func TestADeposedLeaderDoesNotCallItsSuccessorsMatchesLost(t *testing.T) {
	simulate(t, 1, func(t *testing.T, w *world) {
		defer w.kill()
		w.opts.Store.(store).Cut()
		w.lead(w.follow())
		id := w.allocate("gs-0", "")
		pass(2 * auditPeriod)
		w.expect(t, "RUNNING", id)
	})
}

func TestAFollowerKeepsTheEndsThatServersForgetWhileNobodyLeads(t *testing.T) {
	simulate(t, 2, func(t *testing.T, w *world) {
		follower := w.follow()
		w.kill()
		ids := []string{w.allocate("gs-1", "")}
		w.Edit("gs-1", nil)
		for range 3 {
			ids = append(ids, w.allocate("gs-0", ""))
			time.Sleep(15 * time.Second)
			w.finish("gs-0")
		}
		w.lead(follower)
		pass(time.Second)
		w.expect(t, "OPERATOR FINISHED FINISHED FINISHED", ids...)
	})
}

// story is a world in which matches are played while leaders and hubs come and go.
type story struct {
	*world

	follower replica
	// truth is what the history should say of each id, and playing has each server's match.
	truth, playing map[string]string
}

func (s *story) play(t *rapid.T) {
	name := fmt.Sprint("gs-", rapid.IntRange(0, 3).Draw(t, "server"))
	id, gs := s.playing[name], s.Get(name)
	switch choice := rapid.IntRange(0, 3).Draw(t, "choice"); {
	case !gs.Live(), choice == 0:
		if id != "" {
			s.truth[id] = "OPERATOR"
		}
		s.delete(name)
		synctest.Wait()
		s.replace(name)
	case choice == 1:
		if id == "" {
			id = match.FailureID(string(gs.UID))
		}
		s.truth[id] = "CRASHED"
		s.fail(name, hubv1.End_CRASHED)
	case id != "":
		s.truth[id] = "FINISHED"
		s.finish(name)
	default:
		time.Sleep(time.Millisecond)
		id = s.allocate(name, "")
		s.truth[id], s.playing[name] = "RUNNING", id
		return
	}
	delete(s.playing, name)
}

// replace adds a server with a UID of its own.
func (s *story) replace(name string) {
	s.Add(name, "arena")
	s.Edit(name, func(gs *agonesv1.GameServer) { gs.UID += types.UID("-" + gs.ResourceVersion) })
}

func (s *story) act(t *rapid.T) {
	switch rapid.SampledFrom([]string{"play", "play", "play", "play", "wait", "hub", "kill"}).Draw(t, "action") {
	case "play":
		s.play(t)
	case "wait":
		time.Sleep(rapid.SampledFrom([]time.Duration{prompt, backlog.SaveAfter, 11 * time.Second}).Draw(t, "pause"))
	case "hub":
		s.hub.setAway(rapid.Bool().Draw(t, "away"))
	case "kill":
		s.kill()
		s.lead(s.follower)
		s.follower = s.follow()
		time.Sleep(backlog.SaveAfter) // in which only this leader knows what it saw as a follower
	}
	synctest.Wait()
}

func TestEachEndReachesTheHistoryWithItsCauseOrIsCounted(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			room := rapid.SampledFrom([]int{1, 3, backlog.MaxRecords}).Draw(t, "room")
			s := &story{world: newWorld(4, room), truth: map[string]string{}, playing: map[string]string{}}
			defer func() { s.kill() }()
			s.follower = s.follow()
			for range rapid.IntRange(10, 60).Draw(t, "steps") {
				s.act(t)
			}
			s.hub.setAway(false)
			pass(time.Minute)

			var missing int64
			for id, want := range s.truth {
				switch got := s.hub.says(id); {
				case got == want:
				case want != "RUNNING" && (got == "none" || got == "UNKNOWN"):
					missing++
				default:
					t.Errorf("the history says %s of %s, want %s", got, id, want)
				}
			}
			dropped := s.hub.dropped()
			if stored, _ := s.storage.Counts(); missing > dropped || room == backlog.MaxRecords && dropped > 0 || stored > 0 {
				t.Errorf("%d ends are missing, %d are counted as dropped, and %d segments are left", missing, dropped, stored)
			}
		})
	})
}
