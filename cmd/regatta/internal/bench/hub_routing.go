package bench

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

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
	return t.reportDecisions(ctx)
}

// reportDecisions gives the hub's own timing of the decisions that it made under that load.
func (t *hubTrial) reportDecisions(ctx context.Context) error {
	page, err := t.read(ctx)
	if err != nil {
		return err
	}
	t.add(Row{
		Name: "routing decision in that hub, median", Unit: "µs", Measured: 1e6 * page.decisions.quantile(0.5), Target: Under(50),
		Detail: fmt.Sprintf("p90 %s µs, p99 %s µs", rounded(1e6*page.decisions.quantile(0.9)), rounded(1e6*page.decisions.quantile(0.99))),
	})
	return nil
}
