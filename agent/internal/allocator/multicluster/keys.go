package multicluster

import (
	"context"
	"sync"

	"github.com/regatta-dev/regatta/internal/alloc"
)

// keyLocks lets one request at a time have a key. Duplicates that went through
// the clusters side by side could each be served by a different one.
type keyLocks struct {
	held sync.Map // by alloc.Key, a channel that is closed on release
}

func (l *keyLocks) lock(ctx context.Context, key alloc.Key) (unlock func(), err error) {
	released := make(chan struct{})
	for {
		other, taken := l.held.LoadOrStore(key, released)
		if !taken {
			return func() {
				l.held.Delete(key)
				close(released)
			}, nil
		}
		select {
		case <-other.(chan struct{}):
		case <-ctx.Done():
			return nil, alloc.ReasonOutcomeUnknown.Err()
		}
	}
}
