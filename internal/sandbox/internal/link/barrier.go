package link

import (
	"context"
	"sync"
)

// Barrier blocks its callers while it is shut. The zero value is open.
type Barrier struct {
	mu     sync.Mutex
	opened chan struct{} // nil while open; closed on opening
}

// Set shuts or opens the barrier.
func (b *Barrier) Set(shut bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case shut && b.opened == nil:
		b.opened = make(chan struct{})
	case !shut && b.opened != nil:
		close(b.opened)
		b.opened = nil
	}
}

// Shut reports whether callers are blocked.
func (b *Barrier) Shut() bool { return b.waiting() != nil }

// Pass waits until the barrier is open, or ctx has ended.
func (b *Barrier) Pass(ctx context.Context) error {
	if opened := b.waiting(); opened != nil {
		select {
		case <-opened:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

func (b *Barrier) waiting() <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.opened
}
