package bench

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

// measureRouting takes turns between echoes and allocations, so that both meet the same noise.
func (t *hubTrial) measureRouting(ctx context.Context) error {
	const rounds, echoesEach = 5, 3 // for each allocation, so that the turns are about as long
	server, err := t.startChild(ctx, "echo", "bench", "echo", t.dir)
	if err != nil {
		return err
	}
	defer server.kill()
	conn, err := dial(server.Address, filepath.Join(t.dir, echoCertificate))
	if err != nil {
		return err
	}
	defer conn.Close()
	request := func(i int) *hubv1.AllocateRequest {
		return &hubv1.AllocateRequest{Namespace: namespace, Fleet: t.fleets[i%len(t.fleets)]}
	}
	echo := func(ctx context.Context, i int) error {
		return conn.Invoke(ctx, echoMethod, request(i), &hubv1.AllocateRequest{})
	}
	allocate := func(ctx context.Context, i int) error {
		_, err := hubv1.NewAllocatorClient(t.admin).Allocate(ctx, request(i))
		return err
	}

	// In all, two for each fleet in each cluster.
	calls := max(2*t.Clusters*t.Fleets/rounds, t.Callers)
	timeCalls(ctx, calls, t.Callers, echo) // connects, and warms up
	var echoed, routed timing
	cpu, err := t.cpuDuring(func() {
		for range rounds {
			echoed.merge(timeCalls(ctx, echoesEach*calls, t.Callers, echo))
			routed.merge(timeCalls(ctx, calls, t.Callers, allocate))
		}
	})
	if err := errors.Join(err, echoed.err); err != nil {
		return err
	}
	t.add(Row{Name: "bare gRPC echo over TLS", Unit: "a second", Measured: echoed.rate(), Detail: fmt.Sprint(t.Callers, " callers")})
	t.add(Row{
		Name: "routed allocations with no id", Unit: "of that rate", Measured: routed.rate() / echoed.rate(), Target: AtLeast(0.3),
		Detail: fmt.Sprintf("%.0f a second; median %s ms, p99 %s ms; %d µs of the hub's processor time each", routed.rate(),
			rounded(milliseconds(routed.quantile(0.5))), rounded(milliseconds(routed.quantile(0.99))), (cpu / time.Duration(rounds*calls)).Microseconds()),
	})
	failures := Row{Name: "routed allocations that failed", Unit: "calls", Measured: float64(routed.failed), Target: AtMost(0)}
	if routed.err != nil {
		failures.Detail = routed.err.Error()
	}
	t.add(failures)
	return t.measureDecisions(ctx, calls)
}

// measureDecisions gives the hub's own timing of its decisions under that load: of
// those so far, and of more that have to weigh every cluster by a player's latencies.
func (t *hubTrial) measureDecisions(ctx context.Context, calls int) error {
	plain, err := t.read(ctx)
	if err != nil {
		return err
	}
	t.addDecisions("routing decision for a fleet, median", plain.decisions)
	located := timeCalls(ctx, calls, t.Callers, func(ctx context.Context, i int) error {
		player := &hubv1.Player{Latencies: map[string]*durationpb.Duration{}}
		for region := range regions {
			player.Latencies[regionName(region)] = durationpb.New(time.Duration(1+(region+i/len(t.fleets))%regions) * 10 * time.Millisecond)
		}
		_, err := hubv1.NewAllocatorClient(t.admin).Allocate(ctx, &hubv1.AllocateRequest{
			Namespace: namespace, Fleet: t.fleets[i%len(t.fleets)], Players: []*hubv1.Player{player},
		})
		return err
	})
	if len(located.latencies) == 0 {
		return fmt.Errorf("allocate with latencies: %w", located.err)
	}
	all, err := t.read(ctx)
	if err != nil {
		return err
	}
	t.addDecisions("routing decision with latencies, median", all.decisions.since(plain.decisions))
	return nil
}

func (t *hubTrial) addDecisions(name string, times histogram) {
	t.add(Row{
		Name: name, Unit: "µs", Measured: 1e6 * times.quantile(0.5), Target: Under(50),
		Detail: fmt.Sprintf("p90 %s µs, p99 %s µs", rounded(1e6*times.quantile(0.9)), rounded(1e6*times.quantile(0.99))),
	})
}
