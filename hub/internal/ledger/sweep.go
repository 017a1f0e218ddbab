package ledger

import (
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/regatta-dev/regatta/hub/internal/store"
)

const (
	sweepInterval = time.Second
	// sweepPause keeps a burst of abandoned attempts from becoming a burst of sweeps.
	sweepPause    = 50 * time.Millisecond
	sweepParallel = 16
	// staleAfter is when an open attempt stops being evidence. One that has been
	// overdue for longer may come from a restored etcd, and have been answered since.
	staleAfter = 2 * time.Minute
	// giveUpAfter is how long a take-back waits for its cluster to return.
	giveUpAfter = 24 * time.Hour
)

// step is what to do about an unsettled attempt.
type step int

const (
	leave step = iota
	abandon
	takeBack
	forget
)

func nextStep(u unsettled, now time.Time, grace time.Duration) step {
	switch overdue := now.Sub(u.Attempt.Deadline); {
	case u.Request == "" && overdue < giveUpAfter:
		return takeBack
	case overdue < grace:
		return leave
	case overdue < grace+staleAfter:
		return abandon
	default:
		return forget
	}
}

// Run settles attempts until ctx ends. Every replica does, safely: abandoning
// is a swap, and a take-back can be repeated.
func (l *Ledger) Run(ctx context.Context) {
	var sweeping sync.WaitGroup
	defer sweeping.Wait()
	tick := time.NewTicker(sweepInterval)
	defer tick.Stop()
	// Each book has its own loop, so that waiting for etcd delays nothing in memory.
	sweeping.Go(func() {
		for ctx.Err() == nil {
			if err := errors.Join(l.resolveDoubts(ctx), l.sweep(ctx, l.etcd)); err != nil {
				l.opts.Log.Debug("the attempts in etcd were not swept", "error", err)
			}
			sleep(ctx, min(sweepInterval, l.opts.Grace))
		}
	})
	for {
		select {
		case <-ctx.Done():
			return
		case now := <-tick.C:
			l.memory.expire(now)
		case <-l.wake:
		}
		_ = l.sweep(ctx, l.memory) // listing memory cannot fail
		sleep(ctx, sweepPause)
	}
}

func (l *Ledger) wakeSweeper() {
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

// sweep fails only if the book cannot be listed. Any other step that fails is
// met again by the next sweep.
func (l *Ledger) sweep(ctx context.Context, b book) error {
	attempts, err := b.unsettled(ctx)
	if err != nil {
		return err
	}
	var steps errgroup.Group
	steps.SetLimit(sweepParallel)
	for _, attempt := range attempts {
		if next := nextStep(attempt, time.Now(), l.opts.Grace); next != leave {
			steps.Go(func() error { return l.take(ctx, b, attempt, next) })
		}
	}
	if err := steps.Wait(); err != nil {
		l.opts.Log.Debug("an attempt is still unsettled", "error", err)
	}
	return nil
}

func (l *Ledger) take(ctx context.Context, b book, u unsettled, next step) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	switch next {
	case abandon:
		record, err := b.get(ctx, u.Request)
		// A record that is missing, or that has moved on, proves nothing.
		if err != nil || record.Answered || record.Attempt.Token != u.Attempt.Token || record.Attempt.Deadline.After(u.Attempt.Deadline) {
			return err
		}
		_, err = l.swapEvenIfFull(ctx, b, change{key: u.Request, from: record, abandon: true})
		return err
	case takeBack:
		if err := l.opts.TakeBack(ctx, u.Attempt); err != nil {
			return err
		}
	default:
		l.opts.Log.Warn("giving up on an attempt that may hold a server", "cluster", u.Attempt.Cluster, "namespace", u.Attempt.Namespace)
	}
	return b.settle(ctx, u.Attempt.Token)
}

// swapEvenIfFull is a swap that can abandon an attempt in a full etcd. That takes
// only deletes, so the take-back is kept in memory.
func (l *Ledger) swapEvenIfFull(ctx context.Context, b book, c change) (bool, error) {
	_, swapped, err := b.swap(ctx, c)
	if !store.IsFull(err) || !c.abandon {
		return swapped, err
	}
	now, swapped, err := b.swap(ctx, change{key: c.key, from: c.from})
	if swapped && !now.Used() {
		l.memory.abandon(c.from.Attempt)
		l.wakeSweeper()
	}
	return swapped, err
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}
