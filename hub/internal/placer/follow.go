package placer

import (
	"context"
	"time"

	"github.com/regatta-dev/regatta/hub/internal/policystore"
	"github.com/regatta-dev/regatta/hub/internal/view"
	"github.com/regatta-dev/regatta/internal/wait"
)

// slowest is the longest that counts and time wait for a round, on the largest hubs.
const slowest = 5 * time.Second

// pauses returns how long to wait after a round that took so long: before one that
// an event or a policy calls for, and before one for counts or time alone. Counts
// change all the time, and with very many fleets and clusters their rounds would
// otherwise take the processor from allocations.
func pauses(took time.Duration) (urgent, routine time.Duration) {
	return max(rest, min(3*took, tick)), max(rest, min(30*took, slowest))
}

// follow calls work now, after changes to the policies or the view, and from time
// to time without any, until ctx ends.
func follow(ctx context.Context, policies *policystore.Store, v *view.View, work func()) {
	viewChanged, stop := v.Subscribe()
	defer stop()
	for {
		policy, policiesChanged := policies.Watch()
		events, began := v.Events(), time.Now()
		work()
		urgent, routine := pauses(time.Since(began))
		if !wait.Sleep(ctx, urgent) {
			return
		}
		for waited := urgent; waited < routine && v.Events() == events && policies.Snapshot() == policy; waited += rest {
			if !wait.Sleep(ctx, min(rest, routine-waited)) {
				return
			}
		}
		select {
		case <-policiesChanged:
		case <-viewChanged:
		case <-time.After(tick - routine):
		case <-ctx.Done():
			return
		}
	}
}
