package allocator

import (
	"context"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/regatta-dev/regatta/agent/internal/allocator/ledger"
	"github.com/regatta-dev/regatta/internal/wait"
)

// Leftovers carries unfinished take-backs from a leader that has lost its lease to the next allocator
// of the same process. It holds only those of requests with no id. Another leader may since have answered
// a repeat of any other request, but these cannot be repeated, so even a follower may finish them.
// There is at most one for each server. The zero value is empty.
type Leftovers struct {
	mu    sync.Mutex
	queue []leftover
}

type leftover struct {
	name types.NamespacedName
	key  string // of the request that opened the match, or tried to
	// indeterminate is its write, if that may still land.
	indeterminate *batch
}

// add keeps a write whose outcome is unknown, if it opens a match for a request with no id.
func (l *Leftovers) add(s *server, b *batch) {
	if j := b.parts[0].job; j.opens() && j.Key().Anonymous() {
		l.push(leftover{name: s.name, key: j.key, indeterminate: b})
	}
}

func (l *Leftovers) push(left leftover) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.queue = append(l.queue, left)
}

func (l *Leftovers) pop() (left leftover, ok bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.queue) == 0 {
		return leftover{}, false
	}
	left = l.queue[0]
	l.queue = l.queue[1:]
	return left, true
}

// keepLeftovers adds the take-backs that the term has left undone.
func (a *Allocator) keepLeftovers() {
	a.mu.Lock()
	defer a.mu.Unlock()
	for key, rec := range a.records {
		if rec.state == recordRevoked && rec.origin == originNone {
			a.opts.Leftovers.push(leftover{name: rec.server.name, key: key})
		}
	}
}

// TakeBackLeftovers returns once Options.Leftovers is empty, or ctx has ended. It needs no leadership.
func (a *Allocator) TakeBackLeftovers(ctx context.Context) {
	for ctx.Err() == nil {
		left, ok := a.opts.Leftovers.pop()
		if !ok {
			return
		}
		if err := a.takeBackLeftover(ctx, left); err != nil && !apierrors.IsNotFound(err) {
			a.opts.Log.WarnContext(ctx, "cannot take back a server yet", "error", err)
			a.opts.Leftovers.push(left)
			wait.Sleep(ctx, longestPause)
		}
	}
}

func (a *Allocator) takeBackLeftover(ctx context.Context, left leftover) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if b := left.indeterminate; b != nil {
		if _, err := a.opts.Store.Update(ctx, b.seen, b.fence()); !apierrors.IsConflict(err) {
			return err
		}
	}
	gs, err := a.opts.Store.Refresh(ctx, left.name)
	if err != nil {
		return err
	}
	// Only the proof is passed to the rule: a deadline for confirming is the leader's to judge.
	l := ledger.Of(gs)
	l.ConfirmBy = time.Time{}
	next, _ := decide(&snapshot{allocated: inMatch(gs), ledger: &l, opener: record{state: recordRevoked, origin: originNone}})
	if l.Opener().Key != left.key || next != stepTakeBackUnanswered {
		return nil
	}
	return a.writeReclaim(ctx, gs, takenBack(gs, detailUnanswered))
}
