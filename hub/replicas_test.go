package hub_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"go.etcd.io/etcd/server/v3/etcdserver/api/v3client"

	"github.com/regatta-dev/regatta/hub"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

func TestAnyReplicaAnswersForAClusterThatAnotherHolds(t *testing.T) {
	t.Parallel()
	_, a, b, c := threeReplicas(t)
	eu := a.join("eu", fleets{"arena": 3})
	awaitEU(3, b, c)

	first := b.mustAllocate(withID(arena(), "match"))
	if ready := b.eu().GetCounts().GetReady(); ready != 2 {
		t.Errorf("the replica that answered still counts %d Ready, want 2", ready)
	}
	for _, h := range []*testHub{a, c} {
		if again := h.mustAllocate(withID(arena(), "match")); again.GetGameServerName() != first.GetGameServerName() {
			t.Errorf("a repeat at another replica got %s, want %s", again.GetGameServerName(), first.GetGameServerName())
		}
	}
	awaitEU(2, a, b, c)

	// The replicas' clocks for silence are far too slow to do this.
	eu.hangUp(a)
	for _, h := range []*testHub{b, c} {
		eventually(t, "the agent's end to be relayed", func() bool { return !h.eu().GetUp() })
	}
}

func TestCallsFromEveryReplicaGetTheirOwnResults(t *testing.T) {
	t.Parallel()
	const each = 30
	_, a, b, c := threeReplicas(t)
	eu := b.join("eu", fleets{"a": each, "b": each, "c": each})
	awaitEU(3*each, a, c)
	answers := map[string][]<-chan answer{}
	for range each {
		for fleet, h := range map[string]*testHub{"a": a, "b": b, "c": c} {
			answers[fleet] = append(answers[fleet], h.begin(t.Context(), &hubv1.AllocateRequest{Namespace: namespace, Fleet: fleet}))
		}
	}
	given := map[string]bool{}
	for fleet := range answers {
		for _, answered := range answers[fleet] {
			got := <-answered
			if got.err != nil || got.server.GetFleet() != fleet || given[got.server.GetGameServerName()] {
				t.Errorf("a request for %s got %v, %v; want a server of its own", fleet, got.server, got.err)
			}
			given[got.server.GetGameServerName()] = true
		}
	}
	if live := eu.live(); len(live) != 3*each {
		t.Errorf("%d servers are allocated, want %d", len(live), 3*each)
	}
}

func TestAnAgentsNewestConnectionWinsAtEveryReplica(t *testing.T) {
	t.Parallel()
	_, a, b, c := threeReplicas(t)
	eu := a.join("eu", fleets{"arena": 3})
	awaitEU(3, b, c)

	eu.connect(b)
	<-eu.streams[0].ended
	eu.do(func() { eu.ready["arena"] = 5 })
	awaitEU(5, a, b, c)
	for _, h := range []*testHub{a, b, c} {
		h.mustAllocate(arena())
	}
}

func TestWaitersAtEveryReplicaAreOneDemand(t *testing.T) {
	t.Parallel()
	s, a, b, c := threeReplicas(t)
	eu := a.join("eu", fleets{"arena": 0})
	awaitEU(0, b, c)
	var answers []<-chan answer
	for i, h := range []*testHub{a, b, c, c} {
		answers = append(answers, h.begin(t.Context(), waiting(arena(), 5*time.Minute)))
		eu.awaitDemand(t, int32(i+1))
	}

	s.doors[c].leadTo("")
	eu.awaitDemand(t, 2)
	s.doors[c].leadTo(c.address)
	eu.awaitDemand(t, 4)

	eu.do(func() { eu.ready["arena"] = 4 })
	for _, answered := range answers {
		if got := <-answered; got.err != nil {
			t.Error(got.err)
		}
	}
	eu.awaitDemand(t, 0)
}

func TestAStoppingReplicaHandsOverItsAgentsAndTheirCalls(t *testing.T) {
	t.Parallel()
	s := newReplicaSet(t)
	b, c := s.add(), s.add()
	a := s.add() // the last to start has heard that the others take agents
	eu := a.join("eu", fleets{"arena": 3})
	awaitEU(3, b, c)
	eu.do(func() { eu.stall = true })
	answers := []<-chan answer{a.begin(t.Context(), arena()), b.begin(t.Context(), arena())}
	eventually(t, "both attempts", func() bool { return len(eu.live()) == 2 })

	go a.stop()
	<-eu.streams[0].ended
	if !b.eu().GetUp() {
		t.Error("the cluster is silent while its agent moves")
	}
	eu.do(func() { eu.streams, eu.stall = nil, false })
	eu.connect(c)
	for _, answered := range answers {
		if got := <-answered; got.err != nil || !slices.Contains(eu.live(), got.server.GetGameServerName()) {
			t.Errorf("got %v, %v; want one of %v", got.server, got.err, eu.live())
		}
	}
	if live := eu.live(); len(live) != 2 {
		t.Errorf("%v are allocated, want only the first two", live)
	}
}

func TestACallOutlivesItsRelay(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		// forget has the agent answer as if the first sending were still on its way.
		forget bool
		want   hubv1.Reason
	}{
		"and gets the server of its first sending":           {},
		"but a refusal says nothing about its first sending": {forget: true, want: hubv1.Reason_OUTCOME_UNKNOWN},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newReplicaSet(t)
			a, b := s.add(), s.add()
			eu := a.join("eu", fleets{"arena": 1})
			awaitEU(1, b)
			eu.do(func() { eu.stall = true })
			answered := b.begin(t.Context(), withID(arena(), "match"))
			eventually(t, "the attempt", func() bool { return len(eu.live()) == 1 })

			s.doors[b].leadTo("")
			eu.do(func() {
				if eu.stall, eu.streams[0].results = false, nil; tc.forget {
					clear(eu.attempts)
				}
			})
			s.doors[b].leadTo(b.address)
			if got := <-answered; hubv1.ReasonOf(got.err) != tc.want || (got.server.GetGameServerName() == "eu-1") == tc.forget {
				t.Errorf("got %v, %v; want reason %v", got.server, got.err, tc.want)
			}
		})
	}
}

func TestAnotherReplicaTakesBackWhatAGoneOneLeftOpen(t *testing.T) {
	t.Parallel()
	s := newReplicaSet(t)
	a := s.add()
	s.changes = append(s.changes, func(cfg *hub.Config) { cfg.RetryGrace = 100 * time.Millisecond })
	b := s.add()
	eu := a.join("eu", fleets{"arena": 1})
	awaitEU(1, b)
	eu.do(func() { eu.stall = true })
	// The first replica would keep the attempt for a minute.
	eventually(t, "an attempt", func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, _ = a.allocate(ctx, withID(arena(), "match"))
		return eu.is(func() bool { return len(eu.servers) == 1 })()
	})
	eu.hangUp(a)
	a.stop()
	eu.connect(b)
	eventually(t, "the take-back", func() bool { return len(eu.live()) == 0 && s.etcd.dump(t, "attempts/") == "" })
}

func TestARemovalAtOneReplicaEndsAStreamAtAnother(t *testing.T) {
	t.Parallel()
	s, a, b, c := threeReplicas(t)
	eu := a.join("eu", fleets{"arena": 1})
	awaitEU(1, b, c)
	eventually(t, "the view to be stored", func() bool { return s.etcd.dump(t, "views/") != "" })

	b.control(hubv1.ControlClustersRequest_ACTION_REMOVE, "eu")
	<-eu.streams[0].ended
	eventually(t, "the cluster to go everywhere", func() bool {
		return a.eu() == nil && b.eu() == nil && c.eu() == nil && s.etcd.dump(t, "views/") == ""
	})
}

func TestReplicasShareTheirViewsWithoutEtcd(t *testing.T) {
	t.Parallel()
	s, a, b, c := threeReplicas(t, func(cfg *hub.Config) { cfg.EtcdTimeout = time.Second })
	eu := a.join("eu", fleets{"arena": 3})
	awaitEU(3, b, c)

	s.etcd.stop()
	eu.hangUp(a)
	eu.do(func() { eu.ready["arena"] = 2 })
	eu.connect(b)
	awaitEU(2, a, c)
	a.mustAllocate(arena())
	c.mustAllocate(withID(arena(), "match"))
}

func TestAReplicaIsReadyOnlyWithTheOthersViews(t *testing.T) {
	t.Parallel()
	s := newReplicaSet(t)
	a := s.add()
	a.join("eu", fleets{"arena": 2})
	eventually(t, "the first replica's lease", func() bool { return s.etcd.dump(t, "election/") != "" })
	s.add().mustAllocate(arena())

	// One that is out of reach, but holds a lease, may be holding clusters too.
	client := v3client.New(s.etcd.server.Server)
	defer client.Close()
	const candidate = "/regatta/election/placer/unheard"
	must(client.Put(t.Context(), candidate, "127.0.0.1:1"))
	refusal := make(chan error, 1)
	late := runHubSpied(t, testConfig(t, s.use), func(key, address string) {
		if key == "listenAddress" {
			starting := &testHub{t: t, address: address, roots: a.roots}
			starting.admin = starting.dial(a.adminToken)
			go func() {
				_, err := starting.allocate(t.Context(), arena())
				must(client.Delete(t.Context(), candidate))
				refusal <- err
			}()
		}
	})
	if err := <-refusal; hubv1.ReasonOf(err) != hubv1.Reason_OVERLOADED {
		t.Errorf("a replica that lacks a view answered %v, want OVERLOADED", err)
	}
	late.mustAllocate(arena())
}

func TestAPlacerThatLacksAViewMovesNothing(t *testing.T) {
	t.Parallel()
	s := newReplicaSet(t, func(cfg *hub.Config) { cfg.SilentAfter = 2 * time.Second })
	a := s.add()
	eventually(t, "the first replica to stand", func() bool { return s.etcd.dump(t, "election/") != "" })
	b := s.add()
	eu := b.join("eu", fleets{})
	a.join("us", fleets{})
	a.join("ap", fleets{}) // so that eu is not most clusters
	a.apply(fmt.Sprintf(`{apiVersion: regatta.dev/v1, kind: GlobalFleet, metadata: {name: arena, namespace: %s}, spec: {capacity: {buffer: 3, maxReplicas: 9},
  fleet: {template: {spec: {template: {spec: {containers: [{name: game, image: game}]}}}}}}}`, namespace))
	eventually(t, "a placement to reach the cluster that the placer does not hold", eu.is(func() bool { return eu.placements > 0 }))

	// Both ways, so that it holds whichever replica places.
	s.doors[a].leadTo("")
	s.doors[b].leadTo("")
	eventually(t, "failover to freeze", func() bool { return strings.Contains(s.etcd.dump(t, "policies/"), `"frozen":true`) })
	s.doors[a].leadTo(a.address)
	s.doors[b].leadTo(b.address)
	eventually(t, "failover to thaw", func() bool { return !strings.Contains(s.etcd.dump(t, "policies/"), `"frozen":true`) })
}
