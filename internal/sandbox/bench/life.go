package bench

import (
	"context"
	"errors"
	"fmt"
	"time"

	policyv1 "k8s.io/api/policy/v1"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
)

const burstRounds = 4

// life is what one Fleet cost from its creation to its deletion.
type life struct {
	servers          int
	rise, idle, fall cost
	// bare, atAgent, kubernetes, hub and withID are the calls of one caller.
	bare, atAgent, kubernetes, hub, withID timing
	// burst is the allocations of all callers through the hub, and beside the bare writes that took turns with them.
	burst, beside timing
	burstCost     cost
	// bareRate is that of all callers, over the whole life.
	bareRate float64
	agent    memory
}

// inBareWrites is a phase's time for each server, as the bare writes that all callers make in that time.
func (l *life) inBareWrites(phase *cost) float64 {
	return phase.elapsed.Seconds() * l.bareRate / float64(l.servers)
}

// live creates a Fleet, leaves it alone, allocates from it, and deletes it.
func (t *trial) live(ctx context.Context, servers int) (*life, error) {
	f, l := fleet{name: "arena", replicas: servers}, &life{servers: servers}
	m, burst := &matchmaker{trial: t, fleet: f}, min(servers/2, 2000)
	phase := func(into *cost, name string, work func() error) func() error {
		return func() (err error) {
			*into, err = t.phase(ctx, name, work)
			t.progress("%d servers: %s took %.1f s", servers, name, into.elapsed.Seconds())
			return err
		}
	}
	baseline := func() error {
		_, err := t.bareBurst(ctx, burst)
		return err
	}
	for _, step := range []func() error{
		baseline,
		phase(&l.rise, "rise", func() error { return t.launch(ctx, f) }),
		func() error { return t.awaitCaughtUp(ctx, m) },
		phase(&l.idle, "idle", func() error { return sleep(ctx, t.Idle) }),
		func() error { return t.timeSingles(ctx, m, l) },
		func() error { return t.timeBursts(ctx, m, l, burst) },
		phase(&l.fall, "fall", func() error { return t.remove(ctx, f) }),
		baseline,
	} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	var err error
	l.bareRate = t.bursts.rate()
	l.agent, err = memoryOf(t.agent.PID)
	return l, err
}

// awaitCaughtUp returns when the hub and Kubernetes's own controllers have caught up with a new Fleet.
func (t *trial) awaitCaughtUp(ctx context.Context, m *matchmaker) error {
	err := await(ctx, m.fleet.timeout(), func() error {
		var budget policyv1.PodDisruptionBudgetList
		if err := read(ctx, t.kube.Get().AbsPath("/apis/policy/v1/namespaces", namespace, "poddisruptionbudgets"), &budget); err != nil {
			return err
		}
		if len(budget.Items) != 1 || int(budget.Items[0].Status.CurrentHealthy) != m.fleet.replicas {
			return errors.New("the disruption budget does not cover all the Pods")
		}
		return nil
	})
	if err != nil {
		return err
	}
	return m.awaitHub(ctx)
}

// timeSingles has the ways to allocate take turns with bare writes, so that all meet the same noise.
func (t *trial) timeSingles(ctx context.Context, m *matchmaker, l *life) error {
	const rounds = 4
	each := max(min(l.servers/10, 200)/rounds, 1)
	for range min(rounds, l.servers/10) {
		for _, way := range []struct {
			into *timing
			call func(context.Context, int) error
		}{
			{&l.bare, t.bare.write},
			{&l.atAgent, m.atAgent},
			{&l.kubernetes, m.throughKubernetes},
			{&l.hub, m.throughHub},
			{&l.withID, m.withRequestID},
		} {
			// Failures are reported with the figure. Only a round with no success is repeated.
			err := await(ctx, stepTimeout, func() error {
				round := timeCalls(ctx, each, 1, way.call)
				if way.into.merge(round); round.failed == each {
					return round.err
				}
				return nil
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// timeBursts has bursts of n allocations take turns with bursts of bare writes. One burst
// is over too soon to judge by, so the servers are made Ready again for the next.
func (t *trial) timeBursts(ctx context.Context, m *matchmaker, l *life, n int) error {
	beside := func() error {
		round, err := t.bareBurst(ctx, n)
		l.beside.merge(round)
		return err
	}
	for round := range burstRounds {
		// The pause keeps the statuses that trail a release from slowing the baseline.
		if err := errors.Join(m.release(ctx), sleep(ctx, aftermath)); err != nil {
			return err
		}
		if err := beside(); err != nil {
			return err
		}
		spent, err := t.phase(ctx, fmt.Sprint("burst-", round+1), func() error {
			l.burst.merge(timeCalls(ctx, n, t.Callers, m.throughHub))
			return ctx.Err()
		})
		if err != nil {
			return err
		}
		l.burstCost.add(spent)
	}
	return errors.Join(beside(), m.audit(ctx))
}

// timeRefill returns how long a buffer takes to be whole again, from the first of the requests that drain it.
func (t *trial) timeRefill(ctx context.Context) (timing, error) {
	const buffer, rounds = 10, 5
	f := fleet{name: "buffered", replicas: buffer}
	if err := t.launch(ctx, f); err != nil {
		return timing{}, err
	}
	autoscaler := fmt.Sprintf(`
apiVersion: autoscaling.agones.dev/v1
kind: FleetAutoscaler
metadata: {name: %[1]s}
spec: {fleetName: %[1]s, policy: {type: Buffer, buffer: {bufferSize: %[2]d, maxReplicas: 100}}}
`, f.name, buffer)
	if err := t.create(ctx, autoscalersPath, autoscaler); err != nil {
		return timing{}, err
	}
	m := &matchmaker{trial: t, fleet: f}
	var refills timing
	for round := 1; round <= rounds && refills.err == nil; round++ {
		if err := sleep(ctx, aftermath); err != nil {
			return timing{}, err
		}
		began := time.Now()
		err := timeCalls(ctx, buffer, buffer, m.atAgent).err
		if err == nil {
			err = t.awaitTotals(ctx, f, buffer, round*buffer)
		}
		refills.note(time.Since(began), err)
	}
	return refills, errors.Join(refills.err, m.audit(ctx))
}

// timeJoins has all callers re-allocate one server, and checks that every one of their changes is stored.
func (t *trial) timeJoins(ctx context.Context, n int) (joins timing, spent cost, err error) {
	f := fleet{name: "lobby", replicas: 1, counted: true}
	m := &matchmaker{trial: t, fleet: f}
	if err := t.launch(ctx, f); err != nil {
		return joins, spent, err
	}
	if err := m.atAgent(ctx, 0); err != nil {
		return joins, spent, err
	}
	spent, err = t.phase(ctx, "joins", func() error {
		joins = timeCalls(ctx, n, t.Callers, m.join)
		return joins.err
	})
	if err != nil {
		return joins, spent, err
	}
	stored, err := t.stored(ctx, f, agonesv1.StateAllocated)
	if err == nil && (len(stored) != 1 || stored[0].Status.Counters["players"].Count != int64(n)) {
		err = fmt.Errorf("%d re-allocations were answered, but the server has not counted as many", n)
	}
	return joins, spent, err
}
