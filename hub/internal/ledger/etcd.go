package ledger

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"golang.org/x/sync/singleflight"

	"github.com/regatta-dev/regatta/hub/internal/store"
)

const (
	requestPrefix = "requests/"
	attemptPrefix = "attempts/"
)

// etcdBook keeps each record under a lease, and each unsettled attempt under a
// key of its own, so that finding those never means reading the records.
type etcdBook struct {
	store     *store.Store
	retention time.Duration

	granting singleflight.Group
	mu       sync.Mutex
	leases   map[time.Time]clientv3.LeaseID // by expiry
}

func newEtcdBook(s *store.Store, retention time.Duration) *etcdBook {
	return &etcdBook{store: s, retention: retention, leases: map[time.Time]clientv3.LeaseID{}}
}

func (b *etcdBook) get(ctx context.Context, key string) (versioned, error) {
	reply, err := b.store.Client.Get(ctx, requestPrefix+key)
	if err != nil {
		return versioned{}, fmt.Errorf("read a request id: %w", err)
	}
	return decodeRecord(reply.Kvs), nil
}

func (b *etcdBook) swap(ctx context.Context, c change) (versioned, bool, error) {
	reply, err := b.commit(ctx, c)
	if errors.Is(err, rpctypes.ErrLeaseNotFound) { // etcd was emptied or restored
		b.mu.Lock()
		clear(b.leases)
		b.mu.Unlock()
		reply, err = b.commit(ctx, c)
	}
	switch {
	case err != nil:
		return versioned{}, false, fmt.Errorf("store a request id: %w", err)
	case !reply.Succeeded:
		return decodeRecord(reply.Responses[0].GetResponseRange().Kvs), false, nil
	case !c.to.Used():
		return versioned{}, true, nil
	default:
		return versioned{c.to, reply.Header.Revision}, true, nil
	}
}

func (b *etcdBook) commit(ctx context.Context, c change) (*clientv3.TxnResponse, error) {
	key := requestPrefix + c.key
	ops := []clientv3.Op{clientv3.OpDelete(key)}
	if c.to.Used() {
		lease, err := b.lease(ctx, c.to.Attempt.Deadline.Add(b.retention))
		if err != nil {
			return nil, err
		}
		ops[0] = clientv3.OpPut(key, store.Encode(c.to), clientv3.WithLease(lease))
	}
	opened, settled := c.effects()
	for _, attempt := range opened {
		ops = append(ops, clientv3.OpPut(attemptPrefix+attempt.Attempt.Token, store.Encode(attempt)))
	}
	if settled != "" {
		ops = append(ops, clientv3.OpDelete(attemptPrefix+settled))
	}
	return b.store.Client.Txn(ctx).If(store.Unchanged(key, c.from.revision)).Then(ops...).Else(clientv3.OpGet(key)).Commit()
}

// effects returns what a change adds to the unsettled attempts, and the token
// of the one that it settles, if any.
func (c change) effects() (opened []unsettled, settled string) {
	stillOpen := c.to.Used() && !c.to.Answered
	if stillOpen {
		opened = append(opened, unsettled{Attempt: c.to.Attempt, Request: c.key})
	}
	if c.abandon {
		return append(opened, unsettled{Attempt: c.from.Attempt}), ""
	}
	if stillOpen && c.to.Attempt.Token == c.from.Attempt.Token {
		return opened, ""
	}
	return opened, c.from.Attempt.Token
}

// lease returns one that lasts until at least the given time. Records that
// expire close together share one, so an id costs no grant of its own.
func (b *etcdBook) lease(ctx context.Context, until time.Time) (clientv3.LeaseID, error) {
	step := max(b.retention/20, time.Second)
	expiry := until.Truncate(step).Add(step).UTC()
	b.mu.Lock()
	id, ok := b.leases[expiry]
	b.mu.Unlock()
	if ok {
		return id, nil
	}
	granted, err, _ := b.granting.Do(expiry.String(), func() (any, error) {
		lease, err := b.store.Client.Grant(ctx, int64(time.Until(expiry).Seconds())+1)
		if err != nil {
			return clientv3.NoLease, err
		}
		b.mu.Lock()
		defer b.mu.Unlock()
		maps.DeleteFunc(b.leases, func(expiry time.Time, _ clientv3.LeaseID) bool { return time.Until(expiry) < 0 })
		b.leases[expiry] = lease.ID
		return lease.ID, nil
	})
	return granted.(clientv3.LeaseID), err
}

func (b *etcdBook) unsettled(ctx context.Context) ([]unsettled, error) {
	all, err := b.store.List(ctx, attemptPrefix)
	attempts := make([]unsettled, 0, len(all.Entries))
	for _, entry := range all.Entries {
		var attempt unsettled
		if json.Unmarshal(entry.Value, &attempt) == nil {
			attempts = append(attempts, attempt)
		}
	}
	return attempts, err
}

func (b *etcdBook) settle(ctx context.Context, token string) error {
	_, err := b.store.Client.Delete(ctx, attemptPrefix+token)
	return err
}

// decodeRecord takes an unreadable record for an unused id, which the next swap overwrites.
func decodeRecord(found []*mvccpb.KeyValue) versioned {
	if len(found) == 0 {
		return versioned{}
	}
	record := versioned{revision: found[0].ModRevision}
	if json.Unmarshal(found[0].Value, &record.Record) != nil {
		record.Record = Record{}
	}
	return record
}
