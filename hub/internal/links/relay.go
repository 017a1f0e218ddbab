package links

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/regatta-dev/regatta/hub/internal/view"
	"github.com/regatta-dev/regatta/internal/tracing"
	peerv1 "github.com/regatta-dev/regatta/proto/regatta/peer/v1"
	uplinkv1 "github.com/regatta-dev/regatta/proto/regatta/uplink/v1"
)

const (
	relayRetry = 200 * time.Millisecond
	// relayBacklog is how many messages a replica may fall behind before it gets a snapshot instead.
	relayBacklog = 1024
	// forgetAfter is how long past its deadline a peer's call is kept. The peer has given up by then.
	forgetAfter = 30 * time.Second
)

// relay is a held stream's extension to one other replica.
type relay struct {
	// outbox never blocks the agent's stream: a full one aborts the relay.
	outbox chan *uplinkv1.AgentMessage
	abort  func()

	// Guarded by the link's mutex.
	results []*uplinkv1.Result // for the next message
	demand  *uplinkv1.Demand
}

// borrowedCall is where a call came from, and its id there.
type borrowedCall struct {
	from     *relay
	id       uint64
	span     tracing.Span
	deadline time.Duration // on the agent's clock
}

// RelayTo extends every stream that this replica holds to a peer, until ctx ends.
func (l *Links) RelayTo(ctx context.Context, peer peerv1.PeerClient) {
	var relays sync.WaitGroup
	defer relays.Wait()
	for started := map[*link]bool{}; ctx.Err() == nil; {
		held, changed := l.held()
		current := make(map[*link]bool, len(held))
		for _, k := range held {
			if current[k] = true; !started[k] {
				relays.Go(func() { k.keepRelaying(ctx, peer, l.opts.SilentAfter) })
			}
		}
		started = current
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

func (k *link) keepRelaying(ctx context.Context, peer peerv1.PeerClient, silentAfter time.Duration) {
	for {
		k.relayOnce(ctx, peer, silentAfter)
		select {
		case <-ctx.Done():
			return
		case <-k.wire.Done():
			return
		case <-time.After(relayRetry):
		}
	}
}

// relayOnce runs one relay to its end. Why it ended is of no use: the cure is
// always another, and a peer that is out of reach is reported by its greetings.
func (k *link) relayOnce(ctx context.Context, peer peerv1.PeerClient, silentAfter time.Duration) {
	var receiving sync.WaitGroup
	ctx, abort := context.WithCancel(ctx)
	r := &relay{outbox: make(chan *uplinkv1.AgentMessage, relayBacklog), abort: abort}
	defer k.removeRelay(r)
	defer receiving.Wait()
	defer abort()
	// A paused peer must not keep its demand, nor its place in this replica's memory.
	watchdog := time.AfterFunc(silentAfter, abort)
	defer watchdog.Stop()

	stream, err := peer.Relay(ctx)
	if err != nil {
		return
	}
	first := k.addRelay(r)
	if first == nil {
		return
	}
	receiving.Go(func() {
		defer abort()
		for message, err := stream.Recv(); err == nil; message, err = stream.Recv() {
			watchdog.Reset(silentAfter)
			k.borrow(r, message)
		}
	})
	for report, sequence := first, uint64(1); report != nil; report, sequence = k.nextReport(ctx, r), sequence+1 {
		report.Message.Sequence = sequence
		if stream.Send(report) != nil {
			return
		}
	}
	if k.agentHasGone() && stream.CloseSend() == nil {
		<-ctx.Done() // once the peer has read that, or the watchdog has given up on it
	}
}

// nextReport returns nil once the relay has ended, or has passed on all that the agent said.
func (k *link) nextReport(ctx context.Context, r *relay) *peerv1.Report {
	select {
	case message := <-r.outbox:
		return &peerv1.Report{Message: message}
	case <-ctx.Done():
		return nil
	case <-k.wire.Done():
		if len(r.outbox) == 0 {
			return nil
		}
		return &peerv1.Report{Message: <-r.outbox}
	}
}

// agentHasGone is false for a stream that still runs, or that a replica took away.
func (k *link) agentHasGone() bool {
	cause := context.Cause(k.wire)
	return cause != nil && !errors.Is(cause, errStopping) && !errors.Is(cause, view.ErrReplaced)
}

// addRelay returns the relay's first report, or nil if the cluster is not up. A message
// that is being applied just now may be both in it and in the outbox, which is harmless.
func (k *link) addRelay(r *relay) *peerv1.Report {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.silent || k.wire.Err() != nil {
		return nil
	}
	k.relays[r] = struct{}{}
	snapshot, now := k.session.Snapshot(), time.Now()
	snapshot.Clock = durationpb.New(k.clock.at(now))
	return &peerv1.Report{Message: snapshot, Origin: &peerv1.Origin{
		Cluster: k.cluster, Certificate: k.certificate, Epoch: k.epoch, Quiet: durationpb.New(now.Sub(k.lastHeard)),
	}}
}

func (k *link) removeRelay(r *relay) {
	k.mu.Lock()
	defer k.mu.Unlock()
	delete(k.relays, r)
	if len(r.demand.GetFleets()) > 0 {
		k.demandSent = false
		k.wakeSender()
	}
}

// borrow passes a peer's message down. Its deadlines are on the agent's clock
// already, so no time spent on the hop lets a write start late.
func (k *link) borrow(r *relay, message *uplinkv1.HubMessage) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if len(message.GetAnswered()) > 0 { // they have waited for one heartbeat already
		k.answered.add(k.cluster, message.GetAnswered()...)
		k.wakeSender()
	}
	for _, call := range message.GetCalls() {
		k.lastCall++
		k.borrowed[k.lastCall] = borrowedCall{from: r, id: call.GetId(), span: k.traceRelay(call), deadline: call.GetDeadline().AsDuration()}
		call.Id = k.lastCall
		k.calls = append(k.calls, call)
		k.wakeSender()
	}
	for _, placement := range message.GetPlacements() {
		k.queuePlacement(placement)
	}
	if message.GetDemand() != nil {
		r.demand, k.demandSent = message.GetDemand(), false
		k.wakeSender()
	}
}

// forgetOverdue bounds what is kept for an agent that reads or answers no calls.
func (k *link) forgetOverdue(now time.Time) {
	k.mu.Lock()
	defer k.mu.Unlock()
	horizon := k.clock.at(now) - forgetAfter
	for id, call := range k.borrowed {
		if call.deadline < horizon {
			call.span.End(ErrNoAnswer)
			delete(k.borrowed, id)
		}
	}
	k.calls = slices.DeleteFunc(k.calls, func(call *uplinkv1.Call) bool { return call.GetDeadline().AsDuration() < horizon })
}

// pass sends on one of the agent's messages, with the results that are this peer's.
func (r *relay) pass(message *uplinkv1.AgentMessage) {
	passed := &uplinkv1.AgentMessage{
		Clock: message.GetClock(), Results: r.results,
		Fleets: message.GetFleets(), RemovedFleets: message.GetRemovedFleets(),
		Placements: message.GetPlacements(), RemovedPlacements: message.GetRemovedPlacements(),
	}
	r.results = nil
	select {
	case r.outbox <- passed:
	default:
		r.abort()
	}
}
