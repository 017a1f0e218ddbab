// Package forward lets any agent replica take an allocation request. It serves
// the request itself while it leads, hands it to the leader otherwise, and keeps
// it through a change of leader.
package forward

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/semaphore"

	allocationv1 "github.com/regatta-dev/regatta/agent/api/allocation/v1"
	"github.com/regatta-dev/regatta/agent/internal/election"
	"github.com/regatta-dev/regatta/internal/alloc"
	"github.com/regatta-dev/regatta/internal/tracing"
	"github.com/regatta-dev/regatta/internal/wait"
)

const (
	// maxForwarded bounds the requests that are with another replica, or waiting for a leader.
	maxForwarded = 4096
	// retryPause is the time between tries of a leader that is not yet, or no longer, serving.
	retryPause = 50 * time.Millisecond
	// minStay tells a leader that kept a request waiting from one that turned it away.
	minStay = time.Second
)

var (
	// errNoLeader means that a try found no leader, and so took no server.
	errNoLeader = fmt.Errorf("%w: no agent replica leads at the moment; try again", alloc.ReasonUnavailable.Err())
	// errNoAnswer means that a try was sent, and its answer did not come.
	errNoAnswer = fmt.Errorf("%w (the leading agent replica did not answer)", alloc.ReasonOutcomeUnknown.Err())
)

type result = allocationv1.GameServerAllocationStatus

// Options configure a Forwarder.
type Options struct {
	// Serving says whether this replica allocates.
	Serving func() bool
	// Leader returns the leader, and a channel that is closed when that changes.
	Leader func() (election.Leader, <-chan struct{})
	// LeaderTimeout is how long a request may be without a leader, each time that it loses one.
	LeaderTimeout time.Duration
	// TLS verifies another replica, and Proof shows it that this one belongs.
	TLS   func() *tls.Config
	Proof []byte

	Tracer *tracing.Tracer
}

// Forwarder is an alloc.Service for the whole agent, and the leader's end of the forwarding.
type Forwarder struct {
	options   Options
	local     alloc.Service
	transport transport

	forwarded *semaphore.Weighted
	inFlight  wait.InFlight // the requests at local for which a drain waits
}

// New returns a forwarder that calls local while this replica leads. Close it when no more requests can come.
func New(local alloc.Service, o Options) *Forwarder {
	return newForwarder(local, &connection{tls: o.TLS}, o)
}

func newForwarder(local alloc.Service, t transport, o Options) *Forwarder {
	return &Forwarder{options: o, local: local, transport: t, forwarded: semaphore.NewWeighted(maxForwarded)}
}

// Close ends the connection to the leader.
func (f *Forwarder) Close() { f.transport.close() }

// Drain sends later requests to the next leader, and returns once those under way
// are answered or ctx ends. Ending the term first would leave their outcome unknown.
func (f *Forwarder) Drain(ctx context.Context) { f.inFlight.Drain(ctx) }

// Allocate has the leader serve a prepared request.
func (f *Forwarder) Allocate(ctx context.Context, request alloc.Request) (allocationv1.GameServerAllocationStatus, error) {
	waitUntil := time.Now().Add(request.Wait)
	server, err := f.serveLocally(ctx, request)
	if !errors.Is(err, errNoLeader) {
		return server, err
	}
	if !f.forwarded.TryAcquire(1) {
		return result{}, alloc.ReasonOverloaded.Err()
	}
	defer f.forwarded.Release(1)
	if request.Key().Anonymous() {
		request.ID = alloc.MadeUpID() // so that a second try cannot take a second server
	}
	return f.followLeader(ctx, request, waitUntil)
}

// serveLocally returns errNoLeader if this replica does not lead, or stops leading before it has a server.
func (f *Forwarder) serveLocally(ctx context.Context, request alloc.Request) (result, error) {
	if !f.options.Serving() || !f.inFlight.Enter() {
		return result{}, errNoLeader
	}
	if request.Wait == 0 && request.ConfirmWithin == 0 {
		defer f.inFlight.Leave()
	} else {
		f.inFlight.Leave() // a drain does not wait for it: it goes on at the next leader
	}
	server, err := f.local.Allocate(ctx, request)
	if alloc.ReasonOf(err) == alloc.ReasonUnavailable && !f.options.Serving() {
		return result{}, errNoLeader
	}
	return server, err
}

// followLeader tries each leader in turn until one answers, or there has been none for too long.
func (f *Forwarder) followLeader(ctx context.Context, request alloc.Request, waitUntil time.Time) (result, error) {
	mayStayUntil := waitUntil.Add(alloc.MaxConfirmTries * request.ConfirmWithin)
	var unknown error // set once any try may hold a server
	var giveUp <-chan time.Time
	for {
		began := time.Now()
		request.Wait = max(waitUntil.Sub(began), 0)
		leader, changed := f.options.Leader()
		server, err := f.try(ctx, request, leader, changed)
		switch {
		case errors.Is(err, errNoAnswer) && !safeToResend(&request):
			return result{}, err
		case errors.Is(err, errNoAnswer):
			unknown = err
		case errors.Is(err, errNoLeader):
		case alloc.ReasonOf(err).Meaning().Conclusive:
			return server, err
		default:
			return result{}, cmp.Or(unknown, err)
		}

		// A request that was waiting at a leader has only now lost it. The
		// bound on such stays is what makes this loop end for a caller with no deadline.
		stayed := time.Since(began) >= minStay && began.Before(mayStayUntil)
		if giveUp == nil || stayed {
			giveUp = time.After(f.options.LeaderTimeout)
		}
		select {
		case <-changed:
		case <-time.After(retryPause):
		case <-giveUp:
			return result{}, cmp.Or(unknown, err)
		case <-ctx.Done():
			return result{}, cmp.Or(unknown, err)
		}
	}
}

// safeToResend reports whether a request may be sent again though an earlier try may hold a server.
// In this cluster, its id finds that server. But a new leader does not know which other cluster the
// last one asked, and a second re-allocation elsewhere would seat the players twice, for good.
func safeToResend(request *alloc.Request) bool {
	return !request.Spec.MultiClusterSetting.Enabled || !request.MayReallocate()
}

func (f *Forwarder) try(ctx context.Context, request alloc.Request, leader election.Leader, deposed <-chan struct{}) (result, error) {
	if leader.Self || leader.Address == "" {
		return f.serveLocally(ctx, request)
	}
	// A leader whose node has died never answers.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		select {
		case <-deposed:
			cancel()
		case <-ctx.Done():
		}
	}()
	return f.send(ctx, leader.Address, request)
}
