package uplink

import (
	"context"
	"sync"

	uplinkv1 "github.com/regatta-dev/regatta/proto/regatta/uplink/v1"
)

// allocations counts the hub's allocations that are under way. The zero value is ready.
type allocations struct {
	mu       sync.Mutex
	draining bool
	running  sync.WaitGroup
}

// begin reports false for a call that is to be left unanswered, so that the hub
// sends it to the next leader. Otherwise done must follow.
func (a *allocations) begin(call *uplinkv1.Call) (done func(), ok bool) {
	if call.GetAllocate() == nil {
		return func() {}, true
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.draining {
		return nil, false
	}
	a.running.Add(1)
	return a.running.Done, true
}

// Drain starts no more of the hub's allocations, and returns once those under way
// have ended or ctx has. A write that the end of the term cut short could land
// after the next leader had given the same attempt another server.
func (l *Link) Drain(ctx context.Context) {
	a := &l.allocations
	a.mu.Lock()
	a.draining = true
	a.mu.Unlock()
	ended := make(chan struct{})
	go func() { // the end of the term ends it
		a.running.Wait()
		close(ended)
	}()
	select {
	case <-ended:
	case <-ctx.Done():
	}
}
