package allocator

import (
	"context"
	"time"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	"github.com/regatta-dev/regatta/agent/internal/allocator/ledger"
	"github.com/regatta-dev/regatta/internal/alloc"
)

// AwaitConfirmation returns once the game has confirmed the key's allocation,
// and at once if none was asked for. It returns alloc.ReasonEnded if the match ends, or
// is taken back, first.
func (a *Allocator) AwaitConfirmation(ctx context.Context, k alloc.Key) error {
	key := k.Hash()
	_, err := a.await(ctx, key, func(s *server) bool {
		_, pending := ledger.ConfirmBy(s.stored)
		return !pending || s.ledger.Opener() != key
	})
	if alloc.ReasonOf(err) == alloc.ReasonOutcomeUnknown && ctx.Err() != nil {
		return ctx.Err()
	}
	return err
}

// hold keeps back the reply to a request that asked for confirmation. It
// returns alloc.ReasonUnconfirmed when the server is lost and the key is free for another.
func (a *Allocator) hold(ctx context.Context, c *call, gs *agonesv1.GameServer) (*agonesv1.GameServer, error) {
	if !c.held {
		return gs, nil
	}
	gs, err := a.await(ctx, c.key, (*server).answerable)
	if alloc.ReasonOf(err) == alloc.ReasonIDNotFound {
		return nil, alloc.ReasonUnconfirmed.Err()
	}
	return gs, err
}

// answerable reports whether a reply may name the server. Past its claim
// deadline, its Shutdown may be stored but not yet seen here. It needs the lock.
func (s *server) answerable() bool {
	deadline, pending := ledger.ConfirmBy(s.stored)
	overdue := pending && !s.ledger.Shared && !time.Now().Before(deadline)
	return !s.ledger.Held && !overdue
}

// await returns the key's server once it is ready, which is asked under the lock.
func (a *Allocator) await(ctx context.Context, key string, ready func(*server) bool) (*agonesv1.GameServer, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for {
		rec := a.records[key]
		switch {
		case a.term == nil:
			return nil, errNotLeader
		case rec == nil:
			return nil, alloc.ReasonIDNotFound.Err()
		case !rec.live():
			return nil, alloc.ReasonEnded.Err()
		case ready(rec.server):
			return rec.server.stored, nil
		case ctx.Err() != nil:
			return nil, unknownOutcome(ctx.Err())
		case !a.serving():
			return nil, unknownOutcome(errNotLeader)
		}
		changed, deposed := rec.server.nextChange(), a.term.Done()
		a.mu.Unlock()
		select {
		case <-changed:
		case <-deposed:
		case <-ctx.Done():
		}
		a.mu.Lock()
	}
}

// watchClaim sets the timer of a server that must be confirmed. The deadline
// is on the server, so a new leader sets the same timer. It needs the lock.
func (a *Allocator) watchClaim(s *server) {
	if s.stored == nil || !s.stored.Live() {
		return
	}
	deadline, pending := ledger.ConfirmBy(s.stored)
	switch {
	case !pending:
	case !inMatch(s.stored):
		a.reclaims.Add(reclaim{uid: s.uid, cause: neverConfirmed})
	case !s.ledger.Shared:
		if a.term == nil {
			s.foundAt = time.Now()
		}
		a.reclaims.AddAfter(reclaim{uid: s.uid, cause: neverConfirmed}, time.Until(deadline))
	}
}

// claimDue returns when an unconfirmed server is taken back. A caller has been
// told of it, so players may be on it whose game could not be heard, for want
// of an agent or of a link to its sidecar. Such a game gets time to confirm. It needs the lock.
func (a *Allocator) claimDue(s *server, deadline time.Time) time.Time {
	if _, noSidecar := s.stored.DevAddress(); noSidecar || s.ledger.Held {
		return deadline
	}
	due := s.foundAt.Add(a.retryGrace)
	if !a.settled[s.uid] {
		deadline = deadline.Add(a.retryGrace)
	}
	if due.After(deadline) {
		return due
	}
	return deadline
}
