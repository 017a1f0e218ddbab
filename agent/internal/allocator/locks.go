package allocator

import (
	"context"
	"sync"
	"time"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	"github.com/regatta-dev/regatta/internal/alloc"
)

// A keyLock gives one request at a time the use of a key. Allocator.mu guards it.
type keyLock struct {
	// holders counts the request and, until the outcome of its write is known, its job.
	holders  int
	cancel   context.CancelFunc // ends the request early; may be nil
	released chan struct{}
}

// lockKey waits until the key is free, locks it, and returns its hash. A request
// with no key gets a new one, so that its server too can be taken back.
func (a *Allocator) lockKey(ctx context.Context, k alloc.Key, cancel context.CancelFunc) (key string, err error) {
	if !k.Anonymous() {
		key = k.Hash()
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if key == "" {
		key = a.newToken()
	}
	for a.serving() {
		other := a.keyLocks[key]
		if other == nil {
			a.keyLocks[key] = &keyLock{holders: 1, cancel: cancel, released: make(chan struct{})}
			return key, nil
		}
		if err := ctx.Err(); err != nil {
			return "", unknownOutcome(err)
		}
		a.mu.Unlock()
		select {
		case <-other.released:
		case <-ctx.Done():
		}
		a.mu.Lock()
	}
	return "", errNotLeader
}

func (a *Allocator) unlockKey(key string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.dropHolder(key)
}

// dropHolder frees the key with its last holder. If that leaves a server which
// no reply has named, the wait for a repeat begins. It needs the lock.
func (a *Allocator) dropHolder(key string) {
	lock := a.keyLocks[key]
	lock.holders--
	if lock.holders > 0 {
		return
	}
	close(lock.released)
	delete(a.keyLocks, key)
	if rec := a.records[key]; rec != nil && rec.state == recordUnreplied {
		rec.awaitRepeat(time.Now().Add(a.opts.RetryGrace))
		a.review(rec.server)
	}
}

// cancelHolder ends the request that has the key locked, if one has.
func (a *Allocator) cancelHolder(key string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if lock := a.keyLocks[key]; lock != nil && lock.cancel != nil {
		lock.cancel()
	}
}

// A fairnessKey is one fleet, or a namespace's requests that name none.
type fairnessKey struct{ namespace, fleet string }

func fairnessKeyOf(r *alloc.Request) fairnessKey {
	for _, selector := range r.Spec.Selectors {
		if fleet, ok := selector.MatchLabels[agonesv1.LabelFleet]; ok {
			return fairnessKey{r.Namespace, fleet}
		}
	}
	return fairnessKey{namespace: r.Namespace}
}

// A semaphore serves the waiting fairness keys in rotation, so that one fleet's
// backlog delays another's write by one write, not by its length.
type semaphore struct {
	mu       sync.Mutex
	free     int
	waiting  map[fairnessKey][]chan struct{}
	rotation []fairnessKey // the keys of waiting, next first
}

func newSemaphore(size int) *semaphore {
	return &semaphore{free: size, waiting: map[fairnessKey][]chan struct{}{}}
}

// acquire needs no context: every holder releases within callTimeout.
func (s *semaphore) acquire(key fairnessKey) {
	s.mu.Lock()
	if s.free > 0 {
		s.free--
		s.mu.Unlock()
		return
	}
	if len(s.waiting[key]) == 0 {
		s.rotation = append(s.rotation, key)
	}
	granted := make(chan struct{})
	s.waiting[key] = append(s.waiting[key], granted)
	s.mu.Unlock()
	<-granted
}

func (s *semaphore) release() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.rotation) == 0 {
		s.free++
		return
	}
	key := s.rotation[0]
	s.rotation = s.rotation[1:]
	close(s.waiting[key][0])
	s.waiting[key] = s.waiting[key][1:]
	if len(s.waiting[key]) > 0 {
		s.rotation = append(s.rotation, key)
	} else {
		delete(s.waiting, key)
	}
}
