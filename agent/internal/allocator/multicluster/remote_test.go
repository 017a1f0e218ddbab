package multicluster

import (
	"testing"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/regatta-dev/regatta/internal/alloc"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

func TestTheHubsFailuresKeepARetryRule(t *testing.T) {
	for name, tc := range map[string]struct {
		code       codes.Code
		said, want string
	}{
		"a reason that both have is kept": {codes.Unavailable, "OVERLOADED", "OVERLOADED"},
		"silent clusters hold nothing":    {codes.Unavailable, "CLUSTERS_SILENT", "UNAVAILABLE"},
		"a broken link may hold a server": {codes.Unavailable, "", "OUTCOME_UNKNOWN"},
		"so may a call that timed out":    {codes.DeadlineExceeded, "", "OUTCOME_UNKNOWN"},
		"a refusal is not to be repeated": {codes.PermissionDenied, "", "FAILED"},
	} {
		t.Run(name, func(t *testing.T) {
			failure, err := status.New(tc.code, "failed").WithDetails(&errdetails.ErrorInfo{Domain: hubv1.ErrorDomain, Reason: tc.said})
			if err != nil {
				t.Fatal(err)
			}
			if got := string(alloc.ReasonOf(hubError(failure.Err()))); got != tc.want {
				t.Errorf("the reason is %q, want %q", got, tc.want)
			}
		})
	}
}
