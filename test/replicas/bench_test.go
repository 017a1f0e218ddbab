package replicas_test

import (
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"
)

// BenchmarkLoss reports what a loss costs callers who retry: the longest that any
// request took from its first try to its server, and how many tries failed.
// Requests come 10 a second, spread over the hub's replicas, and a first try lasts a second.
func BenchmarkLoss(b *testing.B) {
	const requests, interval = 50, 100 * time.Millisecond
	nothing := loss{"nothing", func(testing.TB) (func(), func()) { return func() {}, func() {} }}
	for _, loss := range append(losses(), nothing) {
		b.Run(loss.name, func(b *testing.B) {
			var worst time.Duration
			var retries int
			for b.Loop() {
				strike, mend := loss.prepare(b)
				m := newMatchmaker(b, readyFleet(b, requests), time.Second)
				m.stays = true
				given, took := make([]string, requests), make([]time.Duration, requests)
				var callers sync.WaitGroup
				for n := range requests {
					callers.Go(func() {
						time.Sleep(time.Duration(n) * interval)
						began := time.Now()
						var err error
						if given[n], err = m.allocate(b.Context(), n, fmt.Sprint("match-", n)); err != nil {
							b.Errorf("request %d: %v", n, err)
						}
						took[n] = time.Since(began)
					})
				}
				time.Sleep(requests / 5 * interval)
				strike()
				callers.Wait()
				mend()
				m.awaitOnly(b, given...)
				b.Logf("the longest took %s; failed tries: %v", slices.Max(took).Round(time.Millisecond), m.failures)
				worst = max(worst, slices.Max(took))
				for _, count := range m.failures {
					retries += count
				}
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(worst.Milliseconds()), "worst-ms")
			b.ReportMetric(float64(retries)/float64(b.N), "retries/op")
		})
	}
}
