package ledger

import (
	"context"
	"crypto/rand"
	"log/slog"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/regatta-dev/regatta/hub/internal/store"
)

// Several calls with one id, and the sweeper, act in any order on whatever
// they last saw.
func TestAnAttemptIsAnsweredOrTakenBackButNeverBoth(t *testing.T) {
	ctx, log := t.Context(), slog.New(slog.DiscardHandler)
	etcd, err := store.Open(ctx, store.Config{Dir: t.TempDir(), AwayAfter: time.Minute}, log)
	if err != nil {
		t.Fatal(err)
	}
	defer etcd.Close()
	for name, away := range map[string]bool{"in etcd": false, "in memory": true} {
		t.Run(name, rapid.MakeCheck(func(t *rapid.T) {
			var mu sync.Mutex
			answered, takenBack := map[string]bool{}, map[string]bool{}
			l := New(Options{Store: etcd, Retention: time.Hour, Log: log, TakeBack: func(_ context.Context, a Attempt) error {
				mu.Lock()
				defer mu.Unlock()
				takenBack[a.Token] = true
				return nil
			}})
			id := rand.Text()
			calls := []*Entry{l.Entry("games", id), l.Entry("games", id), l.Entry("games", id)}
			if away {
				for _, call := range calls {
					call.book = l.memory
				}
			}
			sweep := func() {
				if err := l.sweep(ctx, calls[0].book); err != nil {
					t.Fatal(err)
				}
			}
			for _, action := range rapid.SliceOfN(rapid.IntRange(0, 6), 1, 10).Draw(t, "actions") {
				if action == 6 {
					sweep()
					continue
				}
				if to, swapped := act(ctx, calls[action/2], action%2 == 1); swapped {
					answered[to.Attempt.Token] = to.Answered
				}
			}
			sweep() // abandons
			sweep() // takes back

			checkFates(t, answered, takenBack)
		}))
	}
}

// act answers the attempt that a call last saw, or else begins another.
func act(ctx context.Context, call *Entry, answer bool) (to Record, swapped bool) {
	seen := call.Record()
	if seen.Answered {
		return to, false
	}
	to = Record{Attempt: Attempt{Token: rand.Text(), Deadline: time.Now()}}
	if seen.Used() && answer {
		to = Record{Attempt: seen.Attempt, Answered: true}
	}
	swapped, _ = call.Swap(ctx, to, false)
	return to, swapped
}

// checkFates is given every attempt that was begun, and whether it was answered.
func checkFates(t *rapid.T, answered, takenBack map[string]bool) {
	for token, wasAnswered := range answered {
		if wasAnswered == takenBack[token] {
			t.Fatalf("an attempt was answered: %t, and taken back: %t", wasAnswered, takenBack[token])
		}
	}
	if kept := len(answered) - len(takenBack); kept > 1 {
		t.Fatalf("one id kept %d servers", kept)
	}
}
