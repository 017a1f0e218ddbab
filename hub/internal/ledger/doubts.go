package ledger

import (
	"context"
	"maps"
	"sync"
)

// doubts are the attempts that their calls had to leave in etcd when it failed.
// The swap that failed may have been stored all the same, so such an attempt can
// stand there as answered although its call will never give its server to anyone.
type doubts struct {
	mu       sync.Mutex
	requests map[string]string // by the attempt's token, the key of its record
}

func (d *doubts) add(token, key string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.requests == nil {
		d.requests = map[string]string{}
	}
	if len(d.requests) < maxInMemory {
		d.requests[token] = key
	}
}

func (d *doubts) all() map[string]string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return maps.Clone(d.requests)
}

func (d *doubts) remove(token string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.requests, token)
}

// resolveDoubts stops at etcd's first failure, and leaves the rest for the next sweep.
func (l *Ledger) resolveDoubts(ctx context.Context) error {
	for token, key := range l.doubts.all() {
		resolved, err := l.disown(ctx, token, key)
		if err != nil {
			return err
		}
		if resolved {
			l.doubts.remove(token)
		}
	}
	return nil
}

// disown abandons an attempt that was only ever its first call's, even if it is marked answered.
func (l *Ledger) disown(ctx context.Context, token, key string) (resolved bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, l.opts.EtcdTimeout)
	defer cancel()
	record, err := l.etcd.get(ctx, key)
	if err != nil {
		return false, err
	}
	if record.Attempt.Token != token || record.Attempt.Shared {
		return true, nil
	}
	_, resolved, err = l.etcd.swap(ctx, change{key: key, from: record, abandon: true})
	return resolved, err
}
