package election

import (
	"context"
	"fmt"
	"time"

	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

const releaseTimeout = 2 * time.Second

// lock is the Lease as the elector uses it, from one goroutine at a time.
//
// The elector has one period for a follower's reads and a leader's writes, and
// measures its deadline from when a renewal returned. This lets the reads be
// frequent and the writes few, and measures from when the renewal was sent.
type lock struct {
	resourcelock.Interface
	duration time.Duration
	// onHolder hears of the holder in every version of the Lease.
	onHolder func(holder string)
	// onOverdue is called when the lease is about to run out.
	onOverdue func()

	renewedAt time.Time
	alarm     *time.Timer
}

func (l *lock) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	record, raw, err := l.Interface.Get(ctx)
	if err == nil {
		l.onHolder(record.HolderIdentity)
	}
	return record, raw, err
}

func (l *lock) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.hold(ctx, record, l.Interface.Create)
}

func (l *lock) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	if time.Since(l.renewedAt) < l.duration/8 {
		return nil
	}
	return l.hold(ctx, record, l.Interface.Update)
}

type leaseWrite func(context.Context, resourcelock.LeaderElectionRecord) error

// hold takes or renews the lease. Another replica may count its duration from any time after the
// write was sent, so the term ends an eighth of the duration before the earliest of those runs out.
func (l *lock) hold(ctx context.Context, record resourcelock.LeaderElectionRecord, write leaseWrite) error {
	sent := time.Now()
	if err := write(ctx, record); err != nil {
		return err
	}
	l.renewedAt = sent
	l.disarm()
	l.alarm = time.AfterFunc(time.Until(sent.Add(l.duration*7/8)), l.onOverdue)
	l.onHolder(record.HolderIdentity)
	return nil
}

func (l *lock) disarm() {
	if l.alarm != nil {
		l.alarm.Stop()
	}
}

// release empties the Lease, if this replica holds it.
func (l *lock) release(ctx context.Context) error {
	if l.renewedAt.IsZero() {
		return nil
	}
	l.disarm()
	ctx, cancel := context.WithTimeout(ctx, releaseTimeout)
	defer cancel()
	record, _, err := l.Interface.Get(ctx)
	if err == nil && record.HolderIdentity == l.Identity() {
		record.HolderIdentity = ""
		err = l.Interface.Update(ctx, *record)
	}
	if err != nil {
		return fmt.Errorf("release the Lease: %w", err)
	}
	l.onHolder(record.HolderIdentity)
	return nil
}
