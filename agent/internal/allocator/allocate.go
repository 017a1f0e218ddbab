package allocator

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"maps"
	"strings"
	"time"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	allocationv1 "github.com/regatta-dev/regatta/agent/api/allocation/v1"
	"github.com/regatta-dev/regatta/agent/internal/allocator/ledger"
	"github.com/regatta-dev/regatta/internal/alloc"
)

const (
	// workTimeout bounds a request beyond the waits that it asks for.
	workTimeout = 30 * time.Second
	// sidecarBookkeeping starts the annotations that order a game's SDK calls.
	sidecarBookkeeping = "regatta.dev/sdk-"
)

// A call is one run of Allocate.
type call struct {
	alloc.Request
	key, digest string
	change      change
	lane        lane
	waitUntil   time.Time
	// held says that the server just found for the call awaits its game's confirmation.
	held bool
	// unsettled is the job whose write the call did not outlive, if any.
	unsettled *job
}

// Allocate returns a server that is stored as Allocated, or an error with a
// reason, or ctx's. The request must have been prepared.
func (a *Allocator) Allocate(ctx context.Context, r alloc.Request) (allocationv1.GameServerAllocationStatus, error) {
	if r.DryRun {
		return statusOf(a.preview(&r))
	}
	c := &call{Request: r, change: change{&r.Spec, a.maxListCapacity}, lane: laneOf(&r), waitUntil: time.Now().Add(r.Wait)}
	if r.Key().Anonymous() {
		c.key = newToken() // so that its server too can be taken back
	} else {
		c.key, c.digest = r.Key().Hash(), r.AgentDigest()
	}

	gate := a.active
	if r.Wait > 0 || r.ConfirmWithin > 0 {
		gate = a.patient
	}
	if !gate.enter(c.lane) {
		return statusOf(nil, alloc.ReasonOverloaded.Err())
	}
	defer gate.leave(c.lane)

	ctx, cancel := context.WithTimeout(ctx, workTimeout+r.Wait+alloc.MaxConfirmTries*r.ConfirmWithin)
	defer cancel()
	if err := a.lockKey(ctx, c.key, cancel); err != nil {
		return statusOf(nil, err)
	}
	defer a.leave(c)
	return statusOf(a.serve(ctx, c))
}

func (a *Allocator) serve(ctx context.Context, c *call) (*agonesv1.GameServer, error) {
	for range alloc.MaxConfirmTries {
		gs, err := a.repeat(c)
		if alloc.ReasonOf(err) == alloc.ReasonIDNotFound {
			gs, err = a.place(ctx, c)
		}
		if err != nil {
			return nil, err
		}
		if gs, err = a.hold(ctx, c, gs); alloc.ReasonOf(err) == alloc.ReasonUnconfirmed {
			continue
		} else if err != nil {
			return nil, err
		}
		return a.answer(ctx, c.key, gs)
	}
	return nil, alloc.ReasonUnconfirmed.Err()
}

// leave gives up the call's key, unless a write is still unsettled: then the
// key stays pinned until the writer knows what became of it.
func (a *Allocator) leave(c *call) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if c.unsettled != nil && !c.unsettled.finished {
		c.unsettled.abandoned = true
		return
	}
	a.release(c)
}

// release frees the call's key, and sees to a server that nobody was told of. It needs the lock.
func (a *Allocator) release(c *call) {
	a.unlockKey(c.key)
	if rec := a.records[c.key]; rec != nil && rec.unanswered {
		grace := a.retryGrace
		if c.Key().Anonymous() {
			grace = 0 // no repeat can come
		}
		a.reclaims.AddAfter(reclaim{key: c.key, cause: neverAnswered}, grace)
	}
}

// preview returns the server as the request would leave it.
func (a *Allocator) preview(r *alloc.Request) (*agonesv1.GameServer, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.serving() {
		return nil, errNotLeader
	}
	choice, ok := a.index.Pick(r.Namespace, &r.Spec, a.random)
	if !ok {
		return nil, alloc.ReasonNoCapacity.Err()
	}
	gs, _ := change{&r.Spec, a.maxListCapacity}.apply(a.readdressed(choice.Server), time.Now())
	return gs, nil
}

var errNotLeader = fmt.Errorf("%w: this agent replica is not the leader; try again", alloc.ReasonUnavailable.Err())

func unknownOutcome(cause error) error {
	return alloc.ReasonOutcomeUnknown.Errorf("%v (%v)", alloc.ReasonOutcomeUnknown.Err(), cause)
}

// newToken returns a random value of the same form as a key's hash.
func newToken() string {
	var token [alloc.KeyHashBytes]byte
	_, _ = rand.Read(token[:]) // never fails
	return base64.RawURLEncoding.EncodeToString(token[:])
}

// statusOf describes a server to a caller. The result shares memory with the store: it is only to be read.
func statusOf(gs *agonesv1.GameServer, err error) (allocationv1.GameServerAllocationStatus, error) {
	if err != nil {
		return allocationv1.GameServerAllocationStatus{}, err
	}
	annotations := maps.Clone(gs.Annotations)
	maps.DeleteFunc(annotations, func(key, _ string) bool {
		return key == ledger.Annotation || strings.HasPrefix(key, sidecarBookkeeping)
	})
	return allocationv1.GameServerAllocationStatus{
		State:          allocationv1.Allocated,
		GameServerName: gs.Name,
		Ports:          gs.Status.Ports,
		Address:        gs.Status.Address,
		Addresses:      gs.Status.Addresses,
		NodeName:       gs.Status.NodeName,
		Source:         allocationv1.SourceLocal,
		Metadata:       &allocationv1.Metadata{Labels: gs.Labels, Annotations: annotations},
		Counters:       gs.Status.Counters,
		Lists:          gs.Status.Lists,
	}, nil
}
