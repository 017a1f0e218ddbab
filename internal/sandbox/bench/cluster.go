package bench

import (
	"context"
	"fmt"
)

// measureCluster follows one Fleet through its life.
func measureCluster(ctx context.Context, r *run) error {
	return r.withTrial(ctx, r.Servers, func(t *trial) (err error) {
		l, err := t.live(ctx, r.Servers)
		if err != nil {
			return err
		}
		r.reference = l
		r.addBaselines(l)
		r.addSingle("one caller at the agent", l, &l.atAgent, atMost(1.5))
		r.addSingle("one caller through the Kubernetes API", l, &l.kubernetes, nil)
		r.addSingle("one caller through the hub", l, &l.hub, atMost(2))
		r.addSingle("one caller through the hub, with a request id", l, &l.withID, atMost(3))
		r.addBurst(l)
		r.addPhase("0 to Ready", l, &l.rise, atMost(7), atMost(4.5))
		r.addPhase("delete", l, &l.fall, atMost(4), nil)
		r.addIdle(l, nil)
		r.addMemory(l, atMost(120))
		return nil
	})
}

// measureMatches times what matches ask of a small cluster: a buffer's refill, and players who join.
func measureMatches(ctx context.Context, r *run) error {
	return r.withTrial(ctx, serversPerNode, func(t *trial) error {
		if _, err := t.bareBurst(ctx, r.Servers/2); err != nil {
			return err
		}
		n := 5 * r.Servers
		joins, spent, err := t.timeJoins(ctx, n)
		if err != nil {
			return err
		}
		if _, err := t.bareBurst(ctx, r.Servers/2); err != nil {
			return err
		}
		r.add(Row{
			Name: fmt.Sprintf("re-allocations of one server, %d callers", r.Callers), Unit: "of bare rate",
			Measured: joins.rate() / t.bursts.rate(), Target: atLeast(5),
			Detail: fmt.Sprintf("%.0f/s against %.0f/s; %.3f writes each", joins.rate(), t.bursts.rate(),
				spent.calls.only(apiCall.isWrite).total()/float64(n)),
		})
		refills, err := t.timeRefill(ctx)
		if err != nil {
			return err
		}
		r.add(Row{
			Name: "drained buffer of 10, until Ready again", Unit: "s", Measured: refills.quantile(0.5).Seconds(), Target: under(1),
			Detail: fmt.Sprintf("median of %d; the slowest took %.2f s", len(refills.latencies), refills.quantile(1).Seconds()),
		})
		return nil
	})
}

// measureLarge compares a large Fleet with that of measureCluster, which it repeats unless it has just run.
func measureLarge(ctx context.Context, r *run) error {
	lifeOf := func(servers int) (l *life, err error) {
		err = r.withTrial(ctx, servers, func(t *trial) error {
			l, err = t.live(ctx, servers)
			return err
		})
		return l, err
	}
	small := r.reference
	if small == nil {
		var err error
		if small, err = lifeOf(r.Servers); err != nil {
			return err
		}
	}
	large, err := lifeOf(r.LargeServers)
	if err != nil {
		return err
	}
	compare := func(name string, limit float64, milliseconds func(*life) float64) {
		r.add(Row{
			Name: fmt.Sprintf("%s, against %d servers", name, small.servers), Unit: "times",
			Measured: milliseconds(large) / milliseconds(small), Target: atMost(limit),
			Detail: fmt.Sprintf("%s ms against %s ms", rounded(milliseconds(large)), rounded(milliseconds(small))),
		})
	}
	r.addBaselines(large)
	compare("one caller at the agent", 1.3, func(l *life) float64 { return milliseconds(l.atAgent.quantile(0.5)) })
	compare("0 to Ready, per server", 1.5, func(l *life) float64 { return milliseconds(l.rise.elapsed) / float64(l.servers) })
	compare("delete, per server", 1.5, func(l *life) float64 { return milliseconds(l.fall.elapsed) / float64(l.servers) })
	r.addPhase("0 to Ready", large, &large.rise, nil, nil)
	r.addPhase("delete", large, &large.fall, nil, nil)
	r.addIdle(large, atMost(0))
	r.addMemory(large, under(500))
	return nil
}

func (r *run) addBaselines(l *life) {
	r.add(Row{
		Name: "bare write, one caller", Unit: "ms", Measured: milliseconds(l.bare.quantile(0.5)),
		Detail: fmt.Sprint("median of ", len(l.bare.latencies)),
	})
	r.add(Row{Name: fmt.Sprintf("bare writes, %d callers", r.Callers), Unit: "per second", Measured: l.bareRate})
}

func (r *run) addSingle(name string, l *life, calls *timing, target *Target) {
	median := milliseconds(calls.quantile(0.5))
	r.add(Row{
		Name: name, Unit: "bare writes", Measured: median / milliseconds(l.bare.quantile(0.5)), Target: target,
		Detail: fmt.Sprintf("median %s ms, slowest %s ms, %d failed", rounded(median), rounded(milliseconds(calls.quantile(1))),
			calls.failed),
	})
}

func (r *run) addBurst(l *life) {
	name, n := fmt.Sprintf("%d callers through the hub", r.Callers), len(l.burst.latencies)
	r.add(Row{
		Name: name, Unit: "of bare rate", Measured: l.burst.rate() / l.beside.rate(), Target: atLeast(0.8),
		Detail: fmt.Sprintf("%d at %.0f/s, against %.0f/s in between", n, l.burst.rate(), l.beside.rate()),
	})
	r.addFailures(name+", failed", l.burst.failed, l.burst.err)
	r.addWork(name, &l.burstCost, max(n, 1), atMost(1.1))
}

func (r *run) addPhase(name string, l *life, phase *cost, time, writes *Target) {
	r.add(Row{
		Name: name + ", time per server", Unit: "bare writes", Measured: l.inBareWrites(phase), Target: time,
		Detail: fmt.Sprintf("%d servers in %.1f s", l.servers, phase.elapsed.Seconds()),
	})
	r.addWork(name, phase, l.servers, writes)
}

// addWork reports what a phase asked of the API server and of the machine, for each of n things.
func (r *run) addWork(name string, phase *cost, n int, target *Target) {
	writes, reads := phase.calls.only(apiCall.isWrite), phase.calls.only(apiCall.isRead)
	r.add(Row{Name: name + ", API writes", Unit: "each", Measured: writes.total() / float64(n), Target: target, Detail: writes.each(n)})
	if others := phase.calls.only(apiCall.isPlatformWrite); others.total() > 0 {
		r.add(Row{
			Name: name + ", scheduler's and kubelets' writes", Unit: "each", Measured: others.total() / float64(n),
			Detail: others.each(n),
		})
	}
	r.add(Row{Name: name + ", API reads", Unit: "each", Measured: reads.total() / float64(n), Detail: reads.each(n)})
	cpu, detail := phase.cpuEach(n)
	r.add(Row{Name: name + ", processor time", Unit: "ms each", Measured: cpu, Detail: detail})
}

func (r *run) addIdle(l *life, target *Target) {
	writes := l.idle.calls.only(apiCall.isWrite)
	r.add(Row{
		Name: fmt.Sprint("API writes while idle for ", r.Idle), Unit: "writes", Measured: writes.total(), Target: target,
		Detail: writes.each(1),
	})
}

func (r *run) addMemory(l *life, target *Target) {
	r.add(Row{
		Name: "agent's peak memory", Unit: "MB", Measured: l.agent.peak, Target: target,
		Detail: fmt.Sprintf("resident, with %.0f MB of the program's file", l.agent.resident-l.agent.private),
	})
}
