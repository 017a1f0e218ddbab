package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

// burst is a number of calls, with the processor time that they took in their server and in this process.
type burst struct {
	timing

	server, own time.Duration
}

func (b *burst) run(server *child, work func() timing) error {
	var own time.Duration
	var ownErr error
	used, err := cpuDuring(server.process.PID(), func() {
		own, ownErr = cpuDuring(os.Getpid(), func() { b.merge(work()) })
	})
	b.server, b.own = b.server+used, b.own+own
	return errors.Join(err, ownErr)
}

// each returns a call's share of a time, in µs.
func (b *burst) each(total time.Duration) float64 {
	return float64(total.Microseconds()) / float64(len(b.latencies)+b.failed)
}

// calls is one for each fleet in each cluster.
func (t *hubTrial) calls() int { return max(len(t.fleets)*t.Clusters, 5*t.Callers) }

func (t *hubTrial) request(i int) *hubv1.AllocateRequest {
	return &hubv1.AllocateRequest{Namespace: namespace, Fleet: t.fleets[i%len(t.fleets)]}
}

// measureEcho runs while there is no hub, whose clusters would slow it and so flatter the hub.
func (t *hubTrial) measureEcho(ctx context.Context) error {
	t.progress("echo")
	server, err := t.startChild(ctx, "echo", "bench", "echo", t.dir)
	if err != nil {
		return err
	}
	defer server.kill()
	caFile := filepath.Join(t.dir, echoCertificate)
	conn, err := dial(server.Address, caFile)
	if err != nil {
		return err
	}
	defer conn.Close()
	measure := func(b *burst, method string, calls int) error {
		echo := func(ctx context.Context, i int) error {
			return conn.Invoke(ctx, method, t.request(i), &hubv1.AllocateRequest{})
		}
		timeCalls(ctx, t.calls()/10, t.Callers, echo) // connects, and warms up
		err := b.run(server, func() timing { return timeCalls(ctx, calls, t.Callers, echo) })
		return errors.Join(err, b.err)
	}
	if err := measure(&t.echoed, echoMethod, 2*t.calls()); err != nil {
		return err
	}
	var streams reflectors
	defer streams.close()
	for range t.Clusters {
		if err := streams.add(ctx, server.Address, caFile); err != nil {
			return err
		}
	}
	return measure(&t.relayed, relayMethod, t.calls())
}

func (t *hubTrial) measureRouting(ctx context.Context) error {
	err := t.routed.run(t.hub, func() timing {
		return timeCalls(ctx, 2*t.calls(), t.Callers, func(ctx context.Context, i int) error {
			_, err := hubv1.NewAllocatorClient(t.admin).Allocate(ctx, t.request(i))
			return err
		})
	})
	if err != nil {
		return err
	}
	return t.measureDecisions(ctx, t.calls()/5)
}

func (t *hubTrial) reportRates() {
	echoed, relayed, routed := &t.echoed, &t.relayed, &t.routed
	t.add(Row{
		Name: "bare gRPC echo over TLS", Unit: "a second", Measured: echoed.rate(),
		Detail: fmt.Sprintf("%d callers; processor time each: server %.0f µs, callers %.0f µs", t.Callers,
			echoed.each(echoed.server), echoed.each(echoed.own)),
	})
	t.add(Row{
		Name: "that echo by way of a stream, with no hub", Unit: "of that rate", Measured: relayed.rate() / echoed.rate(),
		Detail: fmt.Sprintf("%.0f a second over %d streams; processor time each: server %.0f µs, callers and far ends %.0f µs",
			relayed.rate(), t.Clusters, relayed.each(relayed.server), relayed.each(relayed.own)),
	})
	t.add(Row{
		Name: "routed allocations with no id", Unit: "of that rate", Measured: routed.rate() / echoed.rate(), Target: atLeast(0.3),
		Detail: fmt.Sprintf("%.0f a second; median %s ms, p99 %s ms; processor time each: hub %.0f µs, callers and agents %.0f µs", routed.rate(),
			rounded(milliseconds(routed.quantile(0.5))), rounded(milliseconds(routed.quantile(0.99))), routed.each(routed.server), routed.each(routed.own)),
	})
	t.addFailures("routed allocations that failed", routed.failed+t.located.failed, cmp.Or(routed.err, t.located.err))
}

// measureDecisions gives the hub's own timing of its decisions under that load: of
// those so far, and of more that have to weigh every cluster by a player's latencies.
func (t *hubTrial) measureDecisions(ctx context.Context, calls int) error {
	plain, err := t.read(ctx)
	if err != nil {
		return err
	}
	t.addDecisions("routing decision for a fleet, median", plain.decisions)
	t.located = timeCalls(ctx, calls, t.Callers, func(ctx context.Context, i int) error {
		player := &hubv1.Player{Latencies: map[string]*durationpb.Duration{}}
		for region := range regions {
			player.Latencies[regionName(region)] = durationpb.New(time.Duration(1+(region+i/len(t.fleets))%regions) * 10 * time.Millisecond)
		}
		request := t.request(i)
		request.Players = []*hubv1.Player{player}
		_, err := hubv1.NewAllocatorClient(t.admin).Allocate(ctx, request)
		return err
	})
	all, err := t.read(ctx)
	if err != nil {
		return err
	}
	t.addDecisions("routing decision with latencies, median", all.decisions.since(plain.decisions))
	return nil
}

func (t *hubTrial) addDecisions(name string, times histogram) {
	t.add(Row{
		Name: name, Unit: "µs", Measured: 1e6 * times.quantile(0.5), Target: under(50),
		Detail: fmt.Sprintf("p90 %s µs, p99 %s µs", rounded(1e6*times.quantile(0.9)), rounded(1e6*times.quantile(0.99))),
	})
}
