package cli

import (
	"context"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// The agent's heap grows with the cluster, while the API server, not the agent's
	// processor time, bounds its speed. So a large heap gets less room than Go's default.
	leastGCPercent, mostGCPercent = 40, 100
	// garbageRoom keeps a small heap from being collected many times a second.
	garbageRoom = 10 << 20
)

// gcPercent returns the GOGC for so many bytes of live heap and stacks.
func gcPercent(live uint64) int {
	return int(min(max(100*garbageRoom/max(live, 1), leastGCPercent), mostGCPercent))
}

// paceCollector fits the garbage collector to the size of the heap, until ctx ends.
func paceCollector(ctx context.Context) {
	tick := time.NewTicker(time.Second)
	defer tick.Stop()
	sizes := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}}
	for current := 0; ctx.Err() == nil; {
		metrics.Read(sizes)
		if want := gcPercent(sizes[0].Value.Uint64() + sizes[1].Value.Uint64()); want != current {
			debug.SetGCPercent(want)
			current = want
		}
		select {
		case <-ctx.Done():
		case <-tick.C:
		}
	}
}
