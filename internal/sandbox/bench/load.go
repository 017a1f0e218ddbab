package bench

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"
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

// await returns when check passes, or with its last complaint once patience has run out.
func await(ctx context.Context, patience time.Duration, check func() error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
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

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
