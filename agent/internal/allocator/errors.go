package allocator

import (
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/util/validation/field"
)

// After any of these errors, or a context's own, the request holds no server.
var (
	// ErrInvalid means that the request can never succeed. It may be an *InvalidError.
	ErrInvalid = errors.New("invalid request")
	// ErrNoCapacity means that no server matched, for as long as the request would wait.
	ErrNoCapacity = errors.New("no game server matches the request")
	// ErrContention means that other writers kept changing the chosen servers.
	ErrContention = errors.New("other writers kept changing the chosen game servers; try again")
	// ErrOverloaded means that too many requests are under way.
	ErrOverloaded = errors.New("too many allocations are under way; try again shortly")
	// ErrUnavailable means that this replica is not the leader, or cannot write.
	ErrUnavailable = errors.New("allocation is unavailable")
	// ErrUnconfirmed means that none of the games tried confirmed in time.
	ErrUnconfirmed = errors.New("no game confirmed the allocation in time")
)

// These errors are about an earlier use of the request's key.
var (
	// ErrIDReused means that the key belongs to a request with another spec.
	ErrIDReused = errors.New("the request id was already used for a different request")
	// ErrEnded means that the key's match is over, or its server was taken back.
	ErrEnded = errors.New("the allocation made for this request id has ended; use a new id")
	// ErrNotFound means that nothing is known of the key.
	ErrNotFound = errors.New("no allocation is known for this request id")
)

// ErrUnknownOutcome means that the request may hold a server. A repeat of its
// key gets that server; without one in time, the server is taken back.
var ErrUnknownOutcome = errors.New("the outcome of the allocation is unknown; repeat it with the same request id")

var errNotLeader = fmt.Errorf("%w: this agent replica is not the leader; try again", ErrUnavailable)

// InvalidError lists the faults of a request.
type InvalidError struct{ Faults field.ErrorList }

func (e *InvalidError) Error() string {
	return fmt.Sprintf("%v: %v", ErrInvalid, e.Faults.ToAggregate())
}

// Unwrap returns ErrInvalid.
func (e *InvalidError) Unwrap() error { return ErrInvalid }
