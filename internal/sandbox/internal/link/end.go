package link

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"
)

// Delay is how slow a party's links are. The zero value is no delay.
type Delay struct {
	EachWay time.Duration
	// LateOneIn makes one segment in so many late, at random. With 0 none is.
	LateOneIn int
	// LateNextIn and LateNextOut make the next segment to or from the party
	// late. Each is cleared when that has happened.
	LateNextIn, LateNextOut bool
	// LateBy is how much longer a late segment takes. Those behind it wait for it.
	LateBy time.Duration
}

// End is where one party meets all its links. The zero value is open and has no delay.
type End struct {
	Barrier

	delayMu sync.Mutex
	delay   Delay
}

// SetDelay applies to what is sent from now on, also over open connections.
func (e *End) SetDelay(delay Delay) {
	e.delayMu.Lock()
	defer e.delayMu.Unlock()
	e.delay = delay
}

// Delay returns what is in force.
func (e *End) Delay() Delay {
	e.delayMu.Lock()
	defer e.delayMu.Unlock()
	return e.delay
}

func (e *End) send() time.Duration    { return e.cross(&e.delay.LateNextOut) }
func (e *End) receive() time.Duration { return e.cross(&e.delay.LateNextIn) }

// cross returns how long one segment takes to pass this end.
func (e *End) cross(lateNext *bool) time.Duration {
	e.delayMu.Lock()
	defer e.delayMu.Unlock()
	if *lateNext || e.delay.LateOneIn > 0 && rand.N(e.delay.LateOneIn) == 0 {
		*lateNext = false
		return e.delay.EachWay + e.delay.LateBy
	}
	return e.delay.EachWay
}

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
