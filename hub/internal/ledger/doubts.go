package ledger

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/regatta-dev/regatta/hub/internal/store"
)

// doubt is an attempt that a call had to leave in etcd when it failed. The swap
// that failed may have been stored all the same, so the record can name the call
// as a teller although it will never give that server to anyone.
type doubt struct {
	key, token string
	call       string // its name among the tellers, if it got as far as to have one
	began      bool   // the attempt is the call's own
}

// doubts is a bounded set. The zero value is ready.
type doubts struct {
	mu  sync.Mutex
	set map[doubt]struct{}
}

func (d *doubts) add(one doubt) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.set == nil {
		d.set = map[doubt]struct{}{}
	}
	if len(d.set) < maxInMemory {
		d.set[one] = struct{}{}
	}
}

func (d *doubts) all() []doubt {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Collect(maps.Keys(d.set))
}

func (d *doubts) remove(one doubt) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.set, one)
}

// resolveDoubts stops at etcd's first failure, and leaves the rest for the next sweep.
func (l *Ledger) resolveDoubts(ctx context.Context) error {
	for _, d := range l.doubts.all() {
		resolved, err := l.disown(ctx, d)
		if err != nil && !store.IsFull(err) { // the next may need no room
			return err
		}
		if resolved {
			l.doubts.remove(d)
		}
	}
	return nil
}

// disown takes a call off its attempt, and abandons that if no other call has a
// part in it. It writes even a record that stays the same, so that the swap which
// failed cannot be stored later.
func (l *Ledger) disown(ctx context.Context, d doubt) (resolved bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, store.Timeout)
	defer cancel()
	record, err := l.etcd.get(ctx, d.key)
	if err != nil {
		return false, err
	}
	if record.Attempt.Token != d.token {
		return true, nil
	}
	to := record.without(d.call)
	if d.began && !record.Answered && !record.Attempt.Shared {
		to = Record{}
	}
	return l.swapEvenIfFull(ctx, l.etcd, change{key: d.key, from: record, to: to, abandon: !to.Used()})
}
