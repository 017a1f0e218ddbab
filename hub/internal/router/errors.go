package router

import (
	"fmt"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

// failureError is a failed allocation that has a reason, and so a retry rule.
type failureError struct {
	reason  hubv1.Reason
	message string
}

func fail(reason hubv1.Reason, format string, args ...any) error {
	return &failureError{reason: reason, message: fmt.Sprintf(format, args...)}
}

// Error leads with the reason, for callers that show only the message.
func (f *failureError) Error() string { return f.reason.String() + ": " + f.message }

// GRPCStatus is how gRPC sends the error.
func (f *failureError) GRPCStatus() *status.Status {
	plain := status.New(codeOf(f.reason), f.Error())
	detailed, err := plain.WithDetails(&errdetails.ErrorInfo{Domain: hubv1.ErrorDomain, Reason: f.reason.String()})
	if err != nil {
		return plain
	}
	return detailed
}

func codeOf(reason hubv1.Reason) codes.Code {
	switch reason {
	case hubv1.Reason_NO_CAPACITY:
		return codes.ResourceExhausted
	case hubv1.Reason_LATENCY_UNMET, hubv1.Reason_ALLOCATION_ENDED:
		return codes.FailedPrecondition
	case hubv1.Reason_REQUEST_ID_REUSED:
		return codes.AlreadyExists
	case hubv1.Reason_ROUTE_NOT_FOUND:
		return codes.NotFound
	case hubv1.Reason_UNCONFIRMED:
		return codes.Aborted
	default:
		return codes.Unavailable
	}
}
