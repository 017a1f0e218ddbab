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

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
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
	Config
	lock *lock

	mu      sync.Mutex
	leader  Leader
	changed chan struct{} // closed, and replaced, when leader changes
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
	e := &Election{Config: cfg, changed: make(chan struct{})}
	e.lock = &lock{Interface: lease, duration: cfg.Duration, heldBy: e.observe}
	return e, nil
}

// Leader returns the leader, and a channel that is closed when that changes.
func (e *Election) Leader() (Leader, <-chan struct{}) {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.leader, e.changed
}

func (e *Election) observe(holder string) {
	leader := Leader{Self: holder == e.lock.Identity(), Address: holder[strings.LastIndex(holder, "@")+1:]}
	e.mu.Lock()
	defer e.mu.Unlock()
	if leader != e.leader {
		e.leader = leader
		close(e.changed)
		e.changed = make(chan struct{})
	}
}

// Campaign waits for the lease and runs lead for one term, which ends with ctx
// or, with ErrLost, before the lease can have run out. The lease is handed on
// only once lead has returned.
func (e *Election) Campaign(ctx context.Context, lead func(term context.Context) error) error {
	won := make(chan context.Context, 1)
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock:          e.lock,
		LeaseDuration: e.Duration,
		RenewDeadline: e.Duration * 3 / 4,
		RetryPeriod:   pollPeriod,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(held context.Context) { won <- held },
			OnStoppedLeading: func() {},
		},
	})
	if err != nil {
		return fmt.Errorf("join the election: %w", err)
	}
	// The renewals outlast ctx, for as long as lead takes to stop.
	renewing, stopRenewing := context.WithCancel(context.WithoutCancel(ctx))
	e.lock.overdue = stopRenewing
	var running sync.WaitGroup
	running.Go(func() { elector.Run(renewing) })

	select {
	case <-ctx.Done():
	case held := <-won:
		term, end := context.WithCancel(held)
		defer end()
		defer context.AfterFunc(ctx, end)()
		if err = lead(term); held.Err() != nil {
			err = ErrLost
		}
	}
	stopRenewing()
	running.Wait()
	if !errors.Is(err, ErrLost) {
		if err := e.lock.release(context.WithoutCancel(ctx)); err != nil {
			e.Log.Warn("the next leader must wait for the lease to run out", "error", err)
		}
	}
	return err
}

// AwaitLease waits until the API server answers for the Lease, and reports false if ctx ends first.
func (e *Election) AwaitLease(ctx context.Context) bool {
	return wait.PollUntilContextCancel(ctx, pollPeriod, true, func(ctx context.Context) (bool, error) {
		_, _, err := e.lock.Get(ctx)
		return err == nil || apierrors.IsNotFound(err), nil
	}) == nil
}

// Follow keeps Leader current until ctx ends, without standing for election.
func (e *Election) Follow(ctx context.Context) {
	for {
		_, _, _ = e.lock.Get(ctx) // after a failure the last leader seen is still the best guess
		select {
		case <-ctx.Done():
			return
		case <-time.After(pollPeriod):
		}
	}
}
