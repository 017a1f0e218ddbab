package store

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"

	"github.com/prometheus/client_golang/prometheus"
	"go.etcd.io/etcd/client/pkg/v3/fileutil"
	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3rpc"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/test/bufconn"
)

// pipeBytes is the buffer of the in-memory connection to the embedded etcd.
const pipeBytes = 256 << 10

// embedded is a one-member etcd that listens on no port, so that only this
// process can reach it.
type embedded struct {
	disk *disk
	log  *slog.Logger
	lock *fileutil.LockedFile
	etcd *embed.Etcd
	api  *grpc.Server

	// alive ends, with the cause, when etcd meets an error that it cannot go on from.
	alive        context.Context
	fail         context.CancelCauseFunc
	needsRestart chan error
}

// startEmbedded also returns a connection to it. That must be gRPC, not etcd's direct client.
// Callers can then give up on an etcd that has failed with a lock taken, and each gets its own copy of
// a reply: the server gives the same events to overlapping watches, and the namespace client edits their keys.
func startEmbedded(ctx context.Context, cfg Config, log *slog.Logger) (*embedded, *member, error) {
	lock, err := lockDir(cfg.Dir)
	if err != nil {
		return nil, nil, err
	}
	e := &embedded{disk: &disk{dir: cfg.Dir, log: log}, log: log, lock: lock, needsRestart: make(chan error, 1)}
	e.alive, e.fail = context.WithCancelCause(context.WithoutCancel(ctx))
	e.disk.releaseBallast()
	if err := e.unlessFailed(func() error { return e.start(ctx, cfg) }); err != nil {
		return nil, nil, errors.Join(fmt.Errorf("start the embedded etcd in %s: %w", cfg.Dir, err), lock.Close())
	}

	pipe := bufconn.Listen(pipeBytes)
	e.api = v3rpc.Server(e.etcd.Server, nil, e.admit, grpc.WaitForHandlers(true))
	go func() { _ = e.api.Serve(pipe) }() // until close
	conn, err := grpc.NewClient("passthrough:embedded", grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return pipe.DialContext(ctx) }))
	if err != nil {
		e.close()
		return nil, nil, fmt.Errorf("connect to the embedded etcd: %w", err)
	}
	return e, &member{conn: conn, close: conn.Close}, nil
}

func (e *embedded) start(ctx context.Context, from Config) (err error) {
	cfg := embed.NewConfig()
	cfg.Dir, cfg.QuotaBackendBytes = from.Dir, from.Quota
	cfg.ListenClientUrls, cfg.ListenPeerUrls = nil, nil
	cfg.AutoCompactionMode, cfg.AutoCompactionRetention = embed.CompactorModePeriodic, "1m"
	cfg.MaxTxnOps, cfg.MaxRequestBytes = 128, 3<<19 // as an external etcd, so that what works here works there
	cfg.TickMs, cfg.ElectionMs = 20, 200            // a lone member has nobody to wait for
	// Nor has it anybody to catch up. By default it keeps its last 5,000 writes in
	// memory for that, and reads 10,000 again when it starts: 50 kB each, if they are views.
	cfg.SnapshotCatchUpEntries, cfg.SnapshotCount = 10, 1000
	cfg.ZapLoggerBuilder = embed.NewZapLoggerBuilder(zap.New(zapcore.NewNopCore(), zap.WithFatalHook(e), zap.WithPanicHook(e)))
	if e.etcd, err = embed.StartEtcd(cfg); err != nil {
		return err
	}
	select {
	case <-e.etcd.Server.ReadyNotify():
		return nil
	case <-ctx.Done():
		e.etcd.Close()
		return ctx.Err()
	}
}

// OnWrite is called where etcd would end the process. The hub goes on from memory
// instead, so the goroutine, which must do no more, stays here for good.
func (e *embedded) OnWrite(entry *zapcore.CheckedEntry, fields []zapcore.Field) {
	cause := errors.New(entry.Message)
	for _, field := range fields {
		if err, ok := field.Interface.(error); ok {
			cause = fmt.Errorf("%w: %w", cause, err)
		}
	}
	e.log.Error("the embedded etcd has failed: the hub goes on from memory, and exits to be restarted once its disk has space",
		"dir", e.disk.dir, "error", cause)
	e.fail(cause)
	select {}
}

// unlessFailed waits for a call into etcd, which never returns if etcd fails.
func (e *embedded) unlessFailed(call func() error) error {
	done := make(chan error, 1)
	go func() { done <- call() }()
	select {
	case err := <-done:
		return err
	case <-e.alive.Done():
		return context.Cause(e.alive)
	}
}

func (e *embedded) close() {
	_ = e.unlessFailed(func() error { // a failure has been logged
		e.api.Stop()
		e.etcd.Close()
		return nil
	})
	_ = e.lock.Close()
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

// EmbeddedPuts returns how many keys the embedded etcd has written, and their size with their values.
// It reads etcd's own metrics, which have no port to be scraped on. Both are 0 with an external etcd.
func (s *Store) EmbeddedPuts() (keys, bytes float64) {
	if s.embedded == nil {
		return 0, 0
	}
	sums := map[string]float64{}
	families, _ := prometheus.DefaultGatherer.Gather() // an error is about some other family
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			sums[family.GetName()] += metric.GetCounter().GetValue() + metric.GetGauge().GetValue()
		}
	}
	return sums["etcd_mvcc_put_total"], sums["etcd_debugging_mvcc_total_put_size_in_bytes"]
}
