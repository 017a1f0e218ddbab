package bench

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/regatta-dev/regatta/internal/wait"
)

// timing is what a number of calls took.
type timing struct {
	// latencies are those of the calls that succeeded.
	latencies []time.Duration
	elapsed   time.Duration
	failed    int
	// err is that of the first call to fail.
	err error
}

// timeCalls makes the calls 0 to n-1, as many at once as there are callers.
func timeCalls(ctx context.Context, n, callers int, call func(ctx context.Context, i int) error) timing {
	var (
		mu    sync.Mutex
		t     timing
		next  atomic.Int64
		group sync.WaitGroup
	)
	began := time.Now()
	for range callers {
		group.Go(func() {
			for i := int(next.Add(1) - 1); i < n; i = int(next.Add(1) - 1) {
				sent := time.Now()
				err := call(ctx, i)
				took := time.Since(sent)
				mu.Lock()
				t.note(took, err)
				mu.Unlock()
			}
		})
	}
	group.Wait()
	t.elapsed = time.Since(began)
	return t
}

func (t *timing) note(took time.Duration, err error) {
	if err == nil {
		t.latencies = append(t.latencies, took)
	} else if t.failed++; t.err == nil {
		t.err = err
	}
}

// merge adds a further round of the same calls.
func (t *timing) merge(round timing) {
	t.latencies = append(t.latencies, round.latencies...)
	t.elapsed += round.elapsed
	t.failed += round.failed
	if t.err == nil {
		t.err = round.err
	}
}

// rate is how many calls succeeded each second.
func (t *timing) rate() float64 { return float64(len(t.latencies)) / t.elapsed.Seconds() }

// quantile is 0 if no call succeeded.
func (t *timing) quantile(q float64) time.Duration {
	if len(t.latencies) == 0 {
		return 0
	}
	slices.Sort(t.latencies)
	return t.latencies[min(int(q*float64(len(t.latencies))), len(t.latencies)-1)]
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

// await returns when check passes, or with its last complaint after the timeout.
func await(ctx context.Context, timeout time.Duration, check func() error) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for {
		complaint := check()
		if complaint == nil {
			return nil
		}
		if sleep(ctx, 50*time.Millisecond) != nil {
			return fmt.Errorf("gave up waiting: %w", complaint)
		}
	}
}

// sleep is wait.Sleep as a step that can fail.
func sleep(ctx context.Context, d time.Duration) error {
	wait.Sleep(ctx, d)
	return ctx.Err()
}
