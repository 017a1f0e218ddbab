// Package fair bounds concurrent requests so that no one source of them can shut out the rest.
package fair

import "sync"

// Quota shares a fixed number of slots among fairness keys, such as callers or
// fleets. A key gets a slot only while it has fewer than are free. So one key
// alone can fill half, and a newcomer finds a slot until none is left.
type Quota[K comparable] struct {
	size int

	mu     sync.Mutex
	byPool map[string]int     // slots in use, without zeros
	byKey  map[poolKey[K]]int // likewise
}

type poolKey[K comparable] struct {
	pool string
	key  K
}

// NewQuota returns a quota of size slots in each pool.
func NewQuota[K comparable](size int) *Quota[K] {
	return &Quota[K]{size: size, byPool: map[string]int{}, byKey: map[poolKey[K]]int{}}
}

// Acquire takes one slot, which counts against each of the keys, unless one of them
// has its share already. It never waits. If it succeeds, call release exactly once.
func (q *Quota[K]) Acquire(keys ...K) (release func(), ok bool) { return q.AcquireIn("", keys...) }

// AcquireIn is Acquire in one of any number of independent pools. An idle pool takes no memory.
func (q *Quota[K]) AcquireIn(pool string, keys ...K) (release func(), ok bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	largestShare := 0
	for _, key := range keys {
		largestShare = max(largestShare, q.byKey[poolKey[K]{pool, key}])
	}
	if free := q.size - q.byPool[pool]; largestShare >= free {
		return nil, false
	}
	q.count(pool, keys, +1)
	return func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		q.count(pool, keys, -1)
	}, true
}

func (q *Quota[K]) count(pool string, keys []K, change int) {
	add(q.byPool, pool, change)
	for _, key := range keys {
		add(q.byKey, poolKey[K]{pool, key}, change)
	}
}

func add[K comparable](counts map[K]int, key K, change int) {
	counts[key] += change
	if counts[key] == 0 {
		delete(counts, key)
	}
}
