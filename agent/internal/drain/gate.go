// Package drain lets work that is under way finish before a leader's term ends.
package drain

import (
	"context"
	"sync"
)

// Gate admits work until it is drained. The zero value is open.
type Gate struct {
	mu     sync.Mutex // orders each inside.Add before the Wait
	closed bool
	inside sync.WaitGroup
}

// Enter reports whether work may begin. If so, Leave must follow.
func (g *Gate) Enter() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.closed {
		g.inside.Add(1)
	}
	return !g.closed
}

// Leave says that work which entered needs no more waiting for.
func (g *Gate) Leave() { g.inside.Done() }

// Drain closes the gate, and returns once all that entered has left or ctx has ended.
func (g *Gate) Drain(ctx context.Context) {
	g.mu.Lock()
	g.closed = true
	g.mu.Unlock()
	empty := make(chan struct{})
	go func() { // the end of the term ends it
		g.inside.Wait()
		close(empty)
	}()
	select {
	case <-empty:
	case <-ctx.Done():
	}
}
