package hubcall

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/regatta-dev/regatta/agent/internal/allocator"
	"github.com/regatta-dev/regatta/agent/internal/allocator/allocatortest"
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

func TestATakeBackHasThreeOutcomes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := &allocatortest.Cluster{}
		a := allocator.New(allocator.Options{Store: cluster.Connect(), Events: allocatortest.NoEvents{}, Log: slog.New(slog.DiscardHandler)})
		a.SetNode(allocatortest.NodeName, allocatortest.ReadyNode())
		go func() { _ = a.Start(t.Context()) }()
		synctest.Wait()
		h := Handler{Allocator: a}
		want := func(attempt string, call *uplinkv1.Call, outcome uplinkv1.Result_Outcome, server string) {
			t.Helper()
			call.Namespace, call.Attempt = allocatortest.Namespace, attempt
			if got := h.Perform(t.Context(), call); got.GetOutcome() != outcome || got.GetServer().GetGameServerName() != server {
				t.Errorf("%v: got %v, want %v %s", call, got, outcome, server)
			}
		}
		for _, name := range []string{"unused", "answered"} {
			cluster.Add(name, "arena")
			want(name, &uplinkv1.Call{Action: &uplinkv1.Call_Allocate_{Allocate: &uplinkv1.Call_Allocate{}}}, uplinkv1.Result_ALLOCATED, name)
		}
		h.NoteAnswered([]*uplinkv1.Name{{Namespace: allocatortest.Namespace, Name: "answered"}})

		plain := &uplinkv1.Call{Action: &uplinkv1.Call_TakeBack_{TakeBack: &uplinkv1.Call_TakeBack{}}}
		ifUnanswered := &uplinkv1.Call{
			Action: &uplinkv1.Call_TakeBackIfUnanswered_{TakeBackIfUnanswered: &uplinkv1.Call_TakeBackIfUnanswered{}},
		}
		want("unused", ifUnanswered, uplinkv1.Result_TAKEN_BACK, "")
		want("answered", ifUnanswered, uplinkv1.Result_ALLOCATED, "answered")
		want("answered", plain, uplinkv1.Result_ALLOCATED, "answered")
		want("unknown", plain, uplinkv1.Result_ENDED, "")
	})
}
