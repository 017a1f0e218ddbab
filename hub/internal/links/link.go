package links

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/regatta-dev/regatta/hub/internal/view"
	uplinkv1 "github.com/regatta-dev/regatta/proto/regatta/uplink/v1"
)

const (
	heartbeat = time.Second
	// hangUpAfter is how many periods of silence a stream survives, so that a
	// short stall costs no reconnection.
	hangUpAfter = 4
	// callsPerMessage keeps a message of the largest calls within an agent's limit.
	callsPerMessage = 32
)

// link is one stream.
type link struct {
	stream  uplinkv1.Uplink_ConnectServer
	end     context.CancelCauseFunc
	session *view.Session
	wake    chan struct{} // holds a value when there is something to send

	mu        sync.Mutex
	sequence  uint64
	lastHeard time.Time
	clock     agentClock
	silent    bool
	closed    bool
	lastCall  uint64
	// pending holds a channel for each call that awaits its result. Closing one
	// says that none will come. Callers bound their number.
	pending    map[uint64]chan *uplinkv1.Result
	calls      []*uplinkv1.Call
	placements map[view.Key]*uplinkv1.Placement
	demand     map[view.Key]int32
	demandSent bool
}

func newLink(stream uplinkv1.Uplink_ConnectServer, end context.CancelCauseFunc) *link {
	return &link{
		stream: stream, end: end, wake: make(chan struct{}, 1), demandSent: true,
		pending:    map[uint64]chan *uplinkv1.Result{},
		placements: map[view.Key]*uplinkv1.Placement{},
	}
}

// admit checks a message, and notes that the agent lives.
func (k *link) admit(message *uplinkv1.AgentMessage) error {
	if err := view.Check(message); err != nil {
		return status.Error(codes.InvalidArgument, err.Error())
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.sequence++
	if message.GetSequence() != k.sequence {
		return status.Errorf(codes.InvalidArgument, "got message %d where %d was due", message.GetSequence(), k.sequence)
	}
	k.lastHeard, k.silent = time.Now(), false
	k.clock.observe(message.GetClock().AsDuration(), k.lastHeard)
	return nil
}

func (k *link) receive() error {
	for {
		message, err := k.stream.Recv()
		if err != nil {
			return err
		}
		if err := k.admit(message); err != nil {
			return err
		}
		// Counts come first: a result releases what was subtracted from them.
		if err := k.session.Apply(message); err != nil {
			return status.Error(codes.InvalidArgument, err.Error())
		}
		k.deliver(message.GetResults())
	}
}

// watch marks the cluster silent when it is, and returns when the stream must end.
func (k *link) watch(ctx context.Context, silentAfter time.Duration, revoked func() error) {
	timer := time.NewTimer(min(heartbeat, silentAfter))
	defer timer.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-timer.C:
		}
		if err := revoked(); err != nil {
			k.end(err)
		}
		quiet := k.checkSilence(silentAfter)
		if quiet >= hangUpAfter*silentAfter {
			k.end(errors.New("nothing was heard for " + quiet.Round(time.Second).String()))
		}
		next := heartbeat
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

func (k *link) close() {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.closed = true
	k.fallSilent()
}

func (k *link) fallSilent() {
	k.silent = true
	for _, result := range k.pending {
		close(result)
	}
	clear(k.pending)
	k.calls = nil
}

func (k *link) send(ctx context.Context) error {
	tick := time.NewTicker(heartbeat)
	defer tick.Stop()
	for {
		// The first message, though empty, tells the agent that it was accepted.
		if err := k.stream.Send(k.nextMessage()); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-k.wake:
		case <-tick.C:
		}
	}
}

func (k *link) nextMessage() *uplinkv1.HubMessage {
	k.mu.Lock()
	defer k.mu.Unlock()
	count := min(len(k.calls), callsPerMessage)
	message := &uplinkv1.HubMessage{Calls: slices.Clone(k.calls[:count])}
	k.calls = slices.Delete(k.calls, 0, count)
	for key, placement := range k.placements {
		// One at a time, because each may be large.
		message.Placements = []*uplinkv1.Placement{placement}
		delete(k.placements, key)
		break
	}
	if !k.demandSent {
		message.Demand, k.demandSent = &uplinkv1.Demand{}, true
		for key, waiting := range k.demand {
			message.Demand.Fleets = append(message.Demand.Fleets, &uplinkv1.Demand_Fleet{Namespace: key.Namespace, Name: key.Name, Waiting: waiting})
		}
	}
	if len(k.calls)+len(k.placements) > 0 {
		k.wakeSender()
	}
	return message
}

func (k *link) wakeSender() {
	select {
	case k.wake <- struct{}{}:
	default:
	}
}

func (k *link) place(placement *uplinkv1.Placement) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.silent || k.closed {
		return false
	}
	k.placements[view.Key{Namespace: placement.GetNamespace(), Name: placement.GetName()}] = placement
	k.wakeSender()
	return true
}

func (k *link) setDemand(demand map[view.Key]int32) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if !maps.Equal(demand, k.demand) {
		k.demand, k.demandSent = demand, false
		k.wakeSender()
	}
}
