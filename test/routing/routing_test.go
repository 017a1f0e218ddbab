package routing_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
	"github.com/regatta-dev/regatta/test/internal/rig"
)

func TestPlacementWeightsAndTiersOrderTheClusters(t *testing.T) {
	t.Parallel()
	g := newGame(t)
	g.apply("GlobalFleet", "arena", "fleet: {"+template+`}, capacity: {replicas: 18}, placement: {targets: [
		{clusterSelector: {matchLabels: {region: eu}}, weight: 3, maxReplicas: 12},
		{clusterSelector: {matchLabels: {region: us}}, weight: 1, maxReplicas: 4},
		{clusterSelector: {}, tier: 1}]}`)
	g.fleets("lobby", map[string]int32{"ap": 1})
	g.awaitReady("arena", map[string]int32{"eu": 12, "us": 4, "ap": 2})

	explained, err := g.allocator.Explain(t.Context(), &hubv1.AllocateRequest{Namespace: g.ns, Fleet: "arena"})
	if err != nil {
		t.Fatal(err)
	}
	eu, us, ap := explained.GetClusters()[0], explained.GetClusters()[1], explained.GetClusters()[2]
	if eu.GetRank() != 1 || us.GetRank() != 1 || eu.GetWeight() != 3*us.GetWeight() || ap.GetRank() != 2 {
		t.Errorf("the ranking is %v, want eu and us drawn 3 to 1, then ap", explained)
	}
	var order []string
	for i := range 18 {
		order = append(order, g.allocate(&hubv1.AllocateRequest{Namespace: g.ns, Fleet: "arena", RequestId: fmt.Sprint(i)}).GetCluster())
	}
	if slices.Index(order, "ap") != 16 {
		t.Errorf("served from %v, want ap only once the others are empty", order)
	}
	if server := g.allocate(&hubv1.AllocateRequest{Namespace: g.ns, Fleet: "lobby", RequestId: "lobby"}); server.GetCluster() != "ap" {
		t.Errorf("the fleet that only ap has was served from %s", server.GetCluster())
	}
}

func TestAServerThatNobodyClaimsIsTakenBack(t *testing.T) {
	t.Parallel()
	g := newGame(t)
	g.fleets("arena", map[string]int32{"eu": 2})
	kept := g.allocate(g.request("no-deadline"))
	request := g.request("unclaimed")
	request.ClaimDeadline = durationpb.New(2 * time.Second)
	g.allocate(request)
	g.awaitOnly(kept.GetGameServerName())
	if _, err := g.insist(t.Context(), request); hubv1.ReasonOf(err) != hubv1.Reason_ALLOCATION_ENDED {
		t.Errorf("a repeat got %v, want ALLOCATION_ENDED", err)
	}
}

func TestAnotherServerIsTriedWhenAGameDoesNotConfirm(t *testing.T) {
	t.Parallel()
	g := newGame(t)
	g.fleets("arena", map[string]int32{"eu": 3})
	request := g.request("match")
	request.ConfirmWithin = durationpb.New(8 * time.Second)
	var server *hubv1.AllocateResponse
	done := make(chan error, 1)
	go func() {
		var err error
		server, err = g.insist(t.Context(), request)
		done <- err
	}()

	var tried []string
	rig.Eventually(t, func() error {
		for _, name := range g.allocated() {
			if !slices.Contains(tried, name) {
				if tried = append(tried, name); len(tried) > 1 { // the first game never confirms
					sandbox.Cluster("eu").Annotate(t, g.ns, name, rig.Call, "Allocate")
				}
			}
		}
		if len(done) == 0 {
			return fmt.Errorf("no reply after trying %v", tried)
		}
		return nil
	})
	if err := <-done; err != nil || server.GetGameServerName() == tried[0] {
		t.Fatalf("got %v, %v; want a server other than %s", server, err, tried[0])
	}
	g.awaitOnly(server.GetGameServerName())
}

func TestWaitingRequestsWakeAFleetFromZero(t *testing.T) {
	t.Parallel()
	g := newGame(t)
	held := strings.Replace(template, "template: {spec: {containers", "template: {metadata: {annotations: {"+rig.ReadyAfter+": never}}, spec: {containers", 1)
	g.apply("GlobalFleet", "arena", "fleet: {"+held+"}, capacity: {buffer: 0, maxReplicas: 2}, placement: {regions: {eu: 1}}")
	g.awaitReady("arena", map[string]int32{"eu": 0})

	names, errs := make(chan string, 3), make(chan error, 3)
	quitter, quit := context.WithCancel(t.Context())
	defer quit()
	for i, ctx := range []context.Context{t.Context(), quitter, t.Context()} {
		request := g.request(fmt.Sprint("match-", i))
		request.Wait = durationpb.New(2 * time.Minute)
		go func() {
			if server, err := g.insist(ctx, request); err != nil {
				errs <- err
			} else {
				names <- server.GetGameServerName()
			}
		}()
	}
	awaitMetric(t, "regatta_waiting_requests 3")
	g.awaitScheduled(2)
	quit()
	if err := <-errs; status.Code(err) != codes.Canceled {
		t.Fatal(err)
	}
	awaitMetric(t, "regatta_waiting_requests 2")
	for _, gs := range g.servers("eu") {
		sandbox.Cluster("eu").Annotate(t, g.ns, gs.Name, rig.Call, "Ready")
	}
	var answered []string
	for len(answered) < 2 {
		select {
		case name := <-names:
			answered = append(answered, name)
		case err := <-errs:
			t.Fatal(err)
		}
	}
	g.awaitOnly(answered...)
	if count := len(g.servers("eu")); count != 2 {
		t.Errorf("the fleet has %d servers, and its maximum is 2", count)
	}

	for _, name := range answered {
		sandbox.Cluster("eu").Annotate(t, g.ns, name, rig.Call, "Shutdown")
	}
	rig.Eventually(t, func() error {
		if left := g.servers("eu"); len(left) > 0 {
			return fmt.Errorf("%d servers remain", len(left))
		}
		return nil
	})
}

func (g *game) awaitScheduled(want int32) {
	g.t.Helper()
	rig.Eventually(g.t, func() error {
		if counts := g.seen("arena", "eu").GetFleet().GetCounts(); counts.GetScheduled() != want {
			return fmt.Errorf("the counts are {%v}, want %d Scheduled", counts, want)
		}
		return nil
	})
}

func TestAClusterAllocatesFromAnotherThroughTheHub(t *testing.T) {
	t.Parallel()
	g := newGame(t)
	g.fleets("arena", map[string]int32{"us": 1})
	const allocation = `{apiVersion: allocation.agones.dev/v1, kind: GameServerAllocation,
  metadata: {annotations: {regatta.dev/request-id: match}}, spec: {multiClusterSetting: {enabled: true}}}`
	var got string
	rig.Eventually(t, func() (err error) {
		got, err = sandbox.Cluster("eu").TryKubectl(t, allocation, "create", "-n", g.ns, "-f", "-", "-o", "jsonpath={.status.source} {.status.gameServerName}")
		return err
	})
	if source, name, _ := strings.Cut(got, " "); source != "us" {
		t.Errorf("got %q, want a server from us", got)
	} else {
		g.awaitOnly(name)
	}
}

func TestCertificatesAreRenewedUnaided(t *testing.T) {
	t.Parallel()
	certificate := func() string {
		return sandbox.Cluster("eu").Kubectl(t, "get", "secret", "-n", "regatta-system", "regatta-agent-hub", "-o", `jsonpath={.data.tls\.crt}`)
	}
	before := certificate()
	rig.Eventually(t, func() error {
		time.Sleep(time.Second) // each look starts a kubectl
		if certificate() == before {
			return errors.New("the certificate has not been renewed")
		}
		return nil
	})
	awaitUp(t, "eu")
}
