package links

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/regatta-dev/regatta/hub/internal/view"
	"github.com/regatta-dev/regatta/internal/tracing"
	uplinkv1 "github.com/regatta-dev/regatta/proto/regatta/uplink/v1"
)

const (
	// checkInterval is the longest between two looks for a revocation.
	checkInterval = time.Second
	// hangUpAfter is how many periods of silence a stream survives, so that a
	// short stall costs no reconnection.
	hangUpAfter = 4
)

// agentStream is an agent's stream, or a relay of one.
type agentStream interface {
	Send(*uplinkv1.HubMessage) error
	Recv() (*uplinkv1.AgentMessage, error)
}

// link is one stream. When a replica takes the stream away, the link outlives
// it until the cluster is back on another or is found silent: the cluster stays
// up, and its calls wait.
type link struct {
	cluster  string
	stream   agentStream
	tracer   *tracing.Tracer
	revoked  func() error
	answered *answeredQueues
	// relayed says that the stream comes from the replica that holds the agent's.
	relayed       bool
	certificate   []byte
	epoch         int64
	agentPatience time.Duration
	session       *view.Session

	// life is the link's, which end ends, and wire is the stream's, which drop also does.
	life, wire context.Context //nolint:containedctx // they are what a link is
	end, drop  context.CancelCauseFunc
	wake       chan struct{} // holds a value when there is something to send

	mu        sync.Mutex
	sequence  uint64
	lastHeard time.Time
	clock     agentClock
	roundTrip roundTrip
	silent    bool
	closed    bool
	lastCall  uint64
	// pending holds a channel for each call that awaits its result. Closing one
	// says that none will come. Callers bound their number.
	pending map[uint64]chan *uplinkv1.Result
	// borrowed are the unanswered calls of other replicas, until they are overdue.
	borrowed   map[uint64]borrowedCall
	relays     map[*relay]struct{}
	calls      []*uplinkv1.Call
	placements map[view.Key]*uplinkv1.Placement
	demand     map[view.Key]int32 // this replica's own
	demandSent bool
}

func (l *Links) newLink(ctx context.Context, cluster string, stream agentStream, revoked func() error) *link {
	k := &link{
		cluster: cluster, stream: stream, revoked: revoked, wake: make(chan struct{}, 1), demandSent: true,
		tracer: l.opts.Tracer, answered: l.answered,
		pending:    map[uint64]chan *uplinkv1.Result{},
		borrowed:   map[uint64]borrowedCall{},
		relays:     map[*relay]struct{}{},
		placements: map[view.Key]*uplinkv1.Placement{},
	}
	k.life, k.end = context.WithCancelCause(ctx)
	k.wire, k.drop = context.WithCancelCause(k.life)
	return k
}

// run returns why the stream must end. The handler's return then cancels the
// stream, which ends both goroutines.
func (k *link) run() error {
	go k.receive()
	go k.send()
	<-k.wire.Done()
	return context.Cause(k.wire)
}

// admit checks a message, and notes that the agent lived age ago.
func (k *link) admit(message *uplinkv1.AgentMessage, age time.Duration) error {
	if err := view.Check(message); err != nil {
		return status.Error(codes.InvalidArgument, err.Error())
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.sequence++
	if message.GetSequence() != k.sequence {
		return status.Errorf(codes.InvalidArgument, "got message %d where %d was due", message.GetSequence(), k.sequence)
	}
	now := time.Now()
	k.lastHeard, k.silent = now.Add(-age), false
	k.clock.observe(message.GetClock().AsDuration(), now)
	return nil
}

func (k *link) receive() {
	for {
		message, err := k.stream.Recv()
		if err != nil {
			k.broke(err)
			return
		}
		if err := k.admit(message, 0); err != nil {
			k.end(err)
			return
		}
		// Counts come first: a result releases what was subtracted from them.
		if err := k.session.Apply(message); err != nil {
			k.end(status.Error(codes.InvalidArgument, err.Error()))
			return
		}
		k.deliver(message)
	}
}

// broke ends the link only if the stream's failure says that the agent has gone.
func (k *link) broke(err error) {
	switch {
	case k.wire.Err() != nil:
	case k.relayed && !errors.Is(err, io.EOF):
		k.drop(err)
	default:
		k.end(err)
	}
}

// watch marks the cluster silent when it is, and returns when the link has ended.
func (k *link) watch(silentAfter time.Duration) {
	timer := time.NewTimer(min(checkInterval, silentAfter-k.quiet()))
	defer timer.Stop()
	for {
		select {
		case <-k.life.Done():
			return
		case <-timer.C:
		}
		if err := k.revoked(); err != nil {
			k.end(err)
		}
		k.forgetOverdue(time.Now())
		silentAfter := silentAfter + k.allowance()
		quiet := k.checkSilence(silentAfter)
		if quiet >= hangUpAfter*silentAfter || (quiet >= silentAfter && k.wire.Err() != nil) {
			k.end(errors.New("nothing was heard for " + quiet.Round(time.Second).String()))
		}
		next := checkInterval
		if quiet < silentAfter {
			next = min(next, silentAfter-quiet)
		}
		timer.Reset(next)
	}
}

// checkSilence returns how long the agent has been quiet. It holds the lock
// while it tells the view, so that a message cannot slip in between.
func (k *link) checkSilence(silentAfter time.Duration) time.Duration {
	k.mu.Lock()
	defer k.mu.Unlock()
	quiet := time.Since(k.lastHeard)
	if quiet >= silentAfter && !k.silent {
		k.session.Silence()
		k.fallSilent()
	}
	return quiet
}

func (k *link) quiet() time.Duration {
	k.mu.Lock()
	defer k.mu.Unlock()
	return time.Since(k.lastHeard)
}

// heard reports whether the agent has spoken within silentAfter, and the link's allowance.
func (k *link) heard(silentAfter time.Duration) bool { return k.quiet() < silentAfter+k.allowance() }

func (k *link) allowance() time.Duration {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.roundTrip.allowance()
}

func (k *link) close() {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.closed = true
	for _, call := range k.borrowed {
		call.span.End(ErrNoAnswer)
	}
	k.fallSilent()
}

// fallSilent fails this replica's calls. Other replicas judge silence for themselves.
func (k *link) fallSilent() {
	k.silent = true
	for _, result := range k.pending {
		close(result)
	}
	clear(k.pending)
}
