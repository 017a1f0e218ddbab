package wait_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/regatta-dev/regatta/internal/wait"
)

func TestADrainAdmitsNoMoreAndWaitsForWhatEntered(t *testing.T) {
	for name, giveUp := range map[string]bool{"until that has left": false, "or until its time is up": true} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var work wait.InFlight
				if !work.Enter() {
					t.Fatal("work was refused before the drain")
				}
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				drained := make(chan struct{}, 1)
				go func() {
					work.Drain(ctx)
					drained <- struct{}{}
				}()
				if synctest.Wait(); len(drained) > 0 {
					t.Error("the drain did not wait")
				}
				if work.Enter() {
					t.Error("work entered during the drain")
				}
				if giveUp {
					cancel()
					defer work.Leave()
				} else {
					work.Leave()
				}
				<-drained
			})
		})
	}
}

func TestADrainOfNothingReturnsAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var work wait.InFlight
		work.Drain(t.Context())
		if work.Enter() {
			t.Error("work entered after the drain")
		}
	})
}

func TestASleepEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second)
		defer cancel()
		began := time.Now()
		for _, step := range []struct {
			sleep, elapsed time.Duration
			live           bool
		}{{time.Second, time.Second, true}, {time.Hour, 3 * time.Second, false}, {0, 3 * time.Second, false}} {
			if live := wait.Sleep(ctx, step.sleep); live != step.live || time.Since(began) != step.elapsed {
				t.Errorf("Sleep(%s) = %t at %s, want %t at %s", step.sleep, live, time.Since(began), step.live, step.elapsed)
			}
		}
	})
}

func TestPausesStayInTheUpperHalfOfADoublingLimit(t *testing.T) {
	pauses := wait.Backoff(time.Second, 5*time.Second)
	for range 100 {
		for _, seconds := range []int{1, 2, 4, 5, 5} {
			if pause, limit := pauses.NextBackOff(), time.Duration(seconds)*time.Second; pause < limit/2 || pause > limit {
				t.Fatalf("paused %s under a limit of %s", pause, limit)
			}
		}
		pauses.Reset()
	}
}

func TestASignalKeepsOneNotification(t *testing.T) {
	s := wait.NewSignal()
	s.Notify()
	s.Notify()
	if first, second := ready(s), ready(s); !first || second {
		t.Errorf("two notifications were received as %t, %t", first, second)
	}
}

func TestABroadcastWakesThoseWhoAskedBeforeIt(t *testing.T) {
	var b wait.Broadcast
	b.Notify()
	first, second := b.Changed(), b.Changed()
	if ready(first) {
		t.Error("an earlier change woke a waiter")
	}
	b.Notify()
	if !ready(first) || !ready(second) {
		t.Error("a waiter missed the change")
	}
	if ready(b.Changed()) {
		t.Error("the change was announced twice")
	}
}

func ready(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
