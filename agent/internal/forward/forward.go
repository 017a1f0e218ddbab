// Package forward lets any agent replica take an allocation request. It serves
// the request itself while it leads, hands it to the leader otherwise, and holds
// it through a change of leader.
package forward

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"time"

	allocationv1 "github.com/regatta-dev/regatta/agent/api/allocation/v1"
	"github.com/regatta-dev/regatta/agent/internal/election"
	"github.com/regatta-dev/regatta/internal/alloc"
	"github.com/regatta-dev/regatta/internal/tracing"
	"github.com/regatta-dev/regatta/internal/wait"
	replicav1 "github.com/regatta-dev/regatta/proto/regatta/replica/v1"
)

const (
	// maxHeld bounds the requests that are with another replica, or waiting for a leader.
	maxHeld = 4096
	// retryPause is the time between tries of a leader that is not yet, or no longer, serving.
	retryPause = 50 * time.Millisecond
)

var errNoLeader = fmt.Errorf("%w: no agent replica leads at the moment; try again", alloc.ReasonUnavailable.Err())

type result = allocationv1.GameServerAllocationStatus

// Options configure a Forwarder.
type Options struct {
	// Local allocates on this replica, and Serving says whether it will.
	Local   alloc.Service
	Serving func() bool
	Leader  func() (election.Leader, <-chan struct{})
	// Patience is how long a request waits for a leader.
	Patience time.Duration
	// TLS verifies another replica, and Proof shows it that this one belongs.
	TLS   func() *tls.Config
	Proof []byte

	Tracer *tracing.Tracer
}

// Forwarder is an alloc.Service for the whole agent, and the leader's end of the forwarding.
type Forwarder struct {
	replicav1.UnimplementedForwardServiceServer
	options Options
	held    chan struct{}
	peer    peer
	local   wait.InFlight
}

// New returns a forwarder. Close it when no more requests can come.
func New(o Options) *Forwarder {
	return &Forwarder{options: o, held: make(chan struct{}, maxHeld), peer: peer{tls: o.TLS, proof: o.Proof}}
}

// Close ends the connection to the leader.
func (f *Forwarder) Close() { f.peer.close() }

// Drain sends later requests to the next leader, and returns once those under way
// are answered or ctx ends. Ending the term first would leave their outcome unknown.
func (f *Forwarder) Drain(ctx context.Context) { f.local.Drain(ctx) }

// Service returns the forwarder as the agent's APIs call it.
func (f *Forwarder) Service() alloc.Service { return service{f} }

type service struct{ *Forwarder }

func (s service) Allocate(ctx context.Context, request alloc.Request) (result, error) {
	began := time.Now()
	if err := request.PrepareForAgent(); err != nil {
		return result{}, err
	}
	status, err := s.here(ctx, request)
	if !errors.Is(err, errNoLeader) {
		return status, err
	}
	select {
	case s.held <- struct{}{}:
		defer func() { <-s.held }()
	default:
		return result{}, alloc.ReasonOverloaded.Err()
	}
	if request.ID == "" && request.Attempt == "" {
		request.ID = alloc.MadeUpID() // so that a repeat cannot take a second server
	}
	return s.chase(ctx, request, began.Add(request.Wait))
}

// here serves a request on this replica, or returns errNoLeader with nothing held.
func (f *Forwarder) here(ctx context.Context, request alloc.Request) (result, error) {
	if !f.options.Serving() || !f.local.Enter() {
		return result{}, errNoLeader
	}
	if request.Wait == 0 && request.ConfirmWithin == 0 {
		defer f.local.Leave()
	} else {
		f.local.Leave() // a drain does not wait for it: it goes on at the next leader
	}
	status, err := f.options.Local.Allocate(ctx, request)
	if alloc.ReasonOf(err) == alloc.ReasonUnavailable && !f.options.Serving() {
		return result{}, errNoLeader
	}
	return status, err
}

// chase follows the leadership until a leader answers, or none has for too long.
func (f *Forwarder) chase(ctx context.Context, request alloc.Request, waitUntil time.Time) (result, error) {
	var unknown error // set once any try may hold a server
	var giveUp <-chan time.Time
	for {
		request.Wait = max(time.Until(waitUntil), 0)
		leader, changed := f.options.Leader()
		status, err := f.try(ctx, request, leader, changed)
		switch {
		case errors.Is(err, errBroken):
			unknown = err
		case errors.Is(err, errNoLeader):
		case alloc.ReasonOf(err) == alloc.ReasonOverloaded, alloc.ReasonOf(err) == alloc.ReasonUnavailable:
			return result{}, cmp.Or(unknown, err) // these say nothing of an earlier try
		default:
			return status, err
		}
		if giveUp == nil {
			giveUp = time.After(f.options.Patience)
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

func (f *Forwarder) try(ctx context.Context, request alloc.Request, leader election.Leader, deposed <-chan struct{}) (result, error) {
	if leader.Self || leader.Address == "" {
		return f.here(ctx, request)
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
	return f.peer.allocate(ctx, leader.Address, request)
}
