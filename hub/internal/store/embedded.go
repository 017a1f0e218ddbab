package store

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"go.etcd.io/etcd/client/pkg/v3/fileutil"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3client"
	"go.uber.org/zap"
)

// startEmbedded runs a one-member etcd that listens on no port, so that only
// this process can reach it.
func startEmbedded(ctx context.Context, dir string) (client *clientv3.Client, stop func(), err error) {
	lock, err := lockDir(dir)
	if err != nil {
		return nil, nil, err
	}
	cfg := embed.NewConfig()
	cfg.Dir = dir
	cfg.ListenClientUrls, cfg.ListenPeerUrls = nil, nil
	cfg.AutoCompactionMode, cfg.AutoCompactionRetention = embed.CompactorModePeriodic, "1m"
	cfg.MaxTxnOps, cfg.MaxRequestBytes = 128, 3<<19 // as an external etcd, so that what works here works there
	cfg.TickMs, cfg.ElectionMs = 20, 200            // a lone member has nobody to wait for
	// Nor has it anybody to catch up. By default it keeps its last 5,000 writes in
	// memory for that, and reads 10,000 again when it starts: 50 kB each, if they are views.
	cfg.SnapshotCatchUpEntries, cfg.SnapshotCount = 10, 1000
	cfg.ZapLoggerBuilder = embed.NewZapLoggerBuilder(zap.NewNop())
	server, err := embed.StartEtcd(cfg)
	if err != nil {
		return nil, nil, errors.Join(fmt.Errorf("start the embedded etcd in %s: %w", dir, err), lock.Close())
	}
	stop = func() {
		server.Close()
		_ = lock.Close()
	}
	select {
	case <-server.Server.ReadyNotify():
		return v3client.New(server.Server), stop, nil
	case <-ctx.Done():
		stop()
		return nil, nil, fmt.Errorf("start the embedded etcd: %w", ctx.Err())
	}
}

// lockDir fails at once where etcd would wait for ever.
func lockDir(dir string) (*fileutil.LockedFile, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("make the embedded etcd's folder: %w", err)
	}
	lock, err := fileutil.TryLockFile(filepath.Join(dir, "lock"), os.O_WRONLY|os.O_CREATE, 0o600)
	if errors.Is(err, fileutil.ErrLocked) {
		return nil, fmt.Errorf("another hub is using %s: stop it, or give this one its own --data-dir", dir)
	}
	if err != nil {
		return nil, fmt.Errorf("lock the embedded etcd's folder: %w", err)
	}
	return lock, nil
}
