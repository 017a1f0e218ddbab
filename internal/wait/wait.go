// Package wait has the ways in which goroutines wait for time and for each other.
package wait

import (
	"context"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"
)

// Sleep waits for d, or until ctx ends. It reports whether ctx is still live.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// Backoff returns pauses whose limit doubles from first to longest. Each is drawn from
// the upper half of its limit, so that clients which failed together do not retry together.
func Backoff(first, longest time.Duration) *backoff.ExponentialBackOff {
	// Three quarters, give or take a third of that, spans the upper half.
	return &backoff.ExponentialBackOff{
		InitialInterval:     first * 3 / 4,
		MaxInterval:         longest * 3 / 4,
		RandomizationFactor: 1.0 / 3,
		Multiplier:          2,
	}
}

// Signal wakes the one goroutine that receives from it. A notification is kept
// until it is received, and any that follow meanwhile merge with it.
type Signal chan struct{}

// NewSignal returns a signal with no notification pending.
func NewSignal() Signal { return make(Signal, 1) }

// Notify never blocks.
func (s Signal) Notify() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Broadcast wakes any number of goroutines when some state changes. The zero
// value is ready to use. Its methods may be called under any lock.
type Broadcast struct {
	mu   sync.Mutex
	next chan struct{} // nil while nobody waits
}

// Changed returns a channel that the next Notify closes. To miss no change, call
// it before reading the state, or under the lock that guards the state.
func (b *Broadcast) Changed() <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.next == nil {
		b.next = make(chan struct{})
	}
	return b.next
}

// Notify never blocks.
func (b *Broadcast) Notify() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.next != nil {
		close(b.next)
		b.next = nil
	}
}

// InFlight counts work that is under way, so that a shutdown can refuse new work
// and wait for the rest. The zero value admits work.
type InFlight struct {
	mu       sync.Mutex
	count    int
	draining bool
	idle     Broadcast
}

// Enter reports whether work may begin. If so, Leave must follow.
func (f *InFlight) Enter() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.draining {
		return false
	}
	f.count++
	return true
}

// Leave ends work that Enter admitted.
func (f *InFlight) Leave() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.count--
	if f.count == 0 {
		f.idle.Notify()
	}
}

// Drain refuses new work for good, and returns once the rest has left or ctx has ended.
func (f *InFlight) Drain(ctx context.Context) {
	f.mu.Lock()
	f.draining = true
	busy := f.count > 0
	idle := f.idle.Changed()
	f.mu.Unlock()
	if !busy {
		return
	}
	select {
	case <-idle:
	case <-ctx.Done():
	}
}
