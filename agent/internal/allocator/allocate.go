package allocator

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	allocationv1 "github.com/regatta-dev/regatta/agent/api/allocation/v1"
	"github.com/regatta-dev/regatta/agent/internal/allocator/ledger"
)

const (
	// workTimeout bounds a request beyond the waits that it asks for.
	workTimeout = 30 * time.Second
	// maxCandidates is how many games get the chance to confirm one request.
	maxCandidates = 3
	// sidecarBookkeeping starts the annotations that order a game's SDK calls.
	sidecarBookkeeping = "regatta.dev/sdk-"
)

// A call is one run of Allocate.
type call struct {
	Request
	key, digest string
	change      change
	lane        lane
	waitUntil   time.Time
	// held says that the server just found for the call awaits its game's confirmation.
	held bool
	// unsettled is the job whose write the call did not outlive, if any.
	unsettled *job
}

// Allocate returns a server that is stored as Allocated, or one of this
// package's errors, or ctx's.
func (a *Allocator) Allocate(ctx context.Context, r Request) (allocationv1.GameServerAllocationStatus, error) {
	if err := r.Prepare(); err != nil {
		return statusOf(nil, err)
	}
	if r.DryRun {
		return statusOf(a.preview(&r))
	}
	c := &call{Request: r, change: change{&r.Spec, a.maxListCapacity}, lane: laneOf(&r), waitUntil: time.Now().Add(r.Wait)}
	if r.Key().anonymous() {
		c.key = newToken() // so that its server too can be taken back
	} else {
		c.key, c.digest = r.Key().Hash(), r.digest()
	}

	gate := a.active
	if r.Wait > 0 || r.Confirm > 0 {
		gate = a.patient
	}
	if !gate.enter(c.lane) {
		return statusOf(nil, ErrOverloaded)
	}
	defer gate.leave(c.lane)

	ctx, cancel := context.WithTimeout(ctx, workTimeout+r.Wait+maxCandidates*r.Confirm)
	defer cancel()
	if err := a.lockKey(ctx, c.key, cancel); err != nil {
		return statusOf(nil, err)
	}
	defer a.leave(c)
	return statusOf(a.serve(ctx, c))
}

func (a *Allocator) serve(ctx context.Context, c *call) (*agonesv1.GameServer, error) {
	for range maxCandidates {
		gs, err := a.repeat(c)
		if errors.Is(err, ErrNotFound) {
			gs, err = a.place(ctx, c)
		}
		if err != nil {
			return nil, err
		}
		if gs, err = a.hold(ctx, c, gs); errors.Is(err, ErrUnconfirmed) {
			continue
		} else if err != nil {
			return nil, err
		}
		return a.answer(ctx, c.key, gs)
	}
	return nil, ErrUnconfirmed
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
		if c.Key().anonymous() {
			grace = 0 // no repeat can come
		}
		a.reclaims.AddAfter(reclaim{key: c.key, cause: neverAnswered}, grace)
	}
}

// preview returns the server as the request would leave it.
func (a *Allocator) preview(r *Request) (*agonesv1.GameServer, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.serving() {
		return nil, errNotLeader
	}
	choice, ok := a.index.Pick(r.Namespace, &r.Spec, a.random)
	if !ok {
		return nil, ErrNoCapacity
	}
	gs, _ := change{&r.Spec, a.maxListCapacity}.apply(a.readdressed(choice.Server), time.Now())
	return gs, nil
}

func unknownOutcome(cause error) error { return fmt.Errorf("%w (%v)", ErrUnknownOutcome, cause) } //nolint:errorlint // the cause's own meaning, that nothing is held, must not show through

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
