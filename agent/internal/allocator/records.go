package allocator

import (
	"context"
	"maps"
	"time"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	allocationv1 "github.com/regatta-dev/regatta/agent/api/allocation/v1"
	"github.com/regatta-dev/regatta/agent/internal/allocator/ledger"
	"github.com/regatta-dev/regatta/agent/internal/gameserver"
	"github.com/regatta-dev/regatta/internal/alloc"
)

// A record is what became of a key. Records are read from the servers'
// ledgers, and outlast a deleted server until the window ends. Allocator.mu guards them.
type record struct {
	server *server // nil for a key that was barred before it got one
	match  int     // the server's, when the key got it
	digest string
	at     time.Time
	ended  bool
	// unanswered is proof: this process wrote the allocation and has told nobody.
	unanswered bool
}

func (r *record) live() bool { return !r.ended && r.match == r.server.match }

// updateRecords reads the ledger of the server's next stored form, which is nil if it is gone. It needs the lock.
func (a *Allocator) updateRecords(s *server, latest *agonesv1.GameServer) {
	previous := s.ledger
	changed := latest != nil && (s.stored == nil || s.stored.Annotations[ledger.Annotation] != latest.Annotations[ledger.Annotation])
	if changed {
		s.ledger = ledger.Of(latest)
	}
	if inMatch(s.stored) && (!inMatch(latest) || previous.Opener() != s.ledger.Opener()) {
		s.match++
		if rec := a.records[previous.Opener()]; previous.Held && rec != nil && rec.server == s {
			delete(a.records, previous.Opener()) // it was told of no server, and may have another
		}
	}
	if changed {
		a.addRecords(s, inMatch(latest))
	}
	if latest == nil {
		s.ledger.Entries = nil // records keep s alive
	}
}

func (a *Allocator) addRecords(s *server, playing bool) {
	for _, e := range s.ledger.Entries {
		ended := !playing || e.Role == ledger.Ended
		switch rec := a.records[e.Key]; {
		case ended && e.Role == ledger.Opened && s.ledger.Held:
		case rec != nil && rec.server == nil && !ended: // an earlier leader's write landed after its take-back
			a.records[e.Key] = &record{server: s, match: s.match, digest: e.Digest, at: e.At, ended: true, unanswered: true}
			a.reclaims.Add(reclaim{key: e.Key, cause: neverAnswered})
		case rec == nil || rec.at.Before(e.At) || rec.server != s && rec.at.Equal(e.At) && !ended:
			a.records[e.Key] = &record{server: s, match: s.match, digest: e.Digest, at: e.At, ended: ended}
		case rec.server == s && rec.at.Equal(e.At) && ended:
			rec.ended = true
		}
	}
}

// repeat returns the server that the call's key already has, or alloc.ReasonIDNotFound.
func (a *Allocator) repeat(c *call) (*agonesv1.GameServer, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	switch rec := a.records[c.key]; {
	case rec == nil:
		return nil, alloc.ReasonIDNotFound.Err()
	case time.Since(rec.at) > a.idWindow && !rec.unanswered:
		return nil, alloc.ReasonIDNotFound.Err()
	case rec.server != nil && rec.digest != c.digest:
		return nil, alloc.ReasonIDReused.Err()
	case !rec.live():
		return nil, alloc.ReasonEnded.Err()
	default:
		c.held = !rec.server.answerable()
		return rec.server.stored, nil
	}
}

// answer is the last step before a server is returned: from here on, nobody
// can prove that the caller was not told.
func (a *Allocator) answer(ctx context.Context, key string, gs *agonesv1.GameServer) (*agonesv1.GameServer, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if err := ctx.Err(); err != nil {
		return nil, unknownOutcome(err)
	}
	if rec := a.records[key]; rec != nil {
		if rec.ended || a.pods[gs.UID] == gameserver.PodStopping {
			return nil, alloc.ReasonEnded.Err()
		}
		rec.unanswered = false
	}
	return a.readdressed(gs), nil
}

// Lookup returns the server that a key was given, as it is now. It waits for a
// request or write of that key that is under way, and never allocates.
func (a *Allocator) Lookup(ctx context.Context, k alloc.Key) (allocationv1.GameServerAllocationStatus, error) {
	key := k.Hash()
	if err := a.lockKey(ctx, key, nil); err != nil {
		return statusOf(nil, err)
	}
	defer a.leave(&call{Request: alloc.Request{ID: k.ID, Attempt: k.Attempt}, key: key})
	gs, err := a.await(ctx, key, (*server).answerable)
	if err == nil {
		gs, err = a.answer(ctx, key, gs)
	}
	return statusOf(gs, err)
}

// sweepRecords forgets old records until ctx ends.
func (a *Allocator) sweepRecords(ctx context.Context) {
	ticker := time.NewTicker(min(a.idWindow, time.Minute))
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			a.forgetBefore(time.Now().Add(-a.idWindow))
		}
	}
}

// forgetBefore spares the openers of matches that go on: a hub that has been
// cut off for long must still be able to take their servers back.
func (a *Allocator) forgetBefore(cutoff time.Time) {
	a.mu.Lock()
	defer a.mu.Unlock()
	maps.DeleteFunc(a.records, func(key string, rec *record) bool {
		opener := rec.server != nil && inMatch(rec.server.stored) && rec.server.ledger.Opener() == key
		return rec.at.Before(cutoff) && !opener
	})
}
