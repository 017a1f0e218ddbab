package allocator

import (
	"context"
	"errors"
	"net"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/regatta-dev/regatta/agent/internal/allocator/ledger"
)

// settle learns what became of a write that was not acknowledged, for as long
// as that takes. It returns nil if the write took place after all,
// alloc.ReasonOutcomeUnknown if the term ends first, and otherwise cause.
func (a *Allocator) settle(term context.Context, s *server, b *batch, cause error) error {
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		landed, err := a.probe(term, s, b, apierrors.IsConflict(cause))
		switch {
		case err == nil && landed:
			return nil
		case err == nil:
			return cause
		case pause == firstPause:
			a.log.WarnContext(term, "cannot learn the outcome of an allocation; the server is withheld meanwhile", "server", s.name, "error", err)
			a.mu.Lock()
			s.stuck = true
			a.refresh(s)
			a.mu.Unlock()
		}
		select {
		case <-term.Done():
			return unknownOutcome(cause)
		case <-time.After(pause):
		}
	}
}

// probe reports whether the batch's write took place. Reading is not enough
// while the server is unchanged, since the write may still be on its way: so,
// unless a conflict has shown otherwise, a fence competes with it first.
func (a *Allocator) probe(term context.Context, s *server, b *batch, superseded bool) (landed bool, err error) {
	ctx, cancel := context.WithTimeout(term, callTimeout)
	defer cancel()
	if !superseded {
		if _, err := a.store.Update(ctx, b.seen, b.fence()); !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
			return false, err
		}
	}
	gs, err := a.store.Refresh(ctx, s.name)
	if apierrors.IsNotFound(err) {
		return false, nil
	}
	return err == nil && gs.UID == s.uid && ledger.Of(gs).Write == b.token, err
}

// refused reports whether err proves that nothing was written. Conflict and
// NotFound do not: they may answer the client's retry of a write that landed.
func refused(err error) bool {
	if dial, ok := errors.AsType[*net.OpError](err); ok {
		return dial.Op == "dial"
	}
	var status apierrors.APIStatus
	if !errors.As(err, &status) {
		return false
	}
	switch code := status.Status().Code; code {
	case http.StatusConflict, http.StatusNotFound, http.StatusRequestTimeout:
		return false
	default:
		return code >= http.StatusBadRequest && code < http.StatusInternalServerError
	}
}
