package ledger

import (
	"cmp"
	"context"
	"log/slog"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/regatta-dev/regatta/hub/internal/store"
)

// unacknowledged is an etcd that holds each swap back, and reports a failure.
type unacknowledged struct {
	book
	held    *change
	failure error
}

func (b unacknowledged) swap(_ context.Context, c change) (versioned, bool, error) {
	*b.held = c
	return versioned{}, false, b.failure
}

// outage is one id, whose first call has begun an attempt.
type outage struct {
	*testing.T
	ledger    *Ledger
	first     *Entry
	takenBack bool
}

func newOutage(t *testing.T, etcd *store.Store) *outage {
	t.Helper()
	o := &outage{T: t}
	o.ledger = New(Options{
		Store: etcd, Retention: time.Hour, Grace: time.Hour, Log: slog.New(slog.DiscardHandler),
		TakeBack: func(context.Context, Attempt) error { o.takenBack = true; return nil },
	})
	o.first = o.call()
	o.swap(o.first, Record{Attempt: Attempt{Token: t.Name(), Deadline: time.Now()}}, true)
	return o
}

func (o *outage) call() *Entry {
	e := o.ledger.Entry("games", o.Name())
	e.Unused(o.Context())
	return e
}

func (o *outage) swap(e *Entry, to Record, want bool) {
	o.Helper()
	if swapped, err := e.Swap(o.Context(), to, false); swapped != want || err != nil {
		o.Fatalf("Swap(%+v) = %t, %v; want %t", to, swapped, err, want)
	}
}

// joined returns a second call that has sent the attempt too.
func (o *outage) joined() *Entry {
	e := o.call()
	record := e.Record()
	record.Attempt.Shared = true
	o.swap(e, record, true)
	o.swap(o.first, o.first.Record(), false) // which brings it the news
	return e
}

func (o *outage) answers(e *Entry) *Entry {
	o.Helper()
	for !e.MayTell() {
		if _, err := e.Swap(o.Context(), e.Answer(), false); err != nil {
			o.Fatal(err)
		}
	}
	return e
}

// losesEtcd has a call fail to store its answer. If arrive is called, the write reaches etcd all the same.
func (o *outage) losesEtcd(e *Entry) (arrive func()) {
	o.Helper()
	return o.failsWith(e, store.ErrAway)
}

// timesOut is losesEtcd for an etcd that is not known to be away.
func (o *outage) timesOut(e *Entry) (arrive func()) {
	o.Helper()
	arrive = o.failsWith(e, context.DeadlineExceeded)
	if e.Err() == nil || e.Unused(o.Context()) {
		o.Error("a call goes on from memory, although etcd may have its answer")
	}
	return arrive
}

// readsFullEtcd has a call be given the answer by an etcd that cannot store its name.
func (o *outage) readsFullEtcd() {
	o.Helper()
	e := o.call()
	e.book = unacknowledged{e.book, new(change), rpctypes.ErrNoSpace}
	if o.swap(e, e.Answer(), false); !e.MayTell() {
		o.Error("a call may not give an answer that a full etcd holds")
	}
}

func (o *outage) failsWith(e *Entry, failure error) (arrive func()) {
	o.Helper()
	var held change
	e.book = unacknowledged{e.book, &held, failure}
	o.swap(e, e.Answer(), false)
	if e.MayTell() {
		o.Error("a call may give an answer that etcd did not acknowledge")
	}
	return func() {
		if _, _, err := o.ledger.etcd.swap(o.Context(), held); err != nil {
			o.Fatal(err)
		}
	}
}

func (o *outage) ends() {
	o.Helper()
	if err := cmp.Or(o.ledger.resolveDoubts(o.Context()), o.ledger.sweep(o.Context(), o.ledger.etcd)); err != nil {
		o.Fatal(err)
	}
}

func TestAnAttemptLeftInAFailingEtcd(t *testing.T) {
	etcd, err := store.Open(t.Context(), store.Config{Dir: t.TempDir(), AwayAfter: time.Minute}, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	defer etcd.Close()
	const takenBack, kept, leftOpen = "taken back", "kept", "left open"
	for name, tc := range map[string]struct {
		script func(*outage)
		want   string
	}{
		"is taken back if its answer was stored unacknowledged": {func(o *outage) { o.losesEtcd(o.first)() }, takenBack},
		"is taken back if its answer was not stored":            {func(o *outage) { o.losesEtcd(o.first) }, takenBack},
		"is taken back though another call had sent it too": {func(o *outage) {
			o.joined()
			o.losesEtcd(o.first)()
		}, takenBack},
		"is taken back if it was the second call that lost etcd": {func(o *outage) { o.losesEtcd(o.joined())() }, takenBack},
		"is taken back if both calls lost etcd": {func(o *outage) {
			o.losesEtcd(o.joined())()
			o.losesEtcd(o.call())()
		}, takenBack},
		"is taken back if a repeat found its cluster silent": {func(o *outage) {
			o.losesEtcd(o.first)()
			o.answers(o.call()).Withdraw(o.Context())
		}, takenBack},
		"is taken back if that repeat was the last to withdraw": {func(o *outage) {
			o.losesEtcd(o.first)()
			repeat := o.answers(o.call())
			o.ends()
			repeat.Withdraw(o.Context())
		}, takenBack},
		"is left to the other call if the answer arrives after etcd is back": {func(o *outage) {
			arrive := o.losesEtcd(o.joined())
			o.ends()
			arrive()
		}, leftOpen},
		"is left for a repeat if its answer timed out":           {func(o *outage) { o.timesOut(o.first) }, leftOpen},
		"is taken back if that answer was stored, and not given": {func(o *outage) { o.timesOut(o.first)() }, takenBack},
		"is kept if a repeat read that answer from a full etcd": {func(o *outage) {
			o.losesEtcd(o.first)()
			o.readsFullEtcd()
		}, kept},
		"is kept then even if other answers were stored since": {func(o *outage) {
			o.losesEtcd(o.first)()
			o.readsFullEtcd()
			other := o.ledger.Entry("other", o.Name())
			o.swap(other, Record{Attempt: Attempt{Token: "other", Deadline: time.Now()}}, true)
			o.answers(other)
		}, kept},
		"is kept if a repeat was given that answer": {func(o *outage) {
			o.losesEtcd(o.first)()
			o.answers(o.call())
		}, kept},
		"is kept if the other call was given that answer": {func(o *outage) {
			o.losesEtcd(o.joined())()
			o.answers(o.first)
		}, kept},
		"is kept if the other call answered first": {func(o *outage) {
			o.answers(o.joined())
			o.losesEtcd(o.first)()
		}, kept},
		"is kept if only a repeat lost etcd": {func(o *outage) {
			o.answers(o.first)
			o.losesEtcd(o.call())()
		}, kept},
		"is kept if more calls were given it than a record names": {func(o *outage) {
			o.losesEtcd(o.first)()
			for range 3 * maxTellers {
				if repeat := o.answers(o.call()); len(repeat.Record().Tellers) > maxTellers {
					o.Fatalf("the record has grown to %+v", repeat.Record())
				}
			}
		}, kept},
		"is kept if its answer names no call": {func(o *outage) {
			o.swap(o.first, Record{Attempt: o.first.Record().Attempt, Answered: true}, true)
			o.answers(o.call()).Withdraw(o.Context())
		}, kept},
	} {
		t.Run(name, func(t *testing.T) {
			o := newOutage(t, etcd)
			tc.script(o)
			o.ends()
			got := leftOpen
			if o.takenBack {
				got = takenBack
			} else if o.call().Record().Answered {
				got = kept
			}
			if left := o.ledger.doubts.all(); got != tc.want || len(left) > 0 {
				t.Errorf("the attempt is %s, want %s; still in doubt: %v", got, tc.want, left)
			}
		})
	}
}
