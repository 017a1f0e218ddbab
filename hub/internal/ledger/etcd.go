package ledger

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/regatta-dev/regatta/hub/internal/store"
)

const (
	requestPrefix = "requests/"
	attemptPrefix = "attempts/"
	// tellersKey vouches for the answers that were stored since it was: they name
	// all their tellers. Any other answer stands for good. A call that cannot add
	// its name, because etcd is full, deletes this key instead.
	tellersKey = "tellers"
)

// etcdBook keeps each record under a lease, and each unsettled attempt under a
// key of its own, so that finding those never means reading the records.
type etcdBook struct {
	store     *store.Store
	retention time.Duration
	leases    *leases
}

func newEtcdBook(s *store.Store, retention time.Duration) *etcdBook {
	return &etcdBook{store: s, retention: retention, leases: newLeases(s.Client, max(retention/20, time.Second))}
}

func (b *etcdBook) get(ctx context.Context, key string) (versioned, error) {
	reply, err := b.store.Client.Get(ctx, requestPrefix+key)
	if err != nil {
		return versioned{}, fmt.Errorf("read a request id: %w", err)
	}
	return decodeRecord(reply.Kvs), nil
}

// getForGood is get for a full etcd. An answer that it returns may be given, and is never taken back.
// It uses no transaction, since some releases before 3.5.7 refuse them all when full.
func (b *etcdBook) getForGood(ctx context.Context, key string) (versioned, error) {
	for {
		replies, err := b.store.Read(ctx, store.Range{Key: requestPrefix + key}, store.Range{Key: tellersKey})
		if err != nil {
			return versioned{}, fmt.Errorf("read a request id: %w", err)
		}
		if record := decodeRecord(replies[0].Kvs); !record.Answered || !vouches(replies[1].Kvs, record) {
			record.Tellers = nil
			return record, nil
		}
		if _, err := b.store.Client.Delete(ctx, tellersKey); err != nil {
			return versioned{}, fmt.Errorf("make an answer stand: %w", err)
		}
	}
}

// vouches reports whether tellersKey, as it was found, is no newer than a record.
func vouches(found []*mvccpb.KeyValue, record versioned) bool {
	return len(found) > 0 && found[0].ModRevision <= record.revision
}

func (b *etcdBook) swap(ctx context.Context, c change) (versioned, bool, error) {
	reply, err := b.commit(ctx, c)
	if errors.Is(err, rpctypes.ErrLeaseNotFound) { // etcd was emptied or restored
		b.leases.forget()
		reply, err = b.commit(ctx, c)
	}
	switch {
	case err != nil:
		return versioned{}, false, fmt.Errorf("store a request id: %w", err)
	case reply.Succeeded && c.to.Used():
		return versioned{c.to, reply.Header.Revision}, true, nil
	case reply.Succeeded:
		return versioned{}, true, nil
	}
	now := decodeRecord(reply.Responses[0].GetResponseRange().Kvs)
	if now.revision == c.from.revision && len(c.from.Tellers) > 0 {
		// tellersKey does not vouch for this answer, so every change to its tellers leaves it with none.
		now.Tellers = nil
		return b.swap(ctx, change{key: c.key, from: now, to: now.Record})
	}
	// A swap that the store had to send again finds its own record.
	return now, c.to.Used() && store.Encode(now.Record) == store.Encode(c.to), nil
}

func (b *etcdBook) commit(ctx context.Context, c change) (*clientv3.TxnResponse, error) {
	key := requestPrefix + c.key
	ops := []clientv3.Op{clientv3.OpDelete(key)}
	if c.to.Used() {
		lease, err := b.leases.take(ctx, c.to.Attempt.Deadline.Add(b.retention))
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
	conditions := []clientv3.Cmp{store.Unchanged(key, c.from.revision)}
	switch {
	case len(c.from.Tellers) > 0:
		vouched := clientv3.ModRevision(tellersKey)
		conditions = append(conditions, clientv3.Compare(vouched, ">", 0), clientv3.Compare(vouched, "<", c.from.revision+1))
	case c.to.Answered:
		ops = append(ops, clientv3.OpTxn([]clientv3.Cmp{store.Absent(tellersKey)}, []clientv3.Op{clientv3.OpPut(tellersKey, "")}, nil))
	case !c.from.Used(): // a copy that a frozen member passes on late must not reopen an attempt that was abandoned since
		conditions = append(conditions, store.Absent(attemptPrefix+c.to.Attempt.Token))
	}
	return b.store.Client.Txn(ctx).If(conditions...).Then(ops...).Else(clientv3.OpGet(key)).Commit()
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
