package store

import (
	"context"
	"encoding/json"
	"maps"
	"sync/atomic"

	"github.com/regatta-dev/regatta/internal/wait"
)

// Cache is what one prefix of etcd holds, as a value of type S that is replaced
// and never modified. It is read without locks, and keeps answering while etcd is away.
type Cache[S any] struct {
	store   *Store
	prefix  string
	next    func(before S, batch Batch) S
	applied func(now S, batch Batch) // may be nil

	value    atomic.Pointer[S]
	position atomic.Pointer[position]
	changed  wait.Broadcast
}

// position is how far a cache has followed which data.
type position struct {
	origin   string
	revision int64
}

// LoadCache reads a prefix once; Run keeps it current. next returns the value after a
// batch. It is first given the zero value.
func LoadCache[S any](ctx context.Context, s *Store, prefix string, next func(before S, batch Batch) S) (*Cache[S], error) {
	c := &Cache[S]{store: s, prefix: prefix, next: next}
	return c, c.load(ctx)
}

func (c *Cache[S]) load(ctx context.Context) error {
	all, err := c.store.List(ctx, c.prefix)
	if err == nil {
		c.value.Store(new(S))
		c.apply(all)
	}
	return err
}

// Run follows etcd until ctx ends.
func (c *Cache[S]) Run(ctx context.Context) { c.store.Mirror(ctx, c.prefix, c.apply) }

// Latest returns the value, which must not be modified.
func (c *Cache[S]) Latest() S { return *c.value.Load() }

// Changed returns a channel that is closed at the next change. Call it before Latest.
func (c *Cache[S]) Changed() <-chan struct{} { return c.changed.Changed() }

// Await returns once the cache shows a write that was made at revision.
func (c *Cache[S]) Await(ctx context.Context, revision int64) error {
	for {
		changed := c.Changed()
		if at := c.position.Load(); at.origin == c.store.Origin() && at.revision >= revision {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// apply calls applied when readers see the new value already, and before Await returns.
func (c *Cache[S]) apply(batch Batch) {
	now := c.next(c.Latest(), batch)
	c.value.Store(&now)
	if c.applied != nil {
		c.applied(now, batch)
	}
	c.position.Store(&position{origin: batch.Origin, revision: batch.Revision})
	c.changed.Notify()
}

// Table is a cache of JSON values, by their keys without the prefix.
type Table[T any] = Cache[map[string]T]

// LoadTable is LoadCache for a Table. If changed is not nil, it is told of each value that is read or written.
func LoadTable[T any](ctx context.Context, s *Store, prefix string, changed func(key string, value T)) (*Table[T], error) {
	t := &Table[T]{store: s, prefix: prefix, next: func(before map[string]T, batch Batch) map[string]T {
		rows := map[string]T{}
		if !batch.Reset {
			maps.Copy(rows, before)
		}
		for _, entry := range batch.Entries {
			delete(rows, entry.Key)
			if entry.Deleted {
				continue
			}
			var value T
			if err := json.Unmarshal(entry.Value, &value); err != nil {
				s.log.Error("skipping an unreadable value in etcd", "key", root+prefix+entry.Key, "error", err)
				continue
			}
			rows[entry.Key] = value
		}
		return rows
	}}
	if changed != nil {
		t.applied = func(rows map[string]T, batch Batch) {
			for _, entry := range batch.Entries {
				if value, ok := rows[entry.Key]; ok {
					changed(entry.Key, value)
				}
			}
		}
	}
	return t, t.load(ctx)
}

// Encode returns the stored form of a record, which must be plain data.
func Encode[T any](record T) string {
	encoded, err := json.Marshal(record)
	if err != nil {
		panic("store: a record cannot be JSON: " + err.Error())
	}
	return string(encoded)
}
