package service

import (
	"fmt"
	"net/http"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/regatta-dev/regatta/internal/alloc"
)

// statusError words a failure for gRPC, with the operator's code for finding no server.
func (s *service) statusError(err error) error {
	failure := alloc.Status(err).Proto()
	if alloc.ReasonOf(err) == alloc.ReasonNoCapacity {
		failure.Code = int32(s.unallocated)
	}
	return status.ErrorProto(failure)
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
