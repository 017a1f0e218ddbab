package driver

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/regatta-dev/regatta/internal/attempt"
	"github.com/regatta-dev/regatta/internal/wait"
)

const (
	sweepInterval = time.Second
	// sweepPause keeps a burst of revoked attempts from becoming a burst of sweeps.
	sweepPause = 50 * time.Millisecond
	// choresAtOnce and choreTimeout bound the work of one sweep.
	choresAtOnce = 16
	choreTimeout = 5 * time.Second
	// lastSweepTimeout is how long a stopping replica tries to leave in etcd what only it knows.
	lastSweepTimeout = 2 * time.Second
)

// Run takes servers back until ctx ends. Every replica does, safely: an attempt
// expires by compare-and-swap, and a take-back can be repeated.
//
// Each job has a loop of its own, so that a slow cluster cannot break the
// Continuity, and a slow etcd cannot hold up what is in memory.
func (d *Driver) Run(ctx context.Context) {
	var loops sync.WaitGroup
	loops.Go(func() { d.repeat(ctx, nil, d.extendContinuity) })
	loops.Go(func() { d.repeat(ctx, nil, d.storeBacklog) })
	loops.Go(func() {
		d.repeat(ctx, d.etcdChanged, func(ctx context.Context) error { return d.sweep(ctx, d.opts.Etcd) })
	})
	loops.Go(func() {
		d.repeat(ctx, d.memoryChanged, func(ctx context.Context) error { return d.sweep(ctx, d.memory) })
	})
	loops.Go(func() {
		for wait.Sleep(ctx, sweepInterval) {
			d.memory.ForgetBefore(time.Now().Add(-d.opts.Retention))
		}
	})
	loops.Wait()

	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastSweepTimeout)
	defer cancel()
	if err := d.storeBacklog(ctx); err != nil {
		d.opts.Log.WarnContext(ctx, "stopping with take-backs that only this replica knows of", "error", err)
	}
}

// repeat runs a job at intervals, and when it is woken. What fails is met again by the next run.
func (d *Driver) repeat(ctx context.Context, woken wait.Signal, job func(context.Context) error) {
	for {
		if err := job(ctx); err != nil {
			d.opts.Log.DebugContext(ctx, "some attempts are still pending", "error", err)
		}
		select {
		case <-time.After(min(sweepInterval, d.opts.Grace)):
		case <-woken:
		case <-ctx.Done():
		}
		if !wait.Sleep(ctx, sweepPause) {
			return
		}
	}
}

// swapped starts at once on the take-back that a swap has stored, if it has.
func (d *Driver) swapped(store Store, swap attempt.Swap) {
	switch {
	case !swap.TakeBack.Exists():
	case store == d.opts.Etcd:
		d.etcdChanged.Notify()
	default:
		d.backlog.takeBacks.add(swap.TakeBack)
		d.memoryChanged.Notify()
	}
}

func (d *Driver) extendContinuity(ctx context.Context) error {
	_, err := d.opts.Etcd.ExtendContinuity(ctx, time.Now())
	return err
}

// sweep does the chores that are due in a store.
func (d *Driver) sweep(ctx context.Context, store Store) error {
	pending, err := store.Pending(ctx)
	if err != nil {
		return err
	}
	var chores errgroup.Group
	chores.SetLimit(choresAtOnce)
	for _, p := range pending {
		if chore := p.Chore(time.Now(), d.opts.Grace); chore != attempt.ChoreNone {
			chores.Go(func() error { return d.do(ctx, store, p, chore) })
		}
	}
	return chores.Wait()
}

func (d *Driver) do(ctx context.Context, store Store, p attempt.Pending, chore attempt.Chore) error {
	ctx, cancel := context.WithTimeout(ctx, choreTimeout)
	defer cancel()
	switch chore {
	case attempt.ChoreExpire:
		return d.expire(ctx, store, p)
	case attempt.ChoreTakeBack:
		return d.takeBack(ctx, store, p.Attempt)
	default:
		d.opts.Log.WarnContext(ctx, "giving up on an attempt that may hold a server", "cluster", p.Attempt.Cluster, "namespace", p.Attempt.Namespace)
		return store.RemovePending(ctx, p.Attempt.Token)
	}
}

func (d *Driver) expire(ctx context.Context, store Store, p attempt.Pending) error {
	record, err := store.Get(ctx, p.Key)
	if err != nil {
		return err
	}
	env, err := d.envFor(ctx, store, record.Record)
	if err != nil {
		return err
	}
	if swap, ok := p.Expire(record.Record, env); ok {
		_, err = d.swapEvenIfFull(ctx, store, p.Key, record, swap)
	}
	return err
}

func (d *Driver) takeBack(ctx context.Context, store Store, a attempt.Attempt) error {
	send := attempt.Send{Message: attempt.MessageTakeBack, Attempt: a, Deadline: time.Now().Add(choreTimeout), UntilSilent: true}
	switch result := d.send(ctx, send, nil); result.Outcome {
	case attempt.OutcomeEnded, attempt.OutcomeAllocated: // taken back, or spared for good
	case attempt.OutcomeInvalid:
		d.opts.Log.WarnContext(ctx, "an agent of an earlier release cannot check an unproven take-back; a server may stay Allocated",
			"cluster", a.Cluster, "namespace", a.Namespace)
	default:
		return fmt.Errorf("take back a server in %s: %s", a.Cluster, result.Detail)
	}
	d.backlog.takeBacks.remove(a)
	return store.RemovePending(ctx, a.Token)
}

// swapEvenIfFull can revoke an attempt in a full etcd. That takes only deletes,
// so the record is freed and the take-back is kept in memory.
func (d *Driver) swapEvenIfFull(ctx context.Context, store Store, key string, from Versioned, swap attempt.Swap) (bool, error) {
	_, swapped, err := store.Swap(ctx, key, from, swap)
	if swapped {
		d.swapped(store, swap)
	}
	if !errors.Is(err, ErrFull) || !swap.TakeBack.Exists() {
		return swapped, err
	}
	now, swapped, err := store.Swap(ctx, key, from, attempt.Swap{})
	if swapped && now.State() == attempt.StateFree {
		d.takeBackUnrecorded(ctx, swap.TakeBack)
	}
	return swapped, err
}
