package driver

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/regatta-dev/regatta/internal/attempt"
)

// backlog is what only this replica knows, because etcd failed. It goes to etcd
// as soon as it can, so that it outlives the replica.
type backlog struct {
	retractions boundedSet[keyedRetraction]
	takeBacks   boundedSet[attempt.Attempt]
}

// keyedRetraction is a retraction with the key of its record.
type keyedRetraction struct {
	key string
	attempt.Retraction
}

// unrecordedTimeout is the longest that etcd may hold up a request with no id.
const unrecordedTimeout = 500 * time.Millisecond

// takeBackUnrecorded starts the take-back of an attempt that no stored record has, as for a
// request with no id. It is kept in memory and in etcd, so that it outlives the loss of either.
func (d *Driver) takeBackUnrecorded(ctx context.Context, a attempt.Attempt) {
	ctx, cancel := context.WithTimeout(ctx, unrecordedTimeout)
	defer cancel()
	if err := d.opts.Etcd.AddTakeBack(ctx, a); err != nil {
		d.backlog.takeBacks.add(a)
	}
	if err := d.memory.AddTakeBack(ctx, a); err != nil {
		d.opts.Log.WarnContext(ctx, "cannot keep a take-back in memory", "cluster", a.Cluster, "namespace", a.Namespace, "error", err)
	}
	d.memoryChanged.Notify()
}

// storeBacklog stops at etcd's first failure, and leaves the rest for the next time.
func (d *Driver) storeBacklog(ctx context.Context) error {
	for _, r := range d.backlog.retractions.all() {
		if err := d.retract(ctx, r); err != nil && !errors.Is(err, ErrFull) { // the next may need no room
			return fmt.Errorf("retract an answer: %w", err)
		}
	}
	for _, a := range d.backlog.takeBacks.all() {
		if err := d.opts.Etcd.AddTakeBack(ctx, a); err != nil {
			return fmt.Errorf("store a take-back: %w", err)
		}
		d.backlog.takeBacks.remove(a)
	}
	return nil
}

func (d *Driver) retract(ctx context.Context, r keyedRetraction) error {
	record, err := d.opts.Etcd.Get(ctx, r.key)
	if err != nil {
		return err
	}
	continuity, err := d.opts.Etcd.ExtendContinuity(ctx, time.Now())
	if err != nil {
		return err
	}
	if swap, needed := r.Apply(record.Record, attempt.Env{Now: time.Now(), Continuity: continuity}); needed {
		if swapped, err := d.swapEvenIfFull(ctx, d.opts.Etcd, r.key, record, swap); !swapped {
			return err
		}
	}
	d.backlog.retractions.remove(r)
	return nil
}

// boundedSet drops what is added beyond maxInMemory. The zero value is ready.
type boundedSet[T comparable] struct {
	mu      sync.Mutex
	members map[T]struct{}
}

func (s *boundedSet[T]) add(member T) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.members == nil {
		s.members = map[T]struct{}{}
	}
	if len(s.members) < maxInMemory {
		s.members[member] = struct{}{}
	}
}

func (s *boundedSet[T]) all() []T {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.members))
}

func (s *boundedSet[T]) remove(member T) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.members, member)
}
