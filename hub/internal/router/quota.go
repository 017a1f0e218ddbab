package router

import "sync"

// quota bounds the requests in each of several pools, and shares each pool
// fairly: a caller or a fleet gets a place only while it holds fewer than are
// free. So one alone can fill half, and there is room for a newcomer until the
// pool is truly full.
type quota struct {
	size int

	mu   sync.Mutex
	held map[holder]int // without zeros
}

// holder is a caller or a target in a pool, or with neither, the pool itself.
type holder struct{ pool, caller, target string }

func newQuota(size int) *quota { return &quota{size: size, held: map[holder]int{}} }

// take returns the function that gives the place back, or false.
func (q *quota) take(pool, caller, target string) (release func(), ok bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	free := q.size - q.held[holder{pool: pool}]
	if max(q.held[holder{pool: pool, caller: caller}], q.held[holder{pool: pool, target: target}]) >= free {
		return nil, false
	}
	q.count(pool, caller, target, 1)
	return func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		q.count(pool, caller, target, -1)
	}, true
}

func (q *quota) count(pool, caller, target string, change int) {
	for _, h := range [...]holder{{pool: pool}, {pool: pool, caller: caller}, {pool: pool, target: target}} {
		if held := q.held[h] + change; held == 0 {
			delete(q.held, h)
		} else {
			q.held[h] = held
		}
	}
}
