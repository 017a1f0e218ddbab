// Package store opens the etcd in which the hub keeps what must last. It rides
// out the loss of a member, and says when etcd is away, full or has lost its data.
package store

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/namespace"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/regatta-dev/regatta/internal/wait"
)

const (
	// Format is the version of the stored data that this hub reads and writes.
	Format = 1
	// Timeout bounds one operation that is not on the path of an allocation.
	Timeout = 5 * time.Second

	root      = "/regatta/"
	formatKey = "format"
)

// Config says which etcd to use.
type Config struct {
	// Endpoints are those of an external etcd. With none, one is embedded.
	Endpoints                 []string
	CAFile, CertFile, KeyFile string
	// History is how much of an external etcd's past is kept. 0 compacts nothing.
	History time.Duration
	// AwayAfter is how long etcd may be silent, beyond any election, before it is away. 0 is Timeout.
	AwayAfter time.Duration
	// Replicated says that other replicas may use this etcd. Its silence then shows that it is away
	// only together with what NoteContact and NotePeerSilence are told.
	Replicated bool

	// Dir holds the embedded etcd's data, and Quota bounds its database, in bytes. 0 is etcd's default.
	Dir   string
	Quota int64
}

// Store is an open etcd whose data is of a format that this hub knows.
type Store struct {
	// Client sees only the hub's own keys, and without their common prefix. It may
	// apply a write twice: use Commit for one that must not be.
	Client *clientv3.Client

	log      *slog.Logger
	health   *health
	members  *members
	embedded *embedded // nil with an external etcd
	loops    sync.WaitGroup
	stop     context.CancelFunc // ends the loops

	origin      atomic.Pointer[accepted]
	recognising chan struct{} // holds a value while a new origin is dealt with, and guards pastOrigins
	pastOrigins []string
	refill      func(ctx context.Context, lost string) error
}

// Open waits until etcd answers, or ctx ends.
func Open(ctx context.Context, cfg Config, log *slog.Logger) (*Store, error) {
	s := &Store{log: log, health: newHealth(cfg, log), recognising: make(chan struct{}, 1)}
	if err := s.connect(ctx, cfg); err != nil {
		return nil, err
	}
	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	s.stop = stop
	s.loops.Go(func() { s.members.follow(running) })
	if err := s.awaitLabel(ctx); err != nil {
		s.Close()
		return nil, err
	}
	s.inspect(ctx)
	s.loops.Go(func() {
		for wait.Sleep(running, inspectInterval) {
			s.inspect(running)
		}
	})
	if s.embedded != nil {
		s.loops.Go(func() { s.embedded.tend(running, s.Client, s.health) })
	} else if cfg.History > 0 {
		s.loops.Go(func() { s.compact(running, cfg.History) })
	}
	return s, nil
}

func (s *Store) connect(ctx context.Context, cfg Config) (err error) {
	s.members = &members{endpoints: cfg.Endpoints, health: s.health}
	var first *member
	if len(cfg.Endpoints) == 0 {
		s.embedded, first, err = startEmbedded(ctx, cfg, s.log)
	} else if s.members.dial, err = dialer(cfg); err == nil {
		first, err = s.members.dial(cfg.Endpoints[0])
	}
	if err != nil {
		return err
	}
	s.members.use(first, 0)

	c := clientv3.NewCtxClient(context.WithoutCancel(ctx))
	c.KV = namespace.NewKV(clientv3.NewKVFromKVClient(etcdserverpb.NewKVClient(s.members), c), root)
	c.Watcher = namespace.NewWatcher(clientv3.NewWatchFromWatchClient(etcdserverpb.NewWatchClient(s.members), c), root)
	c.Lease = namespace.NewLease(clientv3.NewLeaseFromLeaseClient(etcdserverpb.NewLeaseClient(s.members), c, Timeout), root)
	c.Cluster = clientv3.NewClusterFromClusterClient(etcdserverpb.NewClusterClient(s.members), c)
	c.Maintenance = clientv3.NewMaintenanceFromMaintenanceClient(etcdserverpb.NewMaintenanceClient(s.members), c)
	s.Client = c
	return nil
}

func (s *Store) awaitLabel(ctx context.Context) error {
	for {
		trying, cancel := context.WithTimeout(ctx, Timeout)
		found, err := s.claimLabel(trying)
		cancel()
		if err == nil {
			s.accept(found)
			return knownFormat(found.format)
		}
		s.log.Warn("waiting for etcd", "error", err)
		if !wait.Sleep(ctx, time.Second) {
			return fmt.Errorf("wait for etcd: %w", errors.Join(ctx.Err(), err))
		}
	}
}

// NeedsRestart delivers the cause once an embedded etcd has failed, and could run again in a new process.
func (s *Store) NeedsRestart() <-chan error {
	if s.embedded == nil {
		return nil
	}
	return s.embedded.needsRestart
}

// Close releases the client, and stops an embedded server.
func (s *Store) Close() {
	s.stop()
	s.loops.Wait()
	_ = s.Client.Close() // reports only that its own context has ended
	_ = s.members.route.Load().close()
	if s.embedded != nil {
		s.embedded.close()
	}
}

// Unavailable is the answer to a caller whose request needed etcd and failed.
func Unavailable(doing string, err error) error {
	if IsFull(err) {
		return status.Errorf(codes.Unavailable, "%s: the hub's etcd is full", doing)
	}
	return status.Errorf(codes.Unavailable, "%s: the hub's etcd did not answer: %v", doing, err)
}

// compactions is how many compactions there are in the time that history is kept.
const compactions = 5

// compact discards the revisions that are older than history, until ctx ends. By
// default etcd keeps them all, and fills up. Replicas need not agree on whose turn it is.
func (s *Store) compact(ctx context.Context, history time.Duration) {
	var revisions []int64 // one for each interval, oldest first
	for failing := false; wait.Sleep(ctx, history/compactions); {
		now, err := s.List(ctx, formatKey)
		if err != nil {
			continue
		}
		revisions = append(revisions, now.Revision)
		if len(revisions) <= compactions {
			continue
		}
		err = s.compactTo(ctx, revisions[0])
		if err != nil && !failing && ctx.Err() == nil {
			s.log.Warn("etcd's history is not being compacted; it will fill up unless it compacts itself", "error", err)
		}
		revisions = revisions[1:]
		failing = err != nil
	}
}

// compactTo accepts that another has compacted further, or that etcd has gone back in time.
func (s *Store) compactTo(ctx context.Context, revision int64) error {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	_, err := s.Client.Compact(ctx, revision)
	if errors.Is(err, rpctypes.ErrCompacted) || errors.Is(err, rpctypes.ErrFutureRev) {
		return nil
	}
	return err
}
