package allocator

import "errors"

// ReasonDomain is the domain of the reasons in a gRPC status.
const ReasonDomain = "regatta.dev"

type namedError struct {
	reason string
	err    error
}

// namedErrors spells the reasons that the hub has too as the hub does.
func namedErrors() []namedError {
	return []namedError{
		{"OUTCOME_UNKNOWN", ErrUnknownOutcome},
		{"NO_CAPACITY", ErrNoCapacity},
		{"CONTENTION", ErrContention},
		{"OVERLOADED", ErrOverloaded},
		{"UNAVAILABLE", ErrUnavailable},
		{"UNCONFIRMED", ErrUnconfirmed},
		{"REQUEST_ID_REUSED", ErrIDReused},
		{"ALLOCATION_ENDED", ErrEnded},
	}
}

// ReasonOf returns the word by which callers tell whether to retry, or "" if err has none.
func ReasonOf(err error) string {
	for _, named := range namedErrors() {
		if errors.Is(err, named.err) {
			return named.reason
		}
	}
	return ""
}

// ErrorOf is the inverse of ReasonOf. It returns nil for a reason that it does not know.
func ErrorOf(reason string) error {
	for _, named := range namedErrors() {
		if named.reason == reason {
			return named.err
		}
	}
	return nil
}
