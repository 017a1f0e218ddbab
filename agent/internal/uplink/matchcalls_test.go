package uplink

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	uplinkv1 "github.com/regatta-dev/regatta/proto/regatta/uplink/v1"
)

// slowMatches takes a set time over each lookup, whose answer has a set size.
type slowMatches struct {
	takes   time.Duration
	bytes   int
	running atomic.Int32
}

func (m *slowMatches) Find(context.Context, *uplinkv1.FindMatches) *uplinkv1.Result {
	m.running.Add(1)
	defer m.running.Add(-1)
	time.Sleep(m.takes)
	return &uplinkv1.Result{Outcome: uplinkv1.Result_FOUND, Message: strings.Repeat("x", m.bytes)}
}

func (*slowMatches) End(context.Context, *uplinkv1.EndMatch) *uplinkv1.Result {
	return &uplinkv1.Result{Outcome: uplinkv1.Result_FOUND}
}

// withLookups runs a test on a session that has been sent so many lookups, each with a second to live.
func withLookups(t *testing.T, matches Matches, n int, test func(*testing.T, *session)) {
	synctest.Test(t, func(t *testing.T) {
		s := newSession(&Link{opts: Options{Matches: matches}}, func() {})
		var calls sync.WaitGroup
		defer calls.Wait()
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		deadline := durationpb.New(time.Second)
		for range n {
			s.dispatch(ctx, &uplinkv1.Call{Deadline: deadline, Action: &uplinkv1.Call_FindMatches{FindMatches: &uplinkv1.FindMatches{}}}, &calls)
		}
		synctest.Wait()
		test(t, s)
	})
}

func TestAFloodOfLookupsTakesFewTurnsAndNoPlaceAmongTheResults(t *testing.T) {
	matches := &slowMatches{takes: time.Minute}
	withLookups(t, matches, maxMatchCalls+1, func(t *testing.T, s *session) {
		if running, refused := matches.running.Load(), <-s.results; running != maxLookups || refused.GetOutcome() != uplinkv1.Result_OVERLOADED {
			t.Errorf("%d lookups run, and the one too many got %v", running, refused)
		}
		for range maxMatchCalls - maxLookups {
			if late := <-s.matches.results; late.GetOutcome() != uplinkv1.Result_OVERLOADED {
				t.Fatalf("a lookup that had no turn in time got %v", late)
			}
		}
		if len(s.results) > 0 {
			t.Errorf("%d results are in the way of an allocation's", len(s.results))
		}
	})
}

func TestAnEndDoesNotWaitForLookups(t *testing.T) {
	withLookups(t, &slowMatches{takes: time.Minute}, maxLookups, func(t *testing.T, s *session) {
		end := &uplinkv1.Call{Id: 7, Deadline: durationpb.New(time.Second), Action: &uplinkv1.Call_EndMatch{EndMatch: &uplinkv1.EndMatch{}}}
		s.dispatch(t.Context(), end, &sync.WaitGroup{})
		if got := <-s.matches.results; got.GetId() != 7 || got.GetOutcome() != uplinkv1.Result_FOUND {
			t.Errorf("got %v", got)
		}
	})
}

func TestLargeAnswersTakeOnlyTheirShareOfTheStream(t *testing.T) {
	const lookups, bytes = 100, 256 << 10
	withLookups(t, &slowMatches{bytes: bytes}, lookups, func(t *testing.T, s *session) {
		var sent int
		for range lookups {
			if (<-s.matches.results).GetOutcome() == uplinkv1.Result_FOUND {
				sent += bytes
			}
		}
		if sent < foundBytesPerSecond || sent > foundBytesPerSecond+foundBurst {
			t.Errorf("%d bytes in a second", sent)
		}
	})
}
