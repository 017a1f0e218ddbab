package store

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/concurrency"
)

const (
	receiptPrefix = "receipts/"
	// receiptSeconds outlasts the longest wait for a commit.
	receiptSeconds = 60
)

// Commit applies ops if the conditions hold, and returns the revision that they
// made, or 0 if the conditions failed. However often it must be sent, it takes
// effect at most once: a second copy finds the receipt that the first one stored,
// and one that a frozen member passes on much later finds the receipt's lease gone.
func (s *Store) Commit(ctx context.Context, conditions []clientv3.Cmp, ops ...clientv3.Op) (revision int64, err error) {
	lease, err := s.Client.Grant(ctx, receiptSeconds)
	if err != nil {
		return 0, err
	}
	receipt := receiptPrefix + rand.Text()
	reply, err := s.Client.Txn(ctx).If(append(slices.Clip(conditions), Absent(receipt))...).
		Then(append(slices.Clip(ops), clientv3.OpPut(receipt, "", clientv3.WithLease(lease.ID)))...).
		Else(clientv3.OpGet(receipt)).Commit()
	if err != nil {
		return 0, err
	}
	if reply.Succeeded {
		return reply.Header.Revision, nil
	}
	if found := reply.Responses[0].GetResponseRange().GetKvs(); len(found) > 0 {
		return found[0].ModRevision, nil
	}
	return 0, nil
}

// Absent holds in a transaction if key does not exist.
func Absent(key string) clientv3.Cmp { return Unchanged(key, 0) }

// Unchanged holds in a transaction if key was last written at revision.
func Unchanged(key string, revision int64) clientv3.Cmp {
	return clientv3.Compare(clientv3.ModRevision(key), "=", revision)
}

// Range is one key, or with Prefix every key that begins so.
type Range struct {
	Key    string
	Prefix bool
}

// Read returns what each range held at one revision, which is that of the first
// reply. It is no transaction, since some releases before 3.5.7 refuse them all when full.
func (s *Store) Read(ctx context.Context, ranges ...Range) ([]*clientv3.GetResponse, error) {
	var replies []*clientv3.GetResponse
	for len(replies) < len(ranges) {
		next := ranges[len(replies)]
		var opts []clientv3.OpOption
		if next.Prefix {
			opts = append(opts, clientv3.WithPrefix())
		}
		if len(replies) > 0 {
			opts = append(opts, clientv3.WithRev(replies[0].Header.Revision))
		}
		switch reply, err := s.Client.Get(ctx, next.Key, opts...); {
		case errors.Is(err, rpctypes.ErrCompacted), errors.Is(err, rpctypes.ErrFutureRev):
			replies = nil
		case err != nil:
			return nil, err
		default:
			replies = append(replies, reply)
		}
	}
	return replies, nil
}

// valueIn returns what the read of one key found.
func valueIn(reply *clientv3.GetResponse) string {
	if len(reply.Kvs) == 0 {
		return ""
	}
	return string(reply.Kvs[0].Value)
}

// SizeOf returns the bytes of the keys and values in ops, which count toward etcd's limit on a request.
func SizeOf(ops []clientv3.Op) (size int) {
	for _, op := range ops {
		size += len(op.KeyBytes()) + len(op.ValueBytes())
	}
	return size
}

// WithLease calls use with a lease that is kept alive, and a context that also ends when that is lost.
// Afterwards it revokes the lease, so that its keys go at once if etcd answers soon.
func (s *Store) WithLease(ctx context.Context, seconds int, use func(context.Context, clientv3.LeaseID) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	session, err := concurrency.NewSession(s.Client, concurrency.WithTTL(seconds), concurrency.WithContext(ctx))
	if err != nil {
		return fmt.Errorf("take a lease: %w", err)
	}
	go func() {
		<-session.Done() // also closed once ctx ends
		cancel()
	}()
	err = use(ctx, session.Lease())

	session.Orphan()
	revoking, stop := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer stop()
	_, _ = s.Client.Revoke(revoking, session.Lease()) // else the lease runs out
	return err
}
