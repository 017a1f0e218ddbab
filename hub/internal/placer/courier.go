package placer

import (
	"context"
	"log/slog"
	"time"

	"github.com/regatta-dev/regatta/hub/internal/links"
	"github.com/regatta-dev/regatta/hub/internal/policystore"
	"github.com/regatta-dev/regatta/hub/internal/view"
)

// resendAfter is how long an order may go without being held before it is sent again.
const resendAfter = 30 * time.Second

// Courier takes the stored orders to the agents connected to this hub. It needs
// neither the election nor etcd.
type Courier struct {
	Policies *policystore.Store
	View     *view.View
	Links    *links.Links
	// Elected, while it holds, has it also deliver through other replicas, which may have lost etcd.
	Elected func() bool
	Log     *slog.Logger
}

// delivery is one order on one stream.
type delivery struct {
	session            uint64
	revision, replaces string
}

// standpoint changes with everything that can make an order due. Counts cannot.
type standpoint struct {
	policies *policystore.Snapshot
	events   uint64
}

// Run delivers until ctx ends.
func (c *Courier) Run(ctx context.Context) {
	var sent map[delivery]time.Time
	var settled standpoint // the last from which nothing was due
	follow(ctx, c.Policies, c.View, func() {
		now := standpoint{c.Policies.Snapshot(), c.View.Events()}
		if now == settled {
			return
		}
		var due bool
		if sent, due = c.deliver(Observe(c.Policies, c.View), sent); !due {
			settled = now
		}
	})
}

// deliver sends the orders that are due. It returns when each open one was last sent,
// and whether any was due, even one that it could not send.
func (c *Courier) deliver(w World, sent map[delivery]time.Time) (open map[delivery]time.Time, due bool) {
	open = map[delivery]time.Time{}
	for key, placement := range w.Policies.Placements {
		for _, cluster := range w.Clusters {
			a := placement.Clusters[cluster.Name]
			if !cluster.Up || !isDue(placement, a, cluster.Placements[key].GetRevision()) {
				continue
			}
			if due = true; cluster.Relayed && !c.Elected() {
				continue
			}
			id := delivery{cluster.Session, a.Revision, a.Replaces}
			if at, ok := sent[id]; ok && w.Now.Sub(at) < resendAfter {
				open[id] = at
				continue
			}
			if m, err := message(key, placement, a); err != nil {
				c.Log.Error("could not send a placement", "cluster", cluster.Name, "error", err)
			} else if !c.Links.Place(cluster.Name, m) {
				continue
			}
			open[id] = w.Now
		}
	}
	return open, due
}

func isDue(p *policystore.Placement, a *policystore.Assignment, reported string) bool {
	return a != nil && !a.Restored && a.Order.Action != "" && a.Revision != reported && len(p.Diverged) == 0
}
