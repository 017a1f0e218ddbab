package store

import (
	"context"
	"math"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// resendPause is the wait before a call that failed is sent to the same member again.
const resendPause = 100 * time.Millisecond

// anySize lifts gRPC's limit on replies, as etcd's own client does.
var anySize = grpc.MaxCallRecvMsgSize(math.MaxInt32)

// members is a gRPC connection to etcd as a whole. It talks to one member at a
// time, which search replaces when it falls silent or loses the others. etcd's own
// balancer would go on giving such a member its share of the calls.
//
// A call is sent again until it is answered, so a write can be applied twice, the
// second time much later. Each must be harmless then, or go through Store.Commit.
type members struct {
	// endpoints are where search looks for another member. An embedded etcd has none.
	endpoints []string
	dial      func(endpoint string) (*member, error)
	health    *health
	route     atomic.Pointer[route]
}

// member is a connection to one member.
type member struct {
	endpoint string
	conn     grpc.ClientConnInterface
	close    func() error
}

// route is the member in use, under one leader. A write that was passed to an
// earlier leader may be lost without a word, so an election ends the route too.
type route struct {
	*member

	term uint64 // raft's
	life context.Context
	end  context.CancelFunc
}

// use sends all calls, those under way too, to a member. Only one goroutine may call it.
func (m *members) use(to *member, term uint64) {
	next := &route{member: to, term: term}
	next.life, next.end = context.WithCancel(context.Background())
	if last := m.route.Swap(next); last != nil {
		last.end()
		if last.member != to {
			m.health.log.Warn("moved to another member of etcd", "from", last.endpoint, "to", to.endpoint)
			_ = last.close()
		}
	}
}

// Invoke makes a unary call.
func (m *members) Invoke(ctx context.Context, method string, request, reply any, opts ...grpc.CallOption) error {
	opts = append(slices.Clip(opts), anySize)
	for {
		r := m.route.Load()
		sending, cancel := within(ctx, r.life)
		err := r.conn.Invoke(sending, method, request, reply, opts...)
		cancel()
		switch {
		case err == nil && needsQuorum(method):
			m.health.answered()
		case IsFull(rpctypes.Error(err)):
			m.health.setFull(true)
		}
		if !worthResending(err) {
			return err
		}
		select {
		case <-ctx.Done():
			return status.FromContextError(ctx.Err()).Err()
		case <-r.life.Done():
		case <-time.After(resendPause):
		}
	}
}

// needsQuorum holds for every read and write of keys, since the hub makes no serializable reads.
func needsQuorum(method string) bool { return strings.HasPrefix(method, "/etcdserverpb.KV/") }

// worthResending tells a call that got no verdict from one that etcd refused.
// A proposal that raft drops during an election comes back as Unknown.
func worthResending(err error) bool {
	return slices.Contains([]codes.Code{codes.Unavailable, codes.Canceled, codes.DeadlineExceeded, codes.Unknown}, status.Code(err))
}

// NewStream opens a stream, which ends when its member is given up.
func (m *members) NewStream(ctx context.Context, desc *grpc.StreamDesc, method string, opts ...grpc.CallOption) (grpc.ClientStream, error) {
	r, cancel := m.route.Load(), func() {}
	if method == etcdserverpb.Lease_LeaseKeepAlive_FullMethodName { // its member may be waiting for a leader that has gone
		ctx, cancel = within(ctx, r.life)
	}
	opened, err := r.conn.NewStream(ctx, desc, method, append(slices.Clip(opts), anySize)...)
	if err != nil {
		cancel()
		return nil, final(err)
	}
	return stream{opened, cancel}, nil
}

// stream makes every break final. etcd's client would resume a watch at its last
// revision, which means nothing to an etcd that was emptied or restored meanwhile.
type stream struct {
	grpc.ClientStream

	release func()
}

func (s stream) RecvMsg(message any) error {
	if err := s.ClientStream.RecvMsg(message); err != nil {
		s.release()
		return final(err)
	}
	return nil
}

func final(err error) error { return status.Error(codes.Aborted, status.Convert(err).Message()) }

// within returns a context that also ends with life.
func within(ctx, life context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(life, cancel)
	return ctx, func() {
		stop()
		cancel()
	}
}
