package uplink

import (
	"context"
	"sync/atomic"

	"golang.org/x/time/rate"
	"google.golang.org/protobuf/proto"

	uplinkv1 "github.com/regatta-dev/regatta/proto/regatta/uplink/v1"
)

const (
	// maxMatchCalls bounds the calls about matches that run or wait.
	maxMatchCalls = 256
	// Lookups take processor time from allocations, and ends take writes.
	maxLookups, maxEnds = 2, 8
	// An answer of over smallAnswer bytes waits its turn, so that lookups
	// take no more of the stream than foundBytesPerSecond.
	smallAnswer         = 8 << 10
	foundBytesPerSecond = 4 << 20
	foundBurst          = 512 << 10
)

// Matches is the part of the agent that answers the hub's calls about matches.
type Matches interface {
	Find(context.Context, *uplinkv1.FindMatches) *uplinkv1.Result
	End(context.Context, *uplinkv1.EndMatch) *uplinkv1.Result
}

// matchCalls keeps one session's calls about matches out of the way of its allocations.
type matchCalls struct {
	matches       Matches
	admitted      atomic.Int32
	lookups, ends chan struct{} // semaphores
	bandwidth     *rate.Limiter
	// results has no buffer, so that an allocation's result never queues behind more than one of these.
	results chan *uplinkv1.Result
}

func newMatchCalls(matches Matches) *matchCalls {
	return &matchCalls{
		matches: matches, lookups: make(chan struct{}, maxLookups), ends: make(chan struct{}, maxEnds),
		bandwidth: rate.NewLimiter(foundBytesPerSecond, foundBurst), results: make(chan *uplinkv1.Result),
	}
}

func isAboutMatches(call *uplinkv1.Call) bool {
	return call.GetFindMatches() != nil || call.GetEndMatch() != nil
}

// admit reports whether there is room for another call. If so, serve must follow.
func (m *matchCalls) admit() bool {
	if m.admitted.Add(1) > maxMatchCalls {
		m.admitted.Add(-1)
		return false
	}
	return true
}

// serve performs a call within bounded, and hands on its result unless the stream ends first.
// It keeps its turn until then, which bounds the answers in memory.
func (m *matchCalls) serve(stream, bounded context.Context, call *uplinkv1.Call) {
	defer m.admitted.Add(-1)
	turns := m.lookups
	if call.GetEndMatch() != nil {
		turns = m.ends
	}
	result := tooLate()
	select {
	case turns <- struct{}{}:
		defer func() { <-turns }()
		if bounded.Err() == nil {
			result = m.perform(bounded, call)
		}
	case <-bounded.Done():
	}
	result.Id = call.GetId()
	select {
	case m.results <- result:
	case <-stream.Done():
	}
}

func (m *matchCalls) perform(ctx context.Context, call *uplinkv1.Call) *uplinkv1.Result {
	if end := call.GetEndMatch(); end != nil {
		return m.matches.End(ctx, end)
	}
	result := m.matches.Find(ctx, call.GetFindMatches())
	if size := proto.Size(result); size > smallAnswer && m.bandwidth.WaitN(ctx, min(size, foundBurst)) != nil {
		return tooLate()
	}
	return result
}

func tooLate() *uplinkv1.Result {
	return &uplinkv1.Result{Outcome: uplinkv1.Result_OVERLOADED, Message: "the agent could not answer this call about matches before its deadline"}
}
