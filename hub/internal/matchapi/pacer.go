package matchapi

import (
	"context"
	"errors"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/regatta-dev/regatta/internal/fair"
	"github.com/regatta-dev/regatta/internal/wait"
)

// What lookups may take at one replica.
const (
	// One caller's calls to clusters, which cost the hub's time.
	callsPerSecond, callsBurst = 2500, 10_000
	// The bytes of one cluster's answers to one caller. They share a stream with the results of allocations.
	// The agent bounds what all callers take of that, and this keeps one of them from taking it all.
	bytesPerSecond, bytesBurst = 1 << 20, 2 << 20
	// The milliseconds that one caller's searches of the history take. SQLite spends them in the hub's own process.
	searchPerSecond, searchBurst = 500, 5000
	// answerCost is added to the size of each.
	answerCost = 1 << 10
	// maxDelay is how long a lookup is held back before it is refused instead.
	maxDelay = time.Second
)

type callerAtCluster struct{ caller, cluster string }

// pacer keeps lookups from taking the hub's time, or a cluster's stream, from allocations.
// Every allowance is one caller's, so nobody waits for another's debt.
type pacer struct {
	calls, searches *fair.Allowances[string]
	bytes           *fair.Allowances[callerAtCluster]
}

func newPacer() pacer {
	return pacer{
		calls:    fair.NewAllowances[string](callsPerSecond, callsBurst),
		searches: fair.NewAllowances[string](searchPerSecond, searchBurst),
		bytes:    fair.NewAllowances[callerAtCluster](bytesPerSecond, bytesBurst),
	}
}

// admit returns when a caller may put one call to each of the clusters, or else a gRPC status.
func (p pacer) admit(ctx context.Context, caller string, clusters []string) error {
	now := time.Now()
	delay := p.calls.Debt(caller, now)
	for _, cluster := range clusters {
		delay = max(delay, p.bytes.Debt(callerAtCluster{caller, cluster}, now))
	}
	if delay > maxDelay {
		return status.Errorf(codes.ResourceExhausted,
			"%s is asking too much of the clusters: try again in %s, and name a cluster or a fleet", caller, delay.Round(time.Second))
	}
	p.calls.Charge(caller, now, len(clusters))
	if delay > 0 && !wait.Sleep(ctx, delay) {
		return status.FromContextError(ctx.Err()).Err()
	}
	return nil
}

// charge takes the size of an answer from the allowance.
func (p pacer) charge(caller, cluster string, bytes int) {
	p.bytes.Charge(callerAtCluster{caller, cluster}, time.Now(), answerCost+bytes)
}

var errSearchedTooMuch = errors.New("this caller has been searching the history too much: try again shortly")

// search runs a search of the history once the caller can afford it, and charges its time. It fails at once if ctx would end first.
func (p pacer) search(ctx context.Context, caller string, run func() error) error {
	if debt := p.searches.Debt(caller, time.Now()); debt > 0 {
		if deadline, ok := ctx.Deadline(); ok && time.Until(deadline) <= debt {
			return errSearchedTooMuch
		}
		if !wait.Sleep(ctx, debt) {
			return ctx.Err()
		}
	}
	began := time.Now()
	err := run()
	p.searches.Charge(caller, time.Now(), int(time.Since(began).Milliseconds()))
	return err
}
