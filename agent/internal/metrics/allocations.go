package metrics

import (
	"cmp"
	"context"
	"strconv"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	allocationv1 "github.com/regatta-dev/regatta/agent/api/allocation/v1"
	"github.com/regatta-dev/regatta/agent/internal/allocator"
	"github.com/regatta-dev/regatta/internal/alloc"
	"github.com/regatta-dev/regatta/internal/metrics"
)

// outcome is how a request ended. None of it is a caller's text.
type outcome struct {
	status                    string
	distributed, multicluster bool
}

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
	key := fleetKey{request.Namespace, none}
	if err == nil && server.Source == allocationv1.SourceLocal && server.Metadata != nil {
		key.name = server.Metadata.Labels[agonesv1.LabelFleet]
	}
	t.fleets.find(key).requests.Of(outcome{
		status:       statusOf(err),
		distributed:  request.Spec.Scheduling == agonesv1.Distributed,
		multicluster: request.Spec.MultiClusterSetting.Enabled,
	}).Observe(t.fleets.now().Sub(started).Seconds())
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
		t := f.find(fleetOf(done.Server))
		f.mu.Lock()
		defer f.mu.Unlock()
		t.reallocations++
	}
}

func (f *Fleets) writeAllocations(p *metrics.Page, tallies []tally, cluster string) {
	p.Histogram(metrics.Family{
		Name: "agones_gameserver_allocations_duration_seconds", Help: "How long the allocation requests that came to this replica took.",
		Labels: []string{"namespace", "fleet_name", "status", "scheduling_strategy", "is_multicluster", "cluster_name"},
	})
	for _, t := range tallies {
		for o, took := range t.requests.All() {
			strategy := agonesv1.Packed
			if o.distributed {
				strategy = agonesv1.Distributed
			}
			p.Distribution(took, t.namespace, t.name, o.status, string(strategy), strconv.FormatBool(o.multicluster), cmp.Or(cluster, none))
		}
	}
	p.Histogram(metrics.Family{
		Name: "agones_gameserver_allocations_retry_total", Help: "Attempts that each successful allocation took.", Labels: []string{"status"},
	})
	p.Distribution(f.attempts, "Success")
}
