package store

import (
	"context"
	"errors"
	"log/slog"
	"testing"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/goleak"
	"google.golang.org/grpc"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// deaf is a connection that loses the reply to its first transaction.
type deaf struct {
	grpc.ClientConnInterface

	first *etcdserverpb.TxnRequest
}

func (d *deaf) Invoke(ctx context.Context, method string, request, reply any, opts ...grpc.CallOption) error {
	err := d.ClientConnInterface.Invoke(ctx, method, request, reply, opts...)
	if txn, ok := request.(*etcdserverpb.TxnRequest); ok && d.first == nil {
		d.first = txn
		return rpctypes.ErrGRPCTimeoutDueToLeaderFail
	}
	return err
}

func open(t *testing.T, cfg Config) *Store {
	t.Helper()
	cfg.Dir = t.TempDir()
	s := must(Open(t.Context(), cfg, slog.New(slog.NewTextHandler(t.Output(), nil))))
	t.Cleanup(s.Close)
	return s
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestACommitTakesEffectOnceHoweverOftenItArrives(t *testing.T) {
	s, ctx := open(t, Config{}), t.Context()
	s.stop() // so that the connection can be replaced
	s.loops.Wait()
	conn := &deaf{ClientConnInterface: s.members.route.Load().conn}
	s.members.route.Load().conn = conn

	revision := must(s.Commit(ctx, []clientv3.Cmp{Absent("token")}, clientv3.OpPut("token", "")))
	if stored := must(s.Client.Get(ctx, "token")).Kvs[0]; revision != stored.ModRevision {
		t.Errorf("a commit whose reply was lost reports the revision %d, and made %d", revision, stored.ModRevision)
	}
	if again := must(s.Commit(ctx, []clientv3.Cmp{Absent("token")}, clientv3.OpPut("token", ""))); again != 0 {
		t.Errorf("a commit whose condition fails reports the revision %d", again)
	}

	must(s.Client.Delete(ctx, "token"))
	late := etcdserverpb.NewKVClient(conn)
	must(late.Txn(ctx, conn.first))
	for _, lease := range must(s.Client.Leases(ctx)).Leases {
		must(s.Client.Revoke(ctx, lease.ID))
	}
	if _, err := late.Txn(ctx, conn.first); !errors.Is(rpctypes.Error(err), rpctypes.ErrLeaseNotFound) {
		t.Errorf("a copy that outlived its receipt got %v", err)
	}
	if len(must(s.Client.Get(ctx, "token")).Kvs) > 0 {
		t.Error("a late copy brought back what had been deleted")
	}
}
