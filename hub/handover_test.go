package hub_test

import (
	"context"
	"testing"
	"time"

	"github.com/regatta-dev/regatta/hub"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

func (a *testAgent) hangUp(h *testHub) {
	a.do(func() {
		a.streams[0].close()
		a.streams, a.stall = nil, false
	})
	h.awaitMetric(`regatta_cluster_up{clustername="` + a.name + `"} 0`)
}

func TestAnAttemptCutOffByAHandoverGetsItsServerFromTheNextLeader(t *testing.T) {
	t.Parallel()
	for name, request := range map[string]*hubv1.AllocateRequest{"with an id": withID(arena(), "match-1"), "without one": arena()} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := startHub(t, func(cfg *hub.Config) { cfg.HandoverGrace = time.Minute })
			eu := h.join("eu", fleets{"arena": 3})
			eu.do(func() { eu.stall = true })
			answered := h.begin(t.Context(), request)
			eventually(t, "the attempt", func() bool { return len(eu.live()) == 1 })

			eu.hangUp(h)
			eu.connect(h)
			got := <-answered
			if live := eu.live(); got.err != nil || len(live) != 1 || live[0] != got.server.GetGameServerName() {
				t.Errorf("got %v and %v, with %v allocated; want the one server of the first attempt", got.server, got.err, live)
			}
		})
	}
}

func TestRetriesAtASlowClusterTakeNoSecondServer(t *testing.T) {
	t.Parallel()
	h := startHub(t)
	eu := h.join("eu", fleets{"arena": 3})
	eu.do(func() { eu.stall = true })
	unanswered := 0
	eventually(t, "two tries to go unanswered", func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := h.allocate(ctx, withID(arena(), "match")); err != nil && len(eu.live()) > 0 {
			unanswered++
		}
		return unanswered == 2
	})

	eu.do(func() { eu.stall = false })
	if got := h.mustAllocate(withID(arena(), "match")).GetGameServerName(); got != "eu-1" {
		t.Errorf("got %s, want eu-1, which the first try took", got)
	}
}

func TestARetryThatABusyClusterRefusesLeavesTheFirstTryItsServer(t *testing.T) {
	t.Parallel()
	h := startHub(t)
	eu := h.join("eu", fleets{"arena": 3})
	loseReply(t, h, eu, withID(arena(), "match"))

	eu.do(func() { eu.busy = true })
	h.mustFail(withID(arena(), "match"), hubv1.Reason_OUTCOME_UNKNOWN)
	eu.do(func() { eu.busy = false })
	if got := h.mustAllocate(withID(arena(), "match")).GetGameServerName(); got != "eu-1" {
		t.Errorf("got %s, want eu-1, which the first try took", got)
	}
}

func TestARequestDoesNotWaitOutTheHandoverOfACordonedCluster(t *testing.T) {
	t.Parallel()
	h, eu, _ := euAndUS(t, 3, 0, func(cfg *hub.Config) { cfg.HandoverGrace = time.Minute })
	h.control(hubv1.ControlClustersRequest_ACTION_CORDON, "eu")
	eu.hangUp(h)
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	began := time.Now()
	if _, err := h.allocate(ctx, arena()); hubv1.ReasonOf(err) != hubv1.Reason_NO_CAPACITY || time.Since(began) > 15*time.Second {
		t.Errorf("got %v after %s, want NO_CAPACITY at once", err, time.Since(began))
	}
}

func TestAClusterThatDoesNotComeBackIsSilentAfterTheGrace(t *testing.T) {
	t.Parallel()
	h := startHub(t, func(cfg *hub.Config) { cfg.HandoverGrace = time.Second })
	h.join("eu", fleets{"arena": 3}).hangUp(h)
	h.mustFail(arena(), hubv1.Reason_CLUSTERS_SILENT)
}
