// Package election picks the agent replica that runs the controllers and
// allocates, and tells the others where that replica is.
package election

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/regatta-dev/regatta/internal/wait"
)

const (
	// MinDuration leaves room for the renewals, which come at an eighth of the lease.
	MinDuration = 2 * time.Second
	// pollPeriod is how often a follower reads the Lease, and so bounds a handover.
	pollPeriod = 200 * time.Millisecond
)

// ErrLost means that the lease could not be renewed in time.
var ErrLost = errors.New("lost the leader's lease")

// Config describes one candidate.
type Config struct {
	Kube     *rest.Config
	Lease    types.NamespacedName
	Duration time.Duration
	// Name is unique among the running replicas. Address is where the others reach this one.
	Name, Address string
	Log           *slog.Logger
}

// Leader is the holder of the lease, as last seen. The zero value is nobody.
type Leader struct {
	Self    bool
	Address string
}

// Election is one replica's part in the election.
type Election struct {
	cfg   Config
	lease resourcelock.Interface

	mu      sync.Mutex
	leader  Leader
	changed wait.Broadcast
}

// New returns an election that this replica has yet to join.
func New(cfg Config) (*Election, error) {
	if cfg.Duration < MinDuration {
		return nil, fmt.Errorf("the lease duration is %s, and must be at least %s", cfg.Duration, MinDuration)
	}
	holder := resourcelock.ResourceLockConfig{Identity: cfg.Name + "@" + cfg.Address}
	lease, err := resourcelock.NewFromKubeconfig(resourcelock.LeasesResourceLock, cfg.Lease.Namespace, cfg.Lease.Name, holder, cfg.Kube, cfg.Duration)
	if err != nil {
		return nil, fmt.Errorf("make a client for the Lease: %w", err)
	}
	return &Election{cfg: cfg, lease: lease}, nil
}

// Leader returns the leader, and a channel that is closed when that changes.
func (e *Election) Leader() (Leader, <-chan struct{}) {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.leader, e.changed.Changed()
}

func (e *Election) observe(holder string) {
	leader := Leader{Self: holder == e.lease.Identity(), Address: holder[strings.LastIndex(holder, "@")+1:]}
	e.mu.Lock()
	defer e.mu.Unlock()
	if leader != e.leader {
		e.leader = leader
		e.changed.Notify()
	}
}

// Campaign waits for the lease and runs lead for one term, which ends with ctx
// or, with ErrLost, before the lease can have run out. The lease is handed on
// only once lead has returned.
func (e *Election) Campaign(ctx context.Context, lead func(term context.Context) error) error {
	// The renewals outlast ctx, for as long as lead takes to stop.
	renewing, stopRenewing := context.WithCancel(context.WithoutCancel(ctx))
	defer stopRenewing()
	lease := &lock{Interface: e.lease, duration: e.cfg.Duration, onHolder: e.observe, onOverdue: stopRenewing}
	won := make(chan context.Context, 1)
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock:          lease,
		LeaseDuration: e.cfg.Duration,
		RenewDeadline: e.cfg.Duration * 3 / 4,
		RetryPeriod:   pollPeriod,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(leased context.Context) { won <- leased },
			OnStoppedLeading: func() {},
		},
	})
	if err != nil {
		return fmt.Errorf("join the election: %w", err)
	}
	var running sync.WaitGroup
	running.Go(func() { elector.Run(renewing) })

	select {
	case <-ctx.Done():
	case leased := <-won:
		term, end := context.WithCancel(leased)
		defer end()
		defer context.AfterFunc(ctx, end)()
		if err = lead(term); leased.Err() != nil {
			err = ErrLost
		}
	}
	stopRenewing()
	running.Wait()
	if !errors.Is(err, ErrLost) {
		if err := lease.release(context.WithoutCancel(ctx)); err != nil {
			e.cfg.Log.Warn("the next leader must wait for the lease to run out", "error", err)
		}
	}
	return err
}

// AwaitLease waits until the API server answers for the Lease, and reports false if ctx ends first.
func (e *Election) AwaitLease(ctx context.Context) bool {
	for client.IgnoreNotFound(e.read(ctx)) != nil {
		if !wait.Sleep(ctx, pollPeriod) {
			return false
		}
	}
	return true
}

// Follow keeps Leader current until ctx ends, without running for election.
func (e *Election) Follow(ctx context.Context) {
	for ctx.Err() == nil {
		_ = e.read(ctx) // after a failure the last leader seen is still the best guess
		wait.Sleep(ctx, pollPeriod)
	}
}

func (e *Election) read(ctx context.Context) error {
	record, _, err := e.lease.Get(ctx)
	if err == nil {
		e.observe(record.HolderIdentity)
	}
	return err
}
