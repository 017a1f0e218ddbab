package agent

import (
	"context"
	"errors"

	"github.com/regatta-dev/regatta/agent/internal/autoscaler"
	"github.com/regatta-dev/regatta/agent/internal/fleet"
	"github.com/regatta-dev/regatta/agent/internal/fleetview"
	"github.com/regatta-dev/regatta/agent/internal/gameserverset"
	"github.com/regatta-dev/regatta/agent/internal/summary"
)

func (a *agent) addFleets(ctx context.Context) error {
	a.demand.Follow(a.allocator)
	fleets, err := fleetview.NewReader(ctx, a.mgr.GetCache(), a.store, &a.demand)
	if err != nil {
		return err
	}
	summary.Register(a.plain, fleets)
	return errors.Join(
		gameserverset.Add(a.mgr, fleets, a.launcher, a.events.Recorder("gameserverset-controller"), a.meters.Fleets),
		fleet.Add(a.mgr, fleets, a.events.Recorder("fleet-controller")),
		autoscaler.Add(a.mgr, fleets, a.events.Recorder("fleetautoscaler-controller")),
	)
}
