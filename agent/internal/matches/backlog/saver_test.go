package backlog

import (
	"context"
	"encoding/base64"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/regatta-dev/regatta/agent/internal/segments"
	"github.com/regatta-dev/regatta/agent/internal/segments/segmentstest"
)

// leader is a backlog with its saver running.
type leader struct {
	*Backlog

	saver *Saver
	kill  func()
}

func lead(limit Size, storage segments.Storage) leader {
	b := New(limit)
	saver := NewSaver(b, storage, slog.New(slog.DiscardHandler))
	ctx, cancel := context.WithCancel(context.Background())
	saver.Load(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		saver.Run(ctx)
	}()
	return leader{Backlog: b, saver: saver, kill: func() { cancel(); <-done }}
}

func (l leader) deliverAll() string {
	batch := l.Next(roomy)
	l.Acknowledge(batch, 0, time.Now())
	return names(batch.Records)
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func TestNothingIsWrittenWhileTheHubKeepsUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var storage segmentstest.Memory
		l := lead(roomy, &storage)
		defer l.kill()
		for i := range 100 {
			l.Add(ended(fmt.Sprint(i)), time.Now())
			pass(SaveAfter - time.Millisecond)
			l.deliverAll()
		}
		pass(time.Minute)
		if _, puts := storage.Counts(); puts != 0 {
			t.Errorf("%d writes", puts)
		}
	})
}

func TestWithoutTheHubEachRecordAndDropIsSavedInASecondByOneWriteASecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var storage segmentstest.Memory
		l := lead(Size{50, MaxBytes}, &storage)
		var tickets []Ticket
		for i := range 100 {
			tickets = append(tickets, l.Add(ended(fmt.Sprint(i)), time.Now()))
			pass(SaveAfter / 10)
			if i >= 9 && !l.Safe(tickets[i-9]) {
				t.Errorf("record %d is not safe after a second", i-9)
			}
		}
		pass(time.Minute)
		if stored, puts := storage.Counts(); stored != 1 || puts != 10 {
			t.Errorf("%d segments after %d writes, want 1 after 10", stored, puts)
		}
		l.kill()

		l = lead(roomy, &storage)
		defer l.kill()
		if got := strings.Fields(l.deliverAll()); len(got) != 51 || got[50] != "dropped:50" {
			t.Errorf("the next leader delivered %v", got)
		}
		pass(time.Minute)
		if stored, puts := storage.Counts(); stored != 0 || puts != 10 {
			t.Errorf("%d segments after %d writes, want none and no more writes", stored, puts)
		}
	})
}

func TestAFullBacklogFitsInTheSegments(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const share = 16 // of the real bounds, for speed
		var storage segmentstest.Memory
		l := lead(Size{MaxRecords, MaxBytes / share}, &storage)
		defer l.kill()
		for i := range MaxBytes / share / 4000 {
			l.Add(sized(fmt.Sprint(i), 4096), time.Now())
		}
		pass(SaveAfter)
		_, dropped := l.Stats()
		if stored, _ := storage.Counts(); dropped == 0 || !l.Safe(l.Last()) || stored > MaxSegments/share {
			t.Errorf("%d dropped, all safe: %t, in %d segments", dropped, l.Safe(l.Last()), stored)
		}
	})
}

func TestAHurriedSaverDoesNotWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := lead(roomy, &segmentstest.Memory{})
		defer l.kill()
		ticket := l.Add(ended("a"), time.Now())
		l.saver.Hurry(ticket)
		if pass(0); !l.Safe(ticket) {
			t.Error("the record is not saved")
		}
	})
}

func TestADamagedSegmentCountsAsADropAndIsDeleted(t *testing.T) {
	huge := encode([]*entry{{encoded: make([]byte, maxDecoded)}})
	for name, data := range map[string]string{"empty": "", "not compressed": "text", "cut short": huge[:100], "too large": huge} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var storage segmentstest.Memory
				if _, err := storage.Put(t.Context(), segments.Segment{Data: data}); err != nil {
					t.Fatal(err)
				}
				l := lead(roomy, &storage)
				defer l.kill()
				got := l.deliverAll()
				pass(0)
				if stored, _ := storage.Counts(); got != "dropped:1" || stored != 0 {
					t.Errorf("delivered %q, and %d segments are left", got, stored)
				}
			})
		})
	}
}

func TestASavedSegmentStillOpens(t *testing.T) {
	data, err := base64.StdEncoding.DecodeString("H4sIAAAAAAACA+Ni52LlYs7VNeRiFwIy0nSNuNiVWLkYKwSYAYYL4d0bAAAA")
	if err != nil {
		t.Fatal(err)
	}
	records, err := decode(string(data))
	if got := names(records); err != nil || got != "m-1 f-2 dropped:3" {
		t.Errorf("got %q, %v", got, err)
	}
	if want := (segments.Kind{Name: "match-backlog", Key: "records.pb.gz", Binary: true}); Kind() != want {
		t.Errorf("the ConfigMaps are %+v, want %+v", Kind(), want)
	}
}

// world is a succession of leaders, and the history that they deliver to.
type world struct {
	leader

	storage segmentstest.Memory
	limit   Size
	added   int
	// tickets has this leader's records. Those that were safe at its death must be accounted for.
	tickets map[string]Ticket
	owed    []string

	history map[string]bool
	drops   map[string]int64
}

// deliver offers a batch to a hub that stores it, but for the record at refuse. The reply may be lost.
func (w *world) deliver(limit, refuse int, replied bool) {
	batch, refused := w.Next(Size{limit, MaxBytes}), 0
	for i, record := range batch.Records {
		switch count := record.GetDropped(); {
		case count != nil:
			w.drops[count.GetId()] = max(w.drops[count.GetId()], count.GetCount())
		case i == refuse:
			refused++
		default:
			w.history[IDOf(record)] = true
		}
	}
	if replied {
		w.Acknowledge(batch, refused, time.Now())
	}
}

func (w *world) killAndReplace() {
	w.kill()
	for id, ticket := range w.tickets {
		if w.Safe(ticket) {
			w.owed = append(w.owed, id)
		}
	}
	w.leader, w.tickets = lead(w.limit, &w.storage), map[string]Ticket{}
}

func (w *world) act(t *rapid.T) {
	switch rapid.SampledFrom([]string{"add", "add", "add", "deliver", "wait", "wait", "storage", "kill"}).Draw(t, "action") {
	case "add":
		w.added++
		id := fmt.Sprint(w.added)
		w.tickets[id] = w.Add(sized(id, rapid.SampledFrom([]int{1, 1, 1, segmentBytes / 2}).Draw(t, "bytes")), time.Now())
	case "deliver":
		w.deliver(rapid.IntRange(1, 4).Draw(t, "limit"), rapid.IntRange(0, 8).Draw(t, "refuse"), rapid.Bool().Draw(t, "replied"))
	case "wait":
		time.Sleep(rapid.SampledFrom([]time.Duration{SaveAfter / 2, SaveAfter, 3 * SaveAfter}).Draw(t, "pause"))
	case "storage":
		w.storage.Set(segmentstest.Condition(rapid.IntRange(0, 2).Draw(t, "condition")))
	case "kill":
		w.killAndReplace()
	}
	synctest.Wait()
}

func TestEachRecordThatWasSafeIsDeliveredOrCounted(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			w := &world{
				limit:   Size{rapid.IntRange(1, 12).Draw(t, "room"), MaxBytes},
				tickets: map[string]Ticket{}, history: map[string]bool{}, drops: map[string]int64{},
			}
			w.leader = lead(w.limit, &w.storage)
			defer func() { w.kill() }()
			for range rapid.IntRange(10, 50).Draw(t, "steps") {
				w.act(t)
			}

			w.storage.Set(segmentstest.Up)
			pass(time.Minute)
			if !w.Safe(w.Last()) {
				t.Fatal("the storage is back, and not all is saved")
			}
			w.killAndReplace()
			w.deliver(MaxRecords, -1, true)
			pass(time.Minute)

			var missing, counted int64
			for _, id := range w.owed {
				if !w.history[id] {
					missing++
				}
			}
			for _, count := range w.drops {
				counted += count
			}
			if stored, _ := w.storage.Counts(); missing > counted || stored != 0 {
				t.Fatalf("%d records are missing, %d are counted as dropped, and %d segments are left", missing, counted, stored)
			}
		})
	})
}
