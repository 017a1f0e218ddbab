package multicluster

import (
	"strings"
	"testing"
	"testing/synctest"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	"github.com/regatta-dev/regatta/internal/alloc"
	allocationpb "github.com/regatta-dev/regatta/proto/allocation"
)

func TestARemoteFailureKeepsARetryRule(t *testing.T) {
	for name, tc := range map[string]struct {
		said error
		want alloc.Reason
		code codes.Code
	}{
		"a reason that both have is kept": {alloc.ReasonOverloaded.Err(), alloc.ReasonOverloaded, codes.Unavailable},
		"silent clusters hold nothing":    {alloc.ReasonClustersSilent.Err(), alloc.ReasonUnavailable, codes.Unavailable},
		"nor does a call that never left": {errNoConnection, alloc.ReasonUnavailable, codes.Unavailable},
		"a broken link may hold a server": {status.Error(codes.Unavailable, ""), alloc.ReasonOutcomeUnknown, codes.Unavailable},
		"so may a call that timed out":    {status.Error(codes.DeadlineExceeded, ""), alloc.ReasonOutcomeUnknown, codes.Unavailable},
		"a refusal keeps its code":        {status.Error(codes.PermissionDenied, ""), alloc.ReasonRefused, codes.PermissionDenied},
	} {
		t.Run(name, func(t *testing.T) {
			err := remoteError("the hub", tc.said)
			if reason, code := alloc.ReasonOf(err), alloc.Status(err).Code(); reason != tc.want || code != tc.code {
				t.Errorf("got %s and %v, want %s and %v", reason, code, tc.want, tc.code)
			}
		})
	}
}

func TestTryEndpoints(t *testing.T) {
	answers := map[string]error{
		"silent": status.Error(codes.DeadlineExceeded, ""), "empty": status.Error(codes.ResourceExhausted, ""),
		"busy": alloc.ReasonOverloaded.Err(), "down": errNoConnection,
	}
	for name, tc := range map[string]struct {
		state            agonesv1.GameServerState
		endpoints, asked string
		want             alloc.Reason
	}{
		"one endpoint speaks for its cluster":      {ready, "empty good", "empty", alloc.ReasonNoCapacity},
		"an empty OK is no server":                 {ready, "blank good", "blank", alloc.ReasonNoCapacity},
		"a silent endpoint is passed over":         {ready, "silent good", "silent good", alloc.ReasonAllocated},
		"but may hold a server":                    {ready, "silent empty", "silent empty", alloc.ReasonOutcomeUnknown},
		"and ends a re-allocation":                 {allocated, "silent good", "silent", alloc.ReasonOutcomeUnknown},
		"which goes past those that took nothing":  {allocated, "down busy good", "down busy good", alloc.ReasonAllocated},
		"a busy endpoint is asked three times":     {ready, "busy", "busy busy busy", alloc.ReasonOverloaded},
		"one that cannot be reached is asked once": {ready, "down", "down", alloc.ReasonUnavailable},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var asked []string
				call := func(address string) (*allocationpb.AllocationResponse, error) {
					host := strings.TrimSuffix(address, ":443")
					asked = append(asked, host)
					if host == "good" {
						return &allocationpb.AllocationResponse{GameServerName: "far-0"}, nil
					}
					return &allocationpb.AllocationResponse{}, answers[host]
				}
				_, err := tryEndpoints(t.Context(), new(requestFor(tc.state)), strings.Fields(tc.endpoints), call)
				if got := strings.Join(asked, " "); got != tc.asked || alloc.ReasonOf(err) != tc.want {
					t.Errorf("asked %q and got %v; want %q and %s", got, err, tc.asked, tc.want)
				}
			})
		})
	}
}
