package hub_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/regatta-dev/regatta/hub"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

func waiting(request *hubv1.AllocateRequest, wait time.Duration) *hubv1.AllocateRequest {
	request.Wait = durationpb.New(wait)
	return request
}

func (a *testAgent) awaitDemand(t *testing.T, want int32) {
	t.Helper()
	eventually(t, fmt.Sprintf("a demand of %d in %s", want, a.name), a.is(func() bool { return a.demand == want }))
}

func TestWaitersAreDemandAndAreServedInOrder(t *testing.T) {
	t.Parallel()
	h := startHub(t)
	eu := h.join("eu", fleets{"arena": 0})
	var answers []<-chan answer
	var cancels []func()
	for i, id := range []string{"", "quitter", "third", ""} {
		ctx, cancel := context.WithCancel(t.Context())
		answers, cancels = append(answers, h.begin(ctx, waiting(withID(arena(), id), time.Minute))), append(cancels, cancel)
		eu.awaitDemand(t, int32(i+1))
	}
	cancels[1]()
	eu.awaitDemand(t, 3)

	for served, turn := range []int{0, 2, 3} {
		eu.do(func() { eu.ready["arena"]++ })
		h.mustFail(arena(), hubv1.Reason_NO_CAPACITY) // a newcomer does not jump the queue
		if got, want := <-answers[turn], fmt.Sprint("eu-", served+1); got.server.GetGameServerName() != want {
			t.Fatalf("waiter %d got %v, want %s", turn, got, want)
		}
	}
	eu.awaitDemand(t, 0)
	h.awaitMetric("regatta_waiting_requests 0")
}

func TestDemandGoesToTheBestClusterWithRoomToGrow(t *testing.T) {
	t.Parallel()
	h, eu, us := euAndUS(t, 0, 0)
	eu.do(func() { eu.max = 2 })
	for range 3 {
		h.begin(t.Context(), waiting(nearEU(), time.Minute))
	}
	eventually(t, "two to wait in eu and one in us", func() bool {
		return eu.is(func() bool { return eu.demand == 2 })() && us.is(func() bool { return us.demand == 1 })()
	})
	eu.streams[0].close()
	us.awaitDemand(t, 3)
}

func TestAWaiterThatCannotBeServedHoldsUpNobody(t *testing.T) {
	t.Parallel()
	h := startHub(t)
	eu := h.join("eu", fleets{"arena": 1})
	picky := waiting(arena(), time.Minute)
	picky.Selectors = []*hubv1.Selector{{MatchLabels: map[string]string{"agones.dev/sdk-map": "dust"}}}
	h.begin(t.Context(), picky)
	h.awaitMetric("regatta_waiting_requests 1")
	h.mustAllocate(waiting(arena(), time.Minute))
	if live := eu.live(); len(live) != 1 {
		t.Errorf("allocated %v, want one server", live)
	}
}

func TestAWaiterKeepsItsServerWhenItsOnlyClusterBlinks(t *testing.T) {
	t.Parallel()
	h := startHub(t)
	eu := h.join("eu", fleets{"arena": 1})
	request := waiting(withID(arena(), "match"), time.Minute)
	eu.do(func() { eu.stall = true })
	first := h.begin(t.Context(), request)
	eventually(t, "the attempt", func() bool { return len(eu.live()) == 1 })
	eu.streams[0].close()
	if got := <-first; hubv1.ReasonOf(got.err) != hubv1.Reason_OUTCOME_UNKNOWN {
		t.Fatalf("got %v, want OUTCOME_UNKNOWN", got)
	}
	eu.do(func() { eu.stall = false })
	eu.connect(h)
	if server := h.mustAllocate(request); server.GetGameServerName() != "eu-1" {
		t.Errorf("the retry got %s, want eu-1", server.GetGameServerName())
	}
}

func TestAWaitEnds(t *testing.T) {
	t.Parallel()
	h := startHub(t, func(cfg *hub.Config) { cfg.MaxWaiting = 2 })
	h.applyRoute("fleets: [{name: arena}], latencyCaps: [{max: 50ms, until: 300ms}, {max: 120ms}]", "eu", "us")
	eu, _ := h.join("eu", fleets{"arena": 0}), h.join("us", fleets{"arena": 1})

	t.Run("when a cap loosens", func(t *testing.T) {
		if server := h.mustAllocate(waiting(nearEU(), time.Minute)); server.GetCluster() != "us" {
			t.Errorf("served from %s, want us", server.GetCluster())
		}
	})
	t.Run("with its reason when the time is up", func(t *testing.T) {
		h.mustFail(waiting(withID(arena(), "match"), 50*time.Millisecond), hubv1.Reason_NO_CAPACITY)
		eu.awaitDemand(t, 0)
	})
	t.Run("at once when too many wait", func(t *testing.T) {
		h.begin(t.Context(), waiting(nearEU(), time.Minute))
		eu.awaitDemand(t, 1)
		h.mustFail(waiting(nearEU(), time.Minute), hubv1.Reason_OVERLOADED)
	})
}
