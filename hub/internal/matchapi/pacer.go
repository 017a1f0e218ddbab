package matchapi

import (
	"context"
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
	// The bytes of one cluster's answers, to one caller and to all. They come up the stream that carries the results
	// of allocations, and so must stay well within its allowance, even if three replicas ask.
	callerBytesPerSecond, callerBytesBurst   = 1 << 20, 2 << 20
	clusterBytesPerSecond, clusterBytesBurst = 2 << 20, 8 << 20
	// answerCost is added to the size of each.
	answerCost = 1 << 10
	// maxDelay is how long a lookup is held back before it is refused instead.
	maxDelay = time.Second
)

type callerAtCluster struct{ caller, cluster string }

// pacer keeps lookups from taking the hub's time, or a cluster's stream, from allocations.
type pacer struct {
	calls        *fair.Allowances[string]
	callerBytes  *fair.Allowances[callerAtCluster]
	clusterBytes *fair.Allowances[string]
}

func newPacer() pacer {
	return pacer{
		calls:        fair.NewAllowances[string](callsPerSecond, callsBurst),
		callerBytes:  fair.NewAllowances[callerAtCluster](callerBytesPerSecond, callerBytesBurst),
		clusterBytes: fair.NewAllowances[string](clusterBytesPerSecond, clusterBytesBurst),
	}
}

// admit returns when a caller may put one call to each of the clusters, or else a gRPC status.
func (p pacer) admit(ctx context.Context, caller string, clusters []string) error {
	now := time.Now()
	delay := p.calls.Debt(caller, now)
	for _, cluster := range clusters {
		delay = max(delay, p.callerBytes.Debt(callerAtCluster{caller, cluster}, now), p.clusterBytes.Debt(cluster, now))
	}
	if delay > maxDelay {
		return status.Errorf(codes.ResourceExhausted,
			"lookups are asking too much of the clusters: try again in %s, and name a cluster or a fleet", delay.Round(time.Second))
	}
	p.calls.Charge(caller, now, len(clusters))
	if delay > 0 && !wait.Sleep(ctx, delay) {
		return status.FromContextError(ctx.Err()).Err()
	}
	return nil
}

// charge takes the size of an answer from the allowances.
func (p pacer) charge(caller, cluster string, bytes int) {
	now := time.Now()
	p.callerBytes.Charge(callerAtCluster{caller, cluster}, now, answerCost+bytes)
	p.clusterBytes.Charge(cluster, now, answerCost+bytes)
}
