package ledger

import (
	"cmp"
	"context"
	"log/slog"
	"testing"
	"time"

	"github.com/regatta-dev/regatta/hub/internal/store"
)

// lossy is an etcd whose swaps go unacknowledged, whether or not they are stored.
type lossy struct {
	book
	stores bool
}

func (b lossy) swap(ctx context.Context, c change) (versioned, bool, error) {
	if b.stores {
		_, _, _ = b.book.swap(ctx, c)
	}
	return versioned{}, false, context.DeadlineExceeded
}

func TestAnAttemptLeftInAFailingEtcd(t *testing.T) {
	log := slog.New(slog.DiscardHandler)
	etcd, err := store.Open(t.Context(), store.Config{Dir: t.TempDir()}, log)
	if err != nil {
		t.Fatal(err)
	}
	defer etcd.Close()
	for name, tc := range map[string]struct{ stored, repeated, stranger, wantTaken bool }{
		"is taken back if its answer was stored unacknowledged": {stored: true, wantTaken: true},
		"is taken back if its answer was not stored":            {wantTaken: true},
		"is kept if a repeat was given that answer":             {stored: true, repeated: true},
		"is kept if the call that failed did not begin it":      {stored: true, stranger: true},
	} {
		t.Run(name, func(t *testing.T) {
			ctx, taken := t.Context(), false
			l := New(Options{
				Store: etcd, Retention: time.Hour, Grace: time.Hour, EtcdTimeout: time.Minute, Log: log,
				TakeBack: func(context.Context, Attempt) error { taken = true; return nil },
			})
			sound := l.etcd
			read := func() *Entry {
				e := l.Entry("games", name)
				e.Unused(ctx)
				return e
			}
			swap := func(e *Entry, to Record, want bool) {
				t.Helper()
				if swapped, err := e.Swap(ctx, to, false); swapped != want || err != nil {
					t.Fatalf("Swap(%+v) = %t, %v; want %t", to, swapped, err, want)
				}
			}
			call, record := read(), Record{Attempt: Attempt{Token: name, Deadline: time.Now()}}
			swap(call, record, true)
			if tc.stranger {
				call = read()
			}

			l.etcd = lossy{sound, tc.stored}
			call.book, record.Answered = l.etcd, true
			swap(call, record, false)
			l.etcd = sound
			l.noteEtcd(nil)
			if tc.repeated {
				record.Attempt.Shared = true
				swap(read(), record, true)
			}

			if err := cmp.Or(l.resolveDoubts(ctx), l.sweep(ctx, l.etcd)); err != nil {
				t.Fatal(err)
			}
			if left := l.doubts.all(); taken != tc.wantTaken || len(left) > 0 {
				t.Errorf("taken back: %t, want %t; still in doubt: %v", taken, tc.wantTaken, left)
			}
		})
	}
}
