package agent

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"sync"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/regatta-dev/regatta/agent/internal/servers"
)

// minLeaseDuration leaves room for the renewals, which come at an eighth of the lease.
const minLeaseDuration = 2 * time.Second

// elect makes the manager run its controllers only while it holds the Lease.
func (a *agent) elect(options *ctrl.Options, kube *rest.Config) error {
	lease := a.cfg.LeaseDuration
	if lease < minLeaseDuration {
		return fmt.Errorf("the lease duration is %s, and must be at least %s", lease, minLeaseDuration)
	}
	// A leader that cannot renew stops while its lease still has time to run.
	renewWithin := lease * 5 / 8
	holder := resourcelock.ResourceLockConfig{Identity: cmp.Or(a.cfg.ReplicaName, rand.Text())}
	lock, err := resourcelock.NewFromKubeconfig(resourcelock.LeasesResourceLock, a.cfg.Namespace, a.cfg.ServiceName, holder, kube, renewWithin)
	if err != nil {
		return fmt.Errorf("prepare the election: %w", err)
	}
	options.LeaderElection, options.LeaderElectionID = true, a.cfg.ServiceName
	options.LeaderElectionResourceLockInterface = lock
	options.LeaderElectionReleaseOnCancel = true
	options.LeaseDuration, options.RenewDeadline, options.RetryPeriod = &lease, &renewWithin, new(min(lease/8, time.Second))
	return nil
}

// caughtUpManager starts what only the leader runs once the store holds every write
// of the leader before it. Ports and request ids rest on that.
type caughtUpManager struct {
	ctrl.Manager
	store *servers.Store

	once sync.Once
	err  error
}

func (m *caughtUpManager) Add(runnable manager.Runnable) error {
	if r, ok := runnable.(manager.LeaderElectionRunnable); ok && !r.NeedLeaderElection() {
		return m.Manager.Add(runnable)
	}
	return m.Manager.Add(manager.RunnableFunc(func(ctx context.Context) error {
		m.once.Do(func() { m.err = m.store.CatchUp(ctx) })
		if m.err != nil {
			return fmt.Errorf("catch up as the new leader: %w", m.err)
		}
		return runnable.Start(ctx)
	}))
}
