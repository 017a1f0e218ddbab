package metrics

import (
	"context"
	"strconv"

	"k8s.io/apimachinery/pkg/types"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	allocationv1 "github.com/regatta-dev/regatta/agent/api/allocation/v1"
	"github.com/regatta-dev/regatta/agent/internal/allocator"
	"github.com/regatta-dev/regatta/internal/alloc"
)

const allocationDuration = "agones_gameserver_allocations_duration_seconds"

// Timed returns a service that passes requests to next, and times them.
func (f *Fleets) Timed(next alloc.Service) alloc.Service { return timed{f, next} }

type timed struct {
	fleets *Fleets
	next   alloc.Service
}

func (t timed) Allocate(ctx context.Context, request alloc.Request) (allocationv1.GameServerAllocationStatus, error) {
	started := t.fleets.now()
	server, err := t.next.Allocate(ctx, request)
	if request.DryRun {
		return server, err
	}
	key := types.NamespacedName{Namespace: request.Namespace, Name: none}
	if err == nil && server.Source == allocationv1.SourceLocal && server.Metadata != nil {
		key.Name = server.Metadata.Labels[agonesv1.LabelFleet]
	}
	strategy := agonesv1.Packed // no label may hold a caller's text
	if request.Spec.Scheduling == agonesv1.Distributed {
		strategy = agonesv1.Distributed
	}
	multicluster := strconv.FormatBool(request.Spec.MultiClusterSetting.Enabled)
	t.fleets.record(t.fleets.requests, key, t.fleets.now().Sub(started), statusOf(err), string(strategy), multicluster)
	return server, err
}

func statusOf(err error) string {
	switch alloc.ReasonOf(err) {
	case alloc.ReasonAllocated:
		return "Allocated"
	case alloc.ReasonNoCapacity:
		return "UnAllocated"
	case alloc.ReasonContention:
		return "Contention"
	case alloc.ReasonInvalid:
		return none
	default:
		return "error"
	}
}

// Stored counts an allocation that has been written. The server's state shows a
// first allocation, whoever made it; nothing but this shows a re-allocation.
func (f *Fleets) Stored(done allocator.Stored) {
	f.attempts.Observe(float64(done.Attempts))
	if done.Reallocation {
		f.mu.Lock()
		defer f.mu.Unlock()
		key := f.nearest(seriesOf(done.Server))
		f.allocations.WithLabelValues(key.Namespace, key.Name).Inc()
	}
}
