package agent

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"golang.org/x/sync/errgroup"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/regatta-dev/regatta/agent/internal/election"
)

// drainTimeout bounds how long a leader that is stopping waits for the allocations under way,
// and then how long it takes to store what only it knows of them and of ended matches.
const drainTimeout = 2 * time.Second

// splitManager keeps what only the leader runs apart from the rest, so that a replica
// can hand on the leadership and still serve. A plain manager stops both together.
type splitManager struct {
	ctrl.Manager
	queues     workqueue.MetricsProvider
	leaderOnly []manager.Runnable
	elected    chan struct{}
}

func (m *splitManager) Add(runnable manager.Runnable) error {
	if r, ok := runnable.(manager.LeaderElectionRunnable); ok && !r.NeedLeaderElection() {
		return m.Manager.Add(runnable)
	}
	m.leaderOnly = append(m.leaderOnly, runnable)
	return nil
}

func (m *splitManager) Elected() <-chan struct{} { return m.elected }

func (m *splitManager) QueueMetrics() workqueue.MetricsProvider { return m.queues }

func (a *agent) newElection(kube *rest.Config) (*election.Election, error) {
	host, port, err := net.SplitHostPort(a.cfg.SidecarListen)
	if err != nil {
		return nil, fmt.Errorf("read the address for sidecars: %w", err)
	}
	if host == "" || net.ParseIP(host).IsUnspecified() {
		ip, err := utilnet.ChooseHostInterface()
		if err != nil {
			return nil, fmt.Errorf("find the address at which other replicas reach this one (give one in --sidecar-listen): %w", err)
		}
		host = ip.String()
	}
	return election.New(election.Config{
		Kube:     kube,
		Lease:    a.cfg.objectKey(""),
		Duration: a.cfg.LeaseDuration,
		Name:     a.cfg.ReplicaName,
		Address:  net.JoinHostPort(host, port),
		Log:      a.log,
	})
}

// run serves until ctx ends. Then it hands on the leadership, serves as a follower
// while the Service forgets this replica, and stops. It also stops, with election.ErrLost,
// once it has lost the leadership and the API server answers.
func (a *agent) run(ctx context.Context) error {
	defer a.chain.Forwarder.Close()
	alive, exit := context.WithCancel(context.WithoutCancel(ctx))
	defer exit()
	group, serving := errgroup.WithContext(alive)
	candidacy, resign := context.WithCancel(serving)
	defer resign()
	defer context.AfterFunc(ctx, func() {
		a.ending.Store(new("stopping"))
		draining, cancel := context.WithTimeout(serving, drainTimeout)
		defer cancel()
		a.chain.Forwarder.Drain(draining)
		if a.link != nil {
			a.link.Drain(draining)
		}
		storing, cancel := context.WithTimeout(serving, drainTimeout)
		defer cancel()
		a.allocator.Drain(storing)
		a.recorder.Drain(storing)
		resign()
	})()

	group.Go(func() error { return a.mgr.Start(serving) })
	group.Go(func() error {
		select {
		case <-a.mgr.Manager.Elected(): // with no election of its own, that is once its caches are full
			if err := a.campaign(candidacy); err != nil {
				return err
			}
		case <-candidacy.Done():
		}
		following, cancel := context.WithTimeout(serving, a.cfg.ShutdownDelay)
		defer cancel()
		a.election.Follow(following)
		exit()
		return nil
	})
	return group.Wait()
}

// campaign leads for one term. If that is cut short, it keeps its sidecars and answers
// their reads until the API server is back: no new agent could be set up before.
func (a *agent) campaign(candidacy context.Context) error {
	err := a.election.Campaign(candidacy, a.lead)
	if !errors.Is(err, election.ErrLost) {
		return err
	}
	// If only this replica is cut off, the Service should lead to the other.
	a.ending.Store(new("lost the leader's lease, and waiting for the API server"))
	a.log.Warn("lost the leader's lease; starting afresh once the API server answers")
	if !a.election.AwaitLease(candidacy) {
		return nil
	}
	return err
}

// lead runs the controllers and the allocator for one term. They start once the store
// holds every write of the leader before, since ports and request ids rest on that.
func (a *agent) lead(term context.Context) error {
	err := a.store.CatchUp(term)
	if term.Err() != nil {
		return nil //nolint:nilerr // the end of the term is no failure
	}
	if err != nil {
		return fmt.Errorf("catch up as the new leader: %w", err)
	}
	close(a.mgr.elected)
	group, term := errgroup.WithContext(term)
	for _, runnable := range a.mgr.leaderOnly {
		group.Go(func() error { return runnable.Start(term) })
	}
	return group.Wait()
}
