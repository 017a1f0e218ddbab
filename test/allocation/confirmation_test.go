package allocation_test

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	allocationpb "github.com/regatta-dev/regatta/proto/allocation"
	"github.com/regatta-dev/regatta/test/internal/rig"
)

const (
	confirmBy = "regatta.dev/confirm-by"
	// timeToConfirm is ample for a simulated game, also on a loaded machine.
	timeToConfirm = 15 * time.Second
)

func TestAClaimDeadlineTakesBackOnlyTheServerThatNeverConfirms(t *testing.T) {
	t.Parallel()
	s := newStudio(t)
	s.add("played", 1, podServer())
	s.add("forgotten", 1, podServer())
	claim := func(game string) string {
		return fmt.Sprintf(`{metadata: {annotations: {regatta.dev/claim-deadline: %v}}, spec: {selectors: [{matchLabels: {game: %s}}]}}`, timeToConfirm, game)
	}
	s.wantServer("played-0", claim("played"))
	s.Annotate(t, s.namespace, "played-0", rig.Call, "Allocate")
	s.wantServer("forgotten-0", claim("forgotten"))

	s.awaitEvent("forgotten-0", corev1.EventTypeWarning, "TakenBack")
	s.awaitCount(anyState, 1)
	if played := s.server("played-0"); played.Status.State != agonesv1.StateAllocated || played.Annotations[confirmBy] != "" {
		t.Errorf("the confirmed server is %s, with annotations %v", played.Status.State, played.Annotations)
	}
}

type answer struct {
	*allocationpb.AllocationResponse
	err error
}

func TestAHeldReplyNamesTheServerWhoseGameConfirmed(t *testing.T) {
	t.Parallel()
	s := newStudio(t)
	s.add("stuck", 1, podServer())
	s.add("loads", 1, podServer())
	answers := make(chan answer, 1)
	go func() {
		response, err := s.call(t.Context(), `selectors: [{matchLabels: {game: stuck}}, {}]`, "regatta-confirm", timeToConfirm.String())
		answers <- answer{response, err}
	}()

	rig.Eventually(t, func() error {
		if s.server("loads-0").Annotations[confirmBy] == "" {
			return fmt.Errorf("the second server of %s has not been tried", s.namespace)
		}
		return nil
	})
	if len(answers) > 0 {
		t.Fatalf("answered before any game confirmed: %+v", <-answers)
	}
	s.Annotate(t, s.namespace, "loads-0", rig.Call, "Allocate")
	if got := <-answers; got.GetGameServerName() != "loads-0" {
		t.Errorf("got %v, %v", got.AllocationResponse, got.err)
	}
	s.awaitCount(anyState, 1)
}
