package links

import (
	"errors"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	uplinkv1 "github.com/regatta-dev/regatta/proto/regatta/uplink/v1"
)

// state says whether a link takes calls and placements. Only one that is up does.
type state int

const (
	stateUp     state = iota
	stateSilent       // until the agent's next message
	stateClosed       // for good
)

// liveness is what the arrival of an agent's messages shows, whatever they say.
type liveness struct {
	state     state
	sequence  uint64
	lastHeard time.Time
	clock     agentClock
	roundTrip roundTrip
}

// observe takes in a message that arrives now, from an agent that last spoke age ago.
func (l *liveness) observe(message *uplinkv1.AgentMessage, now time.Time, age time.Duration) error {
	l.sequence++
	if message.GetSequence() != l.sequence {
		return status.Errorf(codes.InvalidArgument, "got message %d where %d was due", message.GetSequence(), l.sequence)
	}
	if l.state == stateSilent {
		l.state = stateUp
	}
	l.lastHeard = now.Add(-age)
	l.clock.observe(message.GetClock().AsDuration(), now)
	return nil
}

// watch marks the cluster silent when it is, and returns when the link has ended.
func (k *link) watch() {
	timer := time.NewTimer(min(checkInterval, k.opts.SilentAfter-k.quiet()))
	defer timer.Stop()
	for {
		select {
		case <-k.life.Done():
			return
		case <-timer.C:
		}
		if err := k.revoked(); err != nil {
			k.life.end(err)
		}
		k.forgetOverdue(time.Now())
		limit := k.silentAfter()
		quiet := k.checkSilence(limit)
		if quiet >= hangUpAfter*limit || (quiet >= limit && k.wire.Err() != nil) {
			k.life.end(errors.New("nothing was heard for " + quiet.Round(time.Second).String()))
		}
		next := checkInterval
		if quiet < limit {
			next = min(next, limit-quiet)
		}
		timer.Reset(next)
	}
}

// checkSilence returns how long the agent has been quiet. It keeps the lock
// while it tells the view, so that a message cannot slip in between.
func (k *link) checkSilence(limit time.Duration) time.Duration {
	k.mu.Lock()
	defer k.mu.Unlock()
	quiet := time.Since(k.liveness.lastHeard)
	if quiet >= limit && k.liveness.state == stateUp {
		k.liveness.state = stateSilent
		k.session.Silence()
		k.calls.failAll() // not those of other replicas, which judge silence for themselves
	}
	return quiet
}

// heard reports whether the agent has spoken recently enough to count as up.
func (k *link) heard() bool { return k.quiet() < k.silentAfter() }

func (k *link) silentAfter() time.Duration { return k.opts.SilentAfter + k.allowance() }

func (k *link) quiet() time.Duration {
	k.mu.Lock()
	defer k.mu.Unlock()
	return time.Since(k.liveness.lastHeard)
}

func (k *link) allowance() time.Duration {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.liveness.roundTrip.allowance()
}
