// Package hubv1 is the hub's own API, regatta.hub.v1.
package hubv1

import (
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/status"
)

// ErrorDomain is the domain of the ErrorInfo that carries a Reason.
const ErrorDomain = "regatta.dev"

// ReasonOf returns the reason that an error from the hub carries, or
// Reason_REASON_UNSPECIFIED if it carries none that this package knows.
func ReasonOf(err error) Reason {
	for _, detail := range status.Convert(err).Details() {
		if info, ok := detail.(*errdetails.ErrorInfo); ok && info.GetDomain() == ErrorDomain {
			return Reason(Reason_value[info.GetReason()])
		}
	}
	return Reason_REASON_UNSPECIFIED
}
