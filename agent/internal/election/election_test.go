package election

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

const duration = 8 * time.Second

// slowLease is a free Lease in memory, whose writes land at once and are answered late.
type slowLease struct {
	resourcelock.Interface

	delay time.Duration
	// cutAt is when the replica loses the API server.
	cutAt time.Time

	mu     sync.Mutex
	record resourcelock.LeaderElectionRecord
	writes []time.Time
}

func (*slowLease) Identity() string   { return "a@192.0.2.1:8444" }
func (*slowLease) Describe() string   { return "lease" }
func (*slowLease) RecordEvent(string) {}

func (l *slowLease) Get(context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return new(l.record), []byte(l.record.RenewTime.String()), nil
}

func (l *slowLease) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	if time.Now().After(l.cutAt) {
		<-ctx.Done()
		return ctx.Err()
	}
	l.mu.Lock()
	l.record = record
	l.writes = append(l.writes, time.Now())
	l.mu.Unlock()
	time.Sleep(l.delay)
	return nil
}

func electionOf(lease *slowLease) *Election {
	return &Election{cfg: Config{Duration: duration, Log: slog.New(slog.DiscardHandler)}, lease: lease}
}

func TestATermEndsBeforeItsLeaseCanRunOutHoweverLateTheLastReply(t *testing.T) {
	for _, delay := range []time.Duration{0, duration / 8, duration * 3 / 8} {
		t.Run(delay.String(), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				lease := &slowLease{delay: delay, cutAt: time.Now().Add(time.Minute)}
				var ended time.Time
				err := electionOf(lease).Campaign(t.Context(), func(term context.Context) error {
					<-term.Done()
					ended = time.Now()
					return nil
				})
				if !errors.Is(err, ErrLost) || ended.Before(lease.cutAt) {
					t.Fatalf("got %v, %s after the cut; want ErrLost, and not before it", err, ended.Sub(lease.cutAt))
				}
				if lasted := ended.Sub(lease.writes[len(lease.writes)-1]); lasted > duration*7/8 {
					t.Errorf("the term outlasted its last renewal by %s, of a lease of %s", lasted, duration)
				}
			})
		})
	}
}

func TestALeaderRenewsEightTimesALeaseAndHandsOnOnlyOnceItHasStopped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lease := &slowLease{cutAt: time.Now().Add(time.Hour)}
		e := electionOf(lease)
		ctx, stop := context.WithTimeout(t.Context(), duration)
		defer stop()
		err := e.Campaign(ctx, func(term context.Context) error {
			<-term.Done()
			time.Sleep(2 * duration)
			if leader, _ := e.Leader(); leader != (Leader{Self: true, Address: "192.0.2.1:8444"}) {
				t.Errorf("while it stops, the leader is %+v", leader)
			}
			return nil
		})
		if leader, _ := e.Leader(); err != nil || leader != (Leader{}) || lease.record.HolderIdentity != "" {
			t.Errorf("got %v, with the leader %+v and the holder %q", err, leader, lease.record.HolderIdentity)
		}
		// Three leases' time, and the release.
		if writes := len(lease.writes); writes < 3*8+1 || writes > 3*8+2 {
			t.Errorf("the Lease was written %d times", writes)
		}
	})
}
