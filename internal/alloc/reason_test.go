package alloc

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
	uplinkv1 "github.com/regatta-dev/regatta/proto/regatta/uplink/v1"
)

func TestAReasonSurvivesGRPCOnlyIfItIsPublished(t *testing.T) {
	for reason, meaning := range meanings {
		sent := status.Convert(reason.Err())
		got, named := ReasonOfStatus(sent), len(sent.Details()) > 0
		if named != meaning.Published || named && (got != reason || !strings.HasPrefix(sent.Message(), string(reason)+": ")) {
			t.Errorf("%s arrives as %s, with the message %q", reason, got, sent.Message())
		}
	}
}

func TestEveryReasonOfTheHubsAPIHasARow(t *testing.T) {
	for name, number := range hubv1.Reason_value {
		if got := hubv1.ReasonOf(Reason(name).Err()); got != hubv1.Reason(number) {
			t.Errorf("%s reaches the hub's callers as %v", name, got)
		}
	}
}

// The hub would leak such a server, and a client library would take a second.
func TestAFailureThatMayHoldAServerNeverPassesForOneThatDoesNot(t *testing.T) {
	for _, reason := range []Reason{ReasonOutcomeUnknown, ReasonOther, "FROM_A_LATER_RELEASE"} {
		if m := reason.Meaning(); !m.MayHoldServer || m.Conclusive || m.Outcome != uplinkv1.Result_UNKNOWN || m.RetrySoon {
			t.Errorf("%s means %+v", reason, m)
		}
	}
}

func TestReasonOf(t *testing.T) {
	for err, want := range map[error]Reason{
		nil: ReasonAllocated,
		fmt.Errorf("in eu: %w", ReasonEnded.Err()):                                   ReasonEnded,
		fmt.Errorf("%w: %w", context.DeadlineExceeded, ReasonOutcomeUnknown.Err()):   ReasonOutcomeUnknown,
		ReasonOutcomeUnknown.Errorf("the write failed: %v", ReasonUnavailable.Err()): ReasonOutcomeUnknown,
		context.Canceled:              ReasonCancelled,
		errors.New("something novel"): ReasonOther,
	} {
		if got := ReasonOf(err); got != want {
			t.Errorf("ReasonOf(%q) = %s, want %s", err, got, want)
		}
	}
}

func TestStatusKeepsAnotherClustersCodeAndBoundsItsMessage(t *testing.T) {
	got := Status(fmt.Errorf("in eu: %w", &Error{Reason: ReasonRefused, Code: codes.PermissionDenied, Message: strings.Repeat("x", 1<<20)}))
	if got.Code() != codes.PermissionDenied || len(got.Message()) != maxMessage {
		t.Errorf("got %v with %d bytes", got.Code(), len(got.Message()))
	}
}
