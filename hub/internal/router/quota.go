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
	holders := [...]holder{{pool: pool}, {pool: pool, caller: caller}, {pool: pool, target: target}}
	q.mu.Lock()
	defer q.mu.Unlock()
	if free := q.size - q.held[holders[0]]; max(q.held[holders[1]], q.held[holders[2]]) >= free {
		return nil, false
	}
	for _, h := range holders {
		q.held[h]++
	}
	return func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		for _, h := range holders {
			if q.held[h]--; q.held[h] == 0 {
				delete(q.held, h)
			}
		}
	}, true
}
