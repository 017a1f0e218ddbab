package store

import (
	"context"
	"encoding/json"
	"maps"
	"sync"
)

// Table is an in-memory copy of the JSON values under one prefix. It keeps
// answering while etcd is away.
type Table[T any] struct {
	store   *Store
	prefix  string
	changed func(key string, value T)

	mu       sync.RWMutex
	rows     map[string]T
	origin   string
	revision int64
	advanced chan struct{} // closed, and replaced, when revision moves
}

// LoadTable reads the table once; Run keeps it current. If changed is not nil,
// it is told of each value that is read or written.
func LoadTable[T any](ctx context.Context, s *Store, prefix string, changed func(key string, value T)) (*Table[T], error) {
	t := &Table[T]{store: s, prefix: prefix, changed: changed, advanced: make(chan struct{})}
	all, err := s.List(ctx, prefix)
	if err != nil {
		return nil, err
	}
	t.apply(all)
	return t, nil
}

// Run follows etcd until ctx ends.
func (t *Table[T]) Run(ctx context.Context) { t.store.Mirror(ctx, t.prefix, t.apply) }

// Get returns the value under key.
func (t *Table[T]) Get(key string) (T, bool) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	value, ok := t.rows[key]
	return value, ok
}

// Find returns any one row that matches.
func (t *Table[T]) Find(matches func(T) bool) (key string, value T, found bool) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	for key, value := range t.rows {
		if matches(value) {
			return key, value, true
		}
	}
	return key, value, false
}

// All returns every value, by key.
func (t *Table[T]) All() map[string]T {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return maps.Clone(t.rows)
}

// Await returns once the table shows the write that it was given the revision of.
func (t *Table[T]) Await(ctx context.Context, revision int64) error {
	for {
		t.mu.RLock()
		reached, advanced := t.origin == t.store.Origin() && t.revision >= revision, t.advanced
		t.mu.RUnlock()
		if reached {
			return nil
		}
		select {
		case <-advanced:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (t *Table[T]) apply(batch Batch) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if batch.Reset {
		t.rows = map[string]T{}
	}
	for _, entry := range batch.Entries {
		delete(t.rows, entry.Key)
		if entry.Deleted {
			continue
		}
		var value T
		if err := json.Unmarshal(entry.Value, &value); err != nil {
			t.store.log.Error("skipping an unreadable value in etcd", "key", root+t.prefix+entry.Key, "error", err)
			continue
		}
		t.rows[entry.Key] = value
		if t.changed != nil {
			t.changed(entry.Key, value)
		}
	}
	t.origin, t.revision = batch.Origin, batch.Revision
	close(t.advanced)
	t.advanced = make(chan struct{})
}

// Encode returns the stored form of a record, which must be plain data.
func Encode[T any](record T) string {
	encoded, err := json.Marshal(record)
	if err != nil {
		panic("store: a record cannot be JSON: " + err.Error())
	}
	return string(encoded)
}
