package placement

import (
	"cmp"
	"context"
	"time"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	"github.com/regatta-dev/regatta/agent/internal/fleetview"
	uplinkv1 "github.com/regatta-dev/regatta/proto/regatta/uplink/v1"
)

// replicaCounts counts a placed Fleet's servers, as PlacementStatus describes.
type replicaCounts struct {
	replicas, ready, inUse, reserved, unschedulable, updated, outdated int32

	asked     int32     // the replicas that its sets ask for
	recountAt time.Time // when the next unschedulable server's grace ends, if there is one
}

// count renews the state's counts.
func (c *Controller) count(ctx context.Context, s *state, found objects) error {
	if found.fleet == nil || found.handMade {
		s.counts = replicaCounts{}
		return nil
	}
	sets, err := c.opts.Fleets.Sets(ctx, s.active.key())
	if err != nil {
		return err
	}
	var template *agonesv1.GameServerTemplateSpec
	if s.active.Fleet != nil {
		template = cmp.Or(s.template, &s.active.Fleet.Template)
	}
	s.counts = countReplicas(c.opts.Fleets.Assemble(found.fleet, sets), template, c.opts.UnschedulableAfter, time.Now())
	return nil
}

// countReplicas takes the servers of template as up to date. With a nil template none is.
func countReplicas(view *fleetview.View, template *agonesv1.GameServerTemplateSpec, grace time.Duration, now time.Time) replicaCounts {
	all := view.Total.States
	n := replicaCounts{replicas: all.Live() + all.Failed(), ready: all.Ready, inUse: all.InUse(), reserved: all.Reserved}
	n.unschedulable, n.recountAt = view.Total.UnschedulableAfter(grace, now)
	for _, set := range view.Sets {
		n.asked += set.Spec.Replicas
		if states := set.Counts.States; template != nil && set.MadeFrom(template) {
			n.updated += states.Ready + states.InUse()
		} else {
			n.outdated += states.Pending() + states.Ready + states.Failed()
		}
	}
	return n
}

func (n *replicaCounts) report(status *uplinkv1.PlacementStatus) {
	status.Replicas, status.Ready, status.InUse, status.Reserved = n.replicas, n.ready, n.inUse, n.reserved
	status.Unschedulable, status.Updated, status.Outdated = n.unschedulable, n.updated, n.outdated
}
