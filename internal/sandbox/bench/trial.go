package bench

import (
	"context"
	"errors"
	"fmt"

	"google.golang.org/grpc"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	"github.com/regatta-dev/regatta/internal/sandbox"
)

// serversPerNode leaves a simulated node some of its 250 places.
const serversPerNode = 200

// trial is a cluster with a hub above it, and the means to measure both.
type trial struct {
	*run
	*site
	agentConn, hubConn *grpc.ClientConn
	bare               *bareWriter
	// bursts gathers every burst of bare writes, from before, between and after the phases.
	bursts timing
}

// withTrial calls use with an empty cluster that has room for so many servers.
func (r *run) withTrial(ctx context.Context, servers int, use func(*trial) error) error {
	args, err := allocatorArgs(r.dir)
	if err != nil {
		return err
	}
	config := sandbox.Config{
		Hubs: 1, Nodes: sandbox.SimulatedNodes, NodesPerCluster: (servers + serversPerNode - 1) / serversPerNode, AgentArgs: args,
	}
	return r.inSandbox(ctx, config, func(s *site) (err error) {
		t := &trial{run: r, site: s}
		if t.agentConn, err = dial(s.agent.Addresses["allocator"], r.dir+"/tls.crt"); err != nil {
			return err
		}
		defer t.agentConn.Close()
		if t.hubConn, err = s.dialHub(); err != nil {
			return err
		}
		defer t.hubConn.Close()
		if err := t.warmUp(ctx); err != nil {
			return fmt.Errorf("warm up: %w", err)
		}
		return use(t)
	})
}

// warmUp takes a few servers through their life, so that no phase pays for a first
// connection or a first use of a kind. One of them is the model for bare writes.
func (t *trial) warmUp(ctx context.Context) error {
	f := fleet{name: "warm-up", replicas: 8}
	if err := t.launch(ctx, f); err != nil {
		return err
	}
	m := t.matchmaker(f)
	if err := m.awaitHub(ctx); err != nil {
		return err
	}
	for _, call := range []func(context.Context, int) error{m.atAgent, m.throughKubernetes, m.withRequestID} {
		if err := await(ctx, stepTimeout, func() error { return call(ctx, 0) }); err != nil {
			return err
		}
	}
	ready, err := t.stored(ctx, f, agonesv1.StateReady)
	if len(ready) == 0 {
		return errors.Join(errors.New("no server is left Ready"), err)
	}
	if t.bare, err = newBareWriter(ctx, t.site, &ready[0], t.Callers); err != nil {
		return err
	}
	if err := timeCalls(ctx, 2*t.Callers, t.Callers, t.bare.write).err; err != nil {
		return err
	}
	return t.remove(ctx, f)
}

func (t *trial) matchmaker(f fleet) *matchmaker {
	return &matchmaker{site: t.site, fleet: f, agent: t.agentConn, hub: t.hubConn}
}

// bareBurst times n bare writes from all callers.
func (t *trial) bareBurst(ctx context.Context, n int) (timing, error) {
	burst := timeCalls(ctx, n, t.Callers, t.bare.write)
	t.bursts.merge(burst)
	return burst, burst.err
}
