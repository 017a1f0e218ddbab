package agent

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"

	"github.com/regatta-dev/regatta/agent/internal/autoscaler"
	"github.com/regatta-dev/regatta/agent/internal/demand"
	"github.com/regatta-dev/regatta/agent/internal/fleet"
	"github.com/regatta-dev/regatta/agent/internal/fleetview"
	"github.com/regatta-dev/regatta/agent/internal/gameserverset"
	"github.com/regatta-dev/regatta/agent/internal/informer"
	"github.com/regatta-dev/regatta/agent/internal/summary"
)

// addCensus must come before anything else subscribes to the store.
func (a *agent) addCensus(ctx context.Context) (err error) {
	a.store.Subscribe(a.census.ObserveServer)
	a.nodesCounted, err = informer.Follow(ctx, a.mgr.GetCache(), &corev1.Node{}, a.census.ObserveNode)
	return err
}

func (a *agent) addFleets(ctx context.Context) (err error) {
	a.demand = demand.New(a.allocator)
	if a.fleets, err = fleetview.NewReader(ctx, a.mgr.GetCache(), a.store, a.census, a.demand); err != nil {
		return err
	}
	summary.Register(a.plain, a.fleets)
	return errors.Join(
		gameserverset.Add(a.mgr, a.fleets, a.launcher, a.events.Recorder("gameserverset-controller"), a.meters.Fleets),
		fleet.Add(a.mgr, a.fleets, a.events.Recorder("fleet-controller")),
		autoscaler.Add(a.mgr, a.fleets, a.events.Recorder("fleetautoscaler-controller")),
	)
}
