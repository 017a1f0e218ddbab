package agent

import (
	"context"
	"time"

	"github.com/regatta-dev/regatta/agent/internal/placement"
)

// placementConfig says what the hub may do in the cluster, and what it is told.
type placementConfig struct {
	// Namespaces are those that the hub may place Fleets into. Empty means all.
	Namespaces []string
	// UnschedulableAfter is how long a server may find no node, or no quota, before its cluster counts as full.
	UnschedulableAfter time.Duration
}

func (a *agent) addPlacement(context.Context) (err error) {
	standalone := len(a.cfg.Hub.Addresses) == 0
	placement.Guard{
		Census: a.census, Synced: a.store.Synced(), Cache: a.mgr.GetCache(), Live: a.direct, Standalone: standalone,
	}.Register(a.webhooks)
	if standalone {
		return nil // a cluster taken off its hub is free to edit what was placed
	}
	a.placements, err = placement.Setup(a.mgr, placement.Options{
		Namespace:          a.cfg.Namespace,
		AllowedNamespaces:  a.cfg.Placement.Namespaces,
		Limits:             a.limits,
		UnschedulableAfter: a.cfg.Placement.UnschedulableAfter,
		Fleets:             a.fleets,
		Events:             a.events.Recorder("placement-controller"),
		Log:                a.log,
	})
	return err
}
