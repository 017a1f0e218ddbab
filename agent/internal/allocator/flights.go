package allocator

import "context"

// A flight is the one request, or unsettled write, that a key may have at a time.
type flight struct {
	cancel context.CancelFunc // nil if it cannot be hurried
	over   chan struct{}
}

// lockKey waits until the key has no flight, and starts one.
func (a *Allocator) lockKey(ctx context.Context, key string, cancel context.CancelFunc) error {
	for {
		other, err := a.tryKey(key, cancel)
		if other == nil {
			return err
		}
		select {
		case <-other.over:
		case <-ctx.Done():
			return unknownOutcome(ctx.Err())
		}
	}
}

func (a *Allocator) tryKey(key string, cancel context.CancelFunc) (other *flight, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.serving() {
		return nil, errNotLeader
	}
	if other = a.flights[key]; other == nil {
		a.flights[key] = &flight{cancel: cancel, over: make(chan struct{})}
	}
	return other, nil
}

// unlockKey needs the lock.
func (a *Allocator) unlockKey(key string) {
	close(a.flights[key].over)
	delete(a.flights, key)
}

// hurry cancels the request that has the key, if one has.
func (a *Allocator) hurry(key string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if f := a.flights[key]; f != nil && f.cancel != nil {
		f.cancel()
	}
}
