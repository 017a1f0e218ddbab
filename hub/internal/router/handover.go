package router

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/regatta-dev/regatta/hub/internal/view"
)

// catchUpGrace is how long a request waits for a replica that has only just started.
const catchUpGrace = time.Second

func (r *Router) caughtUp(ctx context.Context) bool {
	select {
	case <-r.opts.CaughtUp:
		return true
	default:
	}
	if r.opts.CaughtUp == nil {
		return true
	}
	select {
	case <-r.opts.CaughtUp:
		return true
	case <-time.After(catchUpGrace):
	case <-ctx.Done():
	}
	return false
}

// rideOutHandover holds a request that has nowhere to ask while a cluster that it
// could use is between streams, as in each upgrade of its agent. It reports
// whether that cluster came back, and the request should go on.
func (j *job) rideOutHandover(ctx context.Context, s *survey) (resumed bool, err error) {
	record := j.entry.Record()
	open := record.Used() && !j.last.knownEmpty
	if s.patient && !open {
		return false, nil // it waits in the room, where it keeps its turn
	}
	i := slices.IndexFunc(s.offers, func(o offer) bool {
		return !o.up && (!open || o.slot.Member.Name == record.Attempt.Cluster) && j.graceLeft(o.slot.Member) > 0
	})
	if i < 0 || !j.awaitStream(ctx, s.offers[i].slot.Member) {
		return false, nil
	}
	maps.DeleteFunc(j.passes, func(slot *view.Slot, _ pass) bool { return slot.Member == s.offers[i].slot.Member })
	if open { // the old leader may have stored it, and the new one knows
		return true, j.join(ctx, record)
	}
	return true, nil
}

func (j *job) graceLeft(cluster *view.Member) time.Duration {
	return time.Until(cluster.LastHeard().Add(j.router.opts.HandoverGrace))
}

func (j *job) awaitStream(ctx context.Context, cluster *view.Member) bool {
	changed, stop := j.router.opts.View.Subscribe()
	defer stop()
	ctx, cancel := context.WithTimeout(ctx, j.graceLeft(cluster))
	defer cancel()
	for !cluster.Up() {
		select {
		case <-changed:
		case <-ctx.Done():
			return false
		case <-j.router.room.closed:
			return false
		}
	}
	return true
}
