package relay

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	sidecarv1 "github.com/regatta-dev/regatta/proto/regatta/sidecar/v1"
)

func TestCallsShareAWriteUntilTheStateChanges(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, agent, _ := start(t, "")
		agent.accept(stored("Scheduled", 0, 0))
		began := time.Now()
		submit(t, r, annotate("a"), addRoom(), ready())
		agent.send(stored("Ready", 1, agent.expect("[annotation counter ready]")))
		if waited := time.Since(began); waited != 0 {
			t.Errorf("Ready waited %s", waited)
		}
		submit(t, r, addRoom(), addRoom())
		agent.expect("[counter counter]")
		if waited := time.Since(began); waited != writeDelay {
			t.Errorf("the counters waited %s, want %s", waited, writeDelay)
		}
	})
}

func TestReadsCountEachUnstoredCallOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, agent, _ := start(t, "")
		agent.accept(stored("Allocated", 0, 0))
		submit(t, r, addRoom())
		sent := agent.expect("[counter]")
		submit(t, r, addRoom())
		checkRooms(t, r, 2)
		if gs, _ := r.Stored(t.Context()); gs.GetStatus().GetCounters()["rooms"].GetCount() != 0 {
			t.Errorf("the stored server shows an unstored call: %v", gs)
		}
		agent.send(stored("Allocated", 10, 0)) // An allocation adds ten.
		checkRooms(t, r, 12)
		agent.send(stored("Allocated", 11, sent))
		checkRooms(t, r, 12)
	})
}

func TestOnlyUnstoredCallsAreRepeated(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, agent, _ := start(t, "")
		agent.accept(stored("Allocated", 0, 0))
		submit(t, r, addRoom())
		first := agent.expect("[counter]")
		agent.drop(codes.Unavailable)
		submit(t, r, annotate("a"), shutdown())

		hello := agent.accept(stored("Allocated", 1, first)) // It was stored, and the acknowledgement lost.
		second := agent.expect("[annotation shutdown]")
		if hello.GetBacklog() != second {
			t.Errorf("backlog = %d, want %d", hello.GetBacklog(), second)
		}
		agent.drop(codes.Unavailable)
		agent.accept(stored("Allocated", 1, first)) // This time it was not stored.
		if again := agent.expect("[annotation shutdown]"); again != second {
			t.Errorf("the repeat has sequence %d, want %d", again, second)
		}
	})
}

func TestAcceptedCallsSurviveACrash(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		r, agent, crash := start(t, dir)
		inMatch := stored("Allocated", 0, 0)
		inMatch.Allocation = "the match"
		agent.accept(inMatch)
		submit(t, r, addRoom())
		first := agent.expect("[counter]")
		submit(t, r, addRoom(), annotate("cut short by the crash"))
		crash()
		path := filepath.Join(dir, callsFile)
		if info, err := os.Stat(path); err != nil || os.Truncate(path, info.Size()-3) != nil {
			t.Fatalf("tear the journal: %v", err)
		}

		r, _, crash = start(t, dir)
		checkRooms(t, r, 2)
		end := ready()
		submit(t, r, end)
		if got := end.GetReady().GetAllocation(); got != "the match" {
			t.Errorf("Ready names the allocation %q, want the one seen before the crash", got)
		}
		crash()

		_, agent, _ = start(t, dir)
		if hello := agent.accept(stored("Allocated", 1, first)); hello.GetTicket() == "" {
			t.Error("the ticket was forgotten")
		}
		agent.expect("[counter ready]")
	})
}

func TestARunWithNoJournalNumbersItsCallsAboveTheLast(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, agent, crash := start(t, "")
		submit(t, r, ready())
		agent.accept(stored("Scheduled", 0, 0))
		last := agent.expect("[ready]")
		crash()

		r, agent, _ = start(t, "")
		submit(t, r, shutdown())
		agent.accept(stored("Ready", 0, last))
		agent.expect("[shutdown]")
	})
}

func TestAllocateSucceedsOnlyOnceStored(t *testing.T) {
	for name, tc := range map[string]struct {
		agent func(agent *puppet, sequence uint64)
		want  codes.Code
	}{
		"stored": {want: codes.OK, agent: func(agent *puppet, sequence uint64) {
			agent.send(stored("Allocated", 0, sequence))
		}},
		"stored, with the acknowledgement lost": {want: codes.OK, agent: func(agent *puppet, sequence uint64) {
			agent.drop(codes.Unavailable)
			agent.accept(stored("Allocated", 0, sequence))
		}},
		"refused": {want: codes.FailedPrecondition, agent: func(agent *puppet, sequence uint64) {
			update := stored("Allocated", 0, sequence)
			update.Refusals = []*sidecarv1.Refusal{{Sequence: sequence, Reason: "no"}}
			agent.send(update)
		}},
		"refused, with the refusal lost": {want: codes.FailedPrecondition, agent: func(agent *puppet, sequence uint64) {
			agent.drop(codes.Unavailable)
			agent.accept(stored("Shutdown", 0, sequence))
		}},
		"the server is gone": {want: codes.FailedPrecondition, agent: func(agent *puppet, _ uint64) {
			agent.drop(codes.PermissionDenied)
		}},
		"never answered": {want: codes.Unavailable, agent: func(agent *puppet, _ uint64) {
			agent.drop(codes.Unavailable)
			time.Sleep(maxWait)
			agent.accept(stored("Ready", 0, 0))
			agent.expectSilence() // The game was told that it failed.
		}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r, agent, _ := start(t, "")
				agent.accept(stored("Ready", 0, 0))
				outcome := submitInBackground(t, r, allocate())
				sequence := agent.expect("[allocate]")
				if len(outcome) > 0 {
					t.Fatalf("Allocate returned %v before the agent answered", <-outcome)
				}
				tc.agent(agent, sequence)
				if err := <-outcome; status.Code(err) != tc.want {
					t.Errorf("Allocate returned %v, want %s", err, tc.want)
				}
			})
		})
	}
}

func TestAFullQueueRefusesAllButTheEnd(t *testing.T) {
	for name, value := range map[string]string{"by count": "x", "by size": strings.Repeat("x", 100<<10)} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r, agent, _ := start(t, "")
				accepted := 0
				_, err := r.Submit(t.Context(), annotate(value))
				for ; err == nil; accepted++ {
					_, err = r.Submit(t.Context(), annotate(value))
				}
				if want := min(maxQueuedCalls, maxQueuedBytes/len(value)); status.Code(err) != codes.ResourceExhausted || accepted != want {
					t.Fatalf("got %v after %d calls, want ResourceExhausted after %d", err, accepted, want)
				}
				submit(t, r, shutdown(), shutdown())

				agent.accept(stored("Allocated", 0, 0))
				for delivered := 0; delivered < accepted+1; {
					request := agent.next()
					calls := request.GetBatch().GetCalls()
					if len(calls) > maxBatchCalls || proto.Size(request) > 1<<20 {
						t.Fatalf("a batch has %d calls in %d bytes", len(calls), proto.Size(request))
					}
					delivered += len(calls)
					agent.send(stored("Allocated", 0, calls[len(calls)-1].GetSequence()))
				}
				agent.expectSilence()
			})
		})
	}
}

func TestFlush(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, agent, _ := start(t, "")
		agent.accept(stored("Allocated", 0, 0))
		submit(t, r, addRoom())
		began, unacknowledged := time.Now(), make(chan int, 1)
		go func() { unacknowledged <- r.Flush(t.Context()) }()
		agent.expect("[counter]")
		if waited := time.Since(began); waited != 0 {
			t.Errorf("the flush waited %s to send", waited)
		}
		agent.drop(codes.Unavailable)
		if len(unacknowledged) > 0 {
			t.Fatal("the flush gave up while the agent was away")
		}
		agent.accept(stored("Allocated", 0, 0))
		agent.send(stored("Allocated", 1, agent.expect("[counter]")))
		if n := <-unacknowledged; n != 0 {
			t.Errorf("%d calls were left", n)
		}

		submit(t, r, addRoom())
		agent.drop(codes.PermissionDenied)
		if n := r.Flush(t.Context()); n != 1 {
			t.Errorf("with the Pod gone, %d calls were left, want 1", n)
		}
	})
}

func TestTheTokenIsSentOnlyWithoutAGoodTicket(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, agent, _ := start(t, "")
		first := agent.accept(stored("Ready", 0, 0))
		agent.drop(codes.Unavailable)
		second := agent.accept(stored("Ready", 0, 0))
		agent.drop(codes.Unauthenticated)
		third := agent.accept(stored("Ready", 0, 0))
		if first.GetToken() == "" || second.GetTicket() == "" || third.GetToken() == "" {
			t.Errorf("the hellos were %v, %v and %v; want a token, a ticket and a token", first, second, third)
		}
	})
}

func TestReconnectsBackOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, agent, crash := start(t, "")
		time.Sleep(time.Hour)
		crash()
		agent.mu.Lock()
		defer agent.mu.Unlock()
		// Waits average half the span. The bounds are many deviations from that.
		if spans := int(time.Hour / maxRetrySpan); agent.dials < spans*3/2 || agent.dials > spans*3 {
			t.Errorf("%d dials in an hour, want about %d", agent.dials, 2*spans)
		}
	})
}

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }
