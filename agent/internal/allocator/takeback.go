package allocator

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	"github.com/regatta-dev/regatta/agent/internal/allocator/ledger"
	"github.com/regatta-dev/regatta/internal/alloc"
)

// A cause is the proof that nobody is playing on an Allocated server.
type cause string

const (
	neverAnswered  cause = "nobody was told of this allocation"
	neverConfirmed cause = "the game did not confirm its allocation in time"
)

// A reclaim is a server to look at later: by key if neverAnswered, by uid if neverConfirmed.
// One that has both names a server that the key's request has left for another.
type reclaim struct {
	cause cause
	key   string
	uid   types.UID
}

// TakeBack shuts down the server of a key, for a caller who can prove that no
// answer to it was or will be used, and bars the key from getting one later.
// It spares a server that the key only re-allocated, or that has been
// allocated again since. After an error, ask again.
func (a *Allocator) TakeBack(ctx context.Context, k alloc.Key) (taken bool, err error) {
	key := k.Hash()
	a.hurry(key)
	if err := a.lockKey(ctx, key, nil); err != nil {
		return false, err
	}
	a.mu.Lock()
	if a.records[key] == nil {
		a.records[key] = &record{at: time.Now()}
	}
	s := a.records[key].end()
	a.unlockKey(key)
	a.mu.Unlock()
	return a.takeBackOpener(ctx, s, key)
}

// end makes repeats fail before the Shutdown is even sent, since it may land
// unacknowledged. It returns the record's server, if that is still in the same match. It needs the lock.
func (r *record) end() *server {
	r.ended = true
	if r.server == nil || r.match != r.server.match {
		return nil
	}
	return r.server
}

func (a *Allocator) takeBackOpener(ctx context.Context, s *server, key string) (taken bool, err error) {
	if s == nil {
		return false, nil
	}
	return a.shutDown(ctx, s, neverAnswered, func(_ *agonesv1.GameServer, opener string) bool { return opener == key })
}

var errSpared = errors.New("the server is not to be taken back")

// shutDown ends a match that only its opener was given, if it is due. All of
// that is checked against the very version that the write is guarded by.
func (a *Allocator) shutDown(ctx context.Context, s *server, why cause, due func(gs *agonesv1.GameServer, opener string) bool) (taken bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	gs, err := a.store.Mutate(ctx, s.name, s.uid, func(gs *agonesv1.GameServer) error {
		l := ledger.Of(gs)
		if !inMatch(gs) || l.Shared || l.Opener() == "" || !due(gs, l.Opener()) {
			return errSpared
		}
		gs.MarkShutdown()
		gs.SetReason(agonesv1.Reason{Cause: reasonTakenBack, Detail: string(why)})
		return nil
	})
	switch {
	case errors.Is(err, errSpared), apierrors.IsNotFound(err):
		return false, nil
	case err != nil:
		return false, fmt.Errorf("take back %s: %w", s.name, err)
	}
	a.events.Warning(gs, reasonTakenBack, "Shut down: "+string(why))
	a.log.InfoContext(ctx, "took back a server", "server", s.name, "cause", why)
	return true, nil
}

const reasonTakenBack = "TakenBack"

func (a *Allocator) runReclaims(ctx context.Context) {
	for {
		item, closed := a.reclaims.Get()
		if closed {
			return
		}
		var err error
		switch {
		case item.cause == neverConfirmed:
			err = a.reclaimUnconfirmed(ctx, item.uid)
		case item.uid != "":
			err = a.reclaimLeft(ctx, item.uid, item.key)
		default:
			err = a.reclaimUnanswered(ctx, item.key)
		}
		if err != nil && ctx.Err() == nil {
			a.log.WarnContext(ctx, "cannot take back a server yet", "error", err)
			a.reclaims.AddRateLimited(item)
		} else {
			a.reclaims.Forget(item)
		}
		a.reclaims.Done(item)
	}
}

func (a *Allocator) reclaimUnanswered(ctx context.Context, key string) error {
	var s *server
	a.mu.Lock()
	// A repeat under way will answer, or else queue the key again.
	if rec := a.records[key]; rec != nil && rec.unanswered && a.flights[key] == nil {
		s = rec.end()
	}
	a.mu.Unlock()
	_, err := a.takeBackOpener(ctx, s, key)
	return err
}

func (a *Allocator) reclaimLeft(ctx context.Context, uid types.UID, key string) error {
	a.mu.Lock()
	s := a.servers[uid]
	a.mu.Unlock()
	_, err := a.takeBackOpener(ctx, s, key)
	return err
}

func (a *Allocator) reclaimUnconfirmed(ctx context.Context, uid types.UID) error {
	a.mu.Lock()
	s := a.servers[uid]
	if s == nil {
		a.mu.Unlock()
		return nil
	}
	stored := s.stored
	deadline, pending := ledger.ConfirmBy(stored)
	due := a.claimDue(s, deadline)
	a.mu.Unlock()

	switch {
	case !pending || !stored.Live():
		return nil
	case !inMatch(stored):
		return a.dropStaleClaim(ctx, stored)
	case time.Now().Before(due):
		a.reclaims.AddAfter(reclaim{uid: uid, cause: neverConfirmed}, time.Until(due))
		return nil
	}
	_, err := a.shutDown(ctx, s, neverConfirmed, func(gs *agonesv1.GameServer, _ string) bool {
		deadline, pending := ledger.ConfirmBy(gs)
		return pending && !time.Now().Before(deadline)
	})
	return err
}

// dropStaleClaim clears the deadline of a match that ended unconfirmed, lest
// it fall on a next one that some client starts by writing the state itself.
func (a *Allocator) dropStaleClaim(ctx context.Context, seen *agonesv1.GameServer) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	want := seen.DeepCopy()
	ledger.EndMatch(want)
	if _, err := a.store.Update(ctx, seen, want); err != nil && !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
		return fmt.Errorf("clear the claim deadline of %s/%s: %w", seen.Namespace, seen.Name, err)
	}
	return nil // after a conflict, the change that caused it brings the server here again
}
