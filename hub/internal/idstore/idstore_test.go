package idstore

import (
	"crypto/rand"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"github.com/regatta-dev/regatta/hub/internal/store"
	"github.com/regatta-dev/regatta/internal/attempt"
	"github.com/regatta-dev/regatta/internal/attempt/driver"
)

func open(t *testing.T) *Store {
	t.Helper()
	etcd, err := store.Open(t.Context(), store.Config{Dir: t.TempDir(), AwayAfter: time.Minute}, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(etcd.Close)
	return New(etcd, time.Hour)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newAttempt(key string) attempt.Attempt {
	return attempt.Attempt{Token: key + rand.Text(), Deadline: time.Now().Truncate(time.Second)}
}

// The simulation has driver.Memory in etcd's place, so the two must agree. Three
// calls swap one record in any order, each from whatever it last saw.
func TestEtcdBehavesAsMemoryDoes(t *testing.T) {
	etcd, ctx := open(t), t.Context()
	rapid.Check(t, func(t *rapid.T) {
		key, stores := rand.Text(), []driver.Store{etcd, driver.NewMemory()}
		var seen [3][2]driver.Versioned // by call and store
		for range rapid.IntRange(1, 8).Draw(t, "swaps") {
			call := &seen[rapid.IntRange(0, 2).Draw(t, "call")]
			swap := rapid.SampledFrom(swapsFrom(key, call[0].Record)).Draw(t, "swap")
			var pending [2][]attempt.Pending
			for i, s := range stores {
				var err error
				if call[i], _, err = s.Swap(ctx, key, call[i], swap); err != nil {
					t.Fatal(err)
				}
				pending[i] = slices.DeleteFunc(must(s.Pending(ctx)), func(p attempt.Pending) bool { return !strings.HasPrefix(p.Attempt.Token, key) })
			}
			byToken := cmpopts.SortSlices(func(a, b attempt.Pending) bool { return a.Attempt.Token < b.Attempt.Token })
			if diff := cmp.Diff(call[0].Record, call[1].Record) + cmp.Diff(pending[0], pending[1], byToken, cmpopts.EquateEmpty()); diff != "" {
				t.Fatalf("-etcd +memory:\n%s", diff)
			}
		}
	})
}

func swapsFrom(key string, from attempt.Record) []attempt.Swap {
	swaps := []attempt.Swap{{To: attempt.Record{Attempt: newAttempt(key)}, TakeBack: from.Attempt}, {TakeBack: from.Attempt}}
	if latest := from.Latest(); latest.Exists() {
		responders := append(slices.Clip(from.Responders), rand.Text())
		swaps = append(swaps,
			attempt.Swap{To: attempt.Record{Attempt: latest, Answered: true, Responders: responders}},
			attempt.Swap{To: attempt.Record{Revoked: latest}, TakeBack: from.Attempt})
	}
	return swaps
}

func (s *Store) answer(t *testing.T, key string) driver.Versioned {
	t.Helper()
	record := attempt.Record{Attempt: newAttempt(key), Answered: true, Responders: []string{"first"}}
	now, swapped, err := s.Swap(t.Context(), key, driver.Versioned{}, attempt.Swap{To: record})
	if !swapped || err != nil {
		t.Fatalf("Swap() = %t, %v", swapped, err)
	}
	return now
}

func TestAnAnswerThatAFullEtcdGaveIsNeverRetracted(t *testing.T) {
	s := open(t)
	retract := func(key string, from driver.Versioned) attempt.State {
		now, _, err := s.Swap(t.Context(), key, from, attempt.Swap{TakeBack: from.Attempt})
		if err != nil {
			t.Fatal(err)
		}
		return now.State()
	}
	given := s.answer(t, "given")
	if final := must(s.GetFinal(t.Context(), "given")); !final.Answered || len(final.Responders) > 0 {
		t.Fatalf("got %+v, want an answer that stands for good", final)
	}
	later := s.answer(t, "later")

	if state := retract("given", given); state != attempt.StateAnswered || len(must(s.Pending(t.Context()))) > 0 {
		t.Errorf("the answer is %s, or is being taken back", state)
	}
	if state := retract("later", later); state != attempt.StateFree || len(must(s.Pending(t.Context()))) != 1 {
		t.Errorf("a later answer is %s, or is not being taken back", state)
	}
}

func TestTheContinuityIsSharedAndStartsAgainAfterAGap(t *testing.T) {
	one, began := open(t), time.Now()
	other := New(one.etcd, time.Hour)
	must(one.ExtendContinuity(t.Context(), began))
	if c := must(other.ExtendContinuity(t.Context(), began.Add(attempt.MaxGap))); !c.Since.Equal(began) {
		t.Errorf("got %+v, want it unbroken since %s", c, began)
	}
	if c := must(one.ExtendContinuity(t.Context(), began.Add(3*attempt.MaxGap))); c.Since.Equal(began) {
		t.Errorf("got %+v, want it to start again", c)
	}
}
