package matches

import (
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/regatta-dev/regatta/agent/internal/matches/backlog"
)

func TestUnderLoadEachCallCarriesManyRecords(t *testing.T) {
	simulate(t, 1, func(t *testing.T, w *world) {
		var last string
		for range 200 {
			last = w.allocate("gs-0", "")
			time.Sleep(5 * time.Millisecond)
			w.finish("gs-0")
		}
		pass(prompt)
		w.expect(t, "FINISHED", last)
		if calls, _ := w.hub.counts(); calls > 12 {
			t.Errorf("%d calls in a second", calls)
		}
	})
}

func TestWhatWaitedForTheHubIsSentOnceAndAnEndReplacesItsStart(t *testing.T) {
	const servers = batchRecords + 10
	simulate(t, servers, func(t *testing.T, w *world) {
		w.hub.setAway(true)
		var ended, running string
		for i := range servers {
			name := fmt.Sprint("gs-", i)
			ended = w.allocate(name, "")
			w.finish(name)
			running = w.allocate(name, "")
		}
		pass(time.Minute)
		w.hub.setAway(false)
		pass(time.Minute)
		w.expect(t, "FINISHED RUNNING", ended, running)
		_, received := w.hub.counts()
		if stored, _ := w.storage.Counts(); received != 2*servers || stored != 0 {
			t.Errorf("%d records were sent, want %d; %d segments are left", received, 2*servers, stored)
		}
	})
}

func TestAHubThatFailsIsAskedSeldomAndLosesNothing(t *testing.T) {
	for code, most := range map[codes.Code]int{codes.Unimplemented: 11, codes.Unavailable: 250, codes.ResourceExhausted: 250} {
		t.Run(code.String(), func(t *testing.T) {
			simulate(t, 1, func(t *testing.T, w *world) {
				w.hub.set(func() { w.hub.failure = status.Error(code, "no") })
				id := w.allocate("gs-0", "")
				w.delete("gs-0")
				pass(10 * time.Minute)
				if calls, _ := w.hub.counts(); calls > most {
					t.Errorf("%d calls in ten minutes", calls)
				}
				w.hub.set(func() { w.hub.failure = nil })
				w.hub.setAway(false) // a new connection
				pass(prompt)
				w.expect(t, "OPERATOR", id)
			})
		})
	}
}

func TestAfterAFailureBatchesStartSmall(t *testing.T) {
	simulate(t, 10, func(t *testing.T, w *world) {
		w.hub.setAway(true)
		for _, gs := range w.Servers() {
			w.allocate(gs.Name, "")
			w.finish(gs.Name)
		}
		w.hub.set(func() { w.hub.failure = status.Error(codes.Unavailable, "busy") })
		w.hub.setAway(false)
		pass(0)
		w.hub.set(func() { w.hub.failure = nil })
		pass(time.Second)
		if diff := cmp.Diff([]int{10, 1, 2, 4, 3}, w.hub.offered); diff != "" {
			t.Error(diff)
		}
	})
}

func TestARefusedRecordIsCountedAndBlocksNoOther(t *testing.T) {
	simulate(t, 5, func(t *testing.T, w *world) {
		w.hub.setAway(true)
		var ids []string
		for _, gs := range w.Servers() {
			ids = append(ids, w.allocate(gs.Name, ""))
			w.finish(gs.Name)
		}
		w.hub.set(func() { w.hub.refused = ids[2] })
		w.hub.setAway(false)
		pass(time.Hour)
		w.expect(t, "FINISHED FINISHED none FINISHED FINISHED", ids...)
		if got := w.hub.dropped(); got != 1 {
			t.Errorf("%d are counted as dropped", got)
		}
	})
}

func TestAMatchWhoseEndWasDroppedDoesNotStayRunning(t *testing.T) {
	simulate(t, 3, func(t *testing.T, w *world) {
		w.limit = backlog.Size{Records: 1, Bytes: backlog.MaxBytes}
		w.restart()
		kept, gone, carried := w.allocate("gs-0", ""), w.allocate("gs-1", ""), w.allocate("gs-2", "")
		pass(time.Second)
		w.hub.set(func() { w.hub.failure = status.Error(codes.Unavailable, "the database is away") })
		w.finish("gs-0")
		w.delete("gs-1")
		w.finish("gs-2")
		pass(time.Minute)
		w.hub.set(func() { w.hub.failure = nil })
		pass(longestPause + auditSoon + prompt)
		w.expect(t, "FINISHED UNKNOWN FINISHED", kept, gone, carried)
		if got := w.hub.dropped(); got != 2 {
			t.Errorf("%d are counted as dropped", got)
		}
	})
}

func TestAnAuditSendsOnlyTheStartsThatTheHistoryLacks(t *testing.T) {
	for name, audit := range map[string]func(*world){
		"at a new connection": func(w *world) { w.hub.setAway(false) },
		"at a new leader":     (*world).restart,
		"in time":             func(*world) { pass(auditPeriod) },
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, 5, func(t *testing.T, w *world) {
				var ids []string
				for _, gs := range w.Servers() {
					ids = append(ids, w.allocate(gs.Name, ""))
				}
				pass(time.Second)
				w.hub.set(func() { delete(w.hub.history, ids[3]); w.hub.received = 0 })
				audit(w)
				pass(time.Second)
				w.expect(t, "RUNNING RUNNING RUNNING RUNNING RUNNING", ids...)
				if _, received := w.hub.counts(); received != 1 {
					t.Errorf("%d records were sent", received)
				}
			})
		})
	}
}

func TestAHubWithNoHistoryIsNotToldAnEarlierLeadersEnds(t *testing.T) {
	simulate(t, 1, func(t *testing.T, w *world) {
		w.hub.set(func() { w.hub.noHistory = true })
		w.allocate("gs-0", "")
		w.finish("gs-0")
		pass(time.Second)
		_, before := w.hub.counts()
		w.restart()
		pass(time.Hour)
		if _, after := w.hub.counts(); before == 0 || after != before {
			t.Errorf("%d records were sent, and then %d more", before, after-before)
		}
	})
}
