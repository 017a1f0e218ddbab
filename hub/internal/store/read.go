package store

import (
	"context"
	"errors"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
)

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
