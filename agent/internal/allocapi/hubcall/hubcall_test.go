package hubcall

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/regatta-dev/regatta/internal/alloc"
	uplinkv1 "github.com/regatta-dev/regatta/proto/regatta/uplink/v1"
)

func TestACallThatArrivesLateNeverReachesTheAllocator(t *testing.T) {
	ctx, cancel := context.WithDeadline(t.Context(), time.Now().Add(-time.Millisecond))
	defer cancel()
	call := &uplinkv1.Call{Attempt: "a", Action: &uplinkv1.Call_Allocate_{Allocate: &uplinkv1.Call_Allocate{}}}
	if got := (Handler{}).Perform(ctx, call).GetOutcome(); got != uplinkv1.Result_OVERLOADED {
		t.Errorf("got %v, want OVERLOADED", got)
	}
}

func TestOnlyTheAllocatorsWordShowsThatNothingWasWritten(t *testing.T) {
	for err, want := range map[error]uplinkv1.Result_Outcome{
		alloc.ReasonNoCapacity.Err():  uplinkv1.Result_NO_CAPACITY,
		alloc.ReasonContention.Err():  uplinkv1.Result_OVERLOADED,
		alloc.ReasonIDNotFound.Err():  uplinkv1.Result_ENDED,
		errors.New("something novel"): uplinkv1.Result_UNKNOWN,
		fmt.Errorf("%w: %w", alloc.ReasonOutcomeUnknown.Err(), context.DeadlineExceeded): uplinkv1.Result_UNKNOWN,
	} {
		if got := failure(err).GetOutcome(); got != want {
			t.Errorf("%q is sent as %v, want %v", err, got, want)
		}
	}
}
