package link

import (
	"context"
	"sync"
)

// Gate holds its callers while it is shut. The zero value is open.
type Gate struct {
	mu     sync.Mutex
	opened chan struct{} // nil while open; closed on opening
}

// Set shuts or opens the gate.
func (g *Gate) Set(shut bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	switch {
	case shut && g.opened == nil:
		g.opened = make(chan struct{})
	case !shut && g.opened != nil:
		close(g.opened)
		g.opened = nil
	}
}

// Shut reports whether callers are held.
func (g *Gate) Shut() bool { return g.waiting() != nil }

// Pass waits until the gate is open, or ctx has ended.
func (g *Gate) Pass(ctx context.Context) error {
	if opened := g.waiting(); opened != nil {
		select {
		case <-opened:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

func (g *Gate) waiting() <-chan struct{} {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.opened
}
