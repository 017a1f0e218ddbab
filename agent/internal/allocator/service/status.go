package service

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/regatta-dev/regatta/agent/internal/allocator"
)

// maxMessage keeps a message that quotes the request within what clients accept as a header.
const maxMessage = 2000

// statusError words a failure for gRPC, with its reason as an ErrorInfo.
func (s *service) statusError(err error) error {
	failure := status.Newf(s.codeOf(err), "%.*s", maxMessage, err)
	if reason := allocator.ReasonOf(err); reason != "" {
		if detailed, err := failure.WithDetails(&errdetails.ErrorInfo{Domain: allocator.ReasonDomain, Reason: reason}); err == nil {
			failure = detailed
		}
	}
	return failure.Err()
}

func (s *service) codeOf(err error) codes.Code {
	switch {
	case errors.Is(err, allocator.ErrInvalid):
		return codes.InvalidArgument
	case errors.Is(err, allocator.ErrNoCapacity):
		return s.unallocated
	case errors.Is(err, allocator.ErrContention), errors.Is(err, allocator.ErrUnconfirmed):
		return codes.Aborted
	case errors.Is(err, allocator.ErrOverloaded), errors.Is(err, allocator.ErrUnavailable), errors.Is(err, allocator.ErrUnknownOutcome):
		return codes.Unavailable
	case errors.Is(err, allocator.ErrIDReused):
		return codes.AlreadyExists
	case errors.Is(err, allocator.ErrEnded):
		return codes.FailedPrecondition
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, context.Canceled):
		return status.FromContextError(err).Code()
	default:
		return status.Code(err) // another cluster's, or Unknown
	}
}

// codeForHTTP returns the gRPC code that REST callers see as the given status.
func codeForHTTP(httpStatus int) (codes.Code, error) {
	if httpStatus == http.StatusUnprocessableEntity {
		return codes.InvalidArgument, nil
	}
	for _, code := range []codes.Code{
		codes.ResourceExhausted, codes.OK, codes.InvalidArgument, codes.Unauthenticated, codes.PermissionDenied, codes.NotFound,
		codes.AlreadyExists, codes.Canceled, codes.Internal, codes.Unimplemented, codes.Unavailable, codes.DeadlineExceeded,
	} {
		if runtime.HTTPStatusFromCode(code) == httpStatus {
			return code, nil
		}
	}
	return 0, fmt.Errorf("the status for no match is %d; it must be 200, 400, 401, 403, 404, 409, 422, 429, 499, 500, 501, 503 or 504", httpStatus)
}
