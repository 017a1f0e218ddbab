// Package routing_test allocates through a real hub from three real clusters.
// Tests that break something run one at a time, before the parallel ones.
package routing_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
	"github.com/regatta-dev/regatta/test/internal/rig"
)

var sandbox *rig.Sandbox

func TestMain(m *testing.M) {
	rig.Main(m, &sandbox, rig.Options{
		Clusters: []string{"ap", "eu", "us"}, Hubs: 1,
		// Every test runs across renewals. A busy machine does not look like a cut, nor the
		// pause before the hub redials a restarted etcd like an outage, which ids do not outlive.
		HubArgs:   []string{"--agent-certificate-lifetime=20s", "--retry-grace=2s", "--attempt-patience=2s", "--etcd-timeout=1m"},
		AgentArgs: []string{"--ping-endpoint=udp://ping.example:50000"},
	})
}

const template = `template: {spec: {ports: [{containerPort: 7654}], template: {spec: {containers: [{name: game, image: game}]}}}}`

// game is one test's namespace, in which the fleet is called arena.
type game struct {
	t         *testing.T
	ns        string
	allocator hubv1.AllocatorClient
	views     hubv1.ViewsClient
}

func newGame(t *testing.T) *game {
	t.Helper()
	g := &game{t: t, ns: sandbox.Namespace(t)}
	g.dial()
	g.apply("AllocationRoute", "ranked", "fleets: [{name: arena}]")
	return g
}

func (g *game) dial() {
	conn := sandbox.DialHub(g.t, "hub-1", sandbox.AdminToken(g.t))
	g.allocator, g.views = hubv1.NewAllocatorClient(conn), hubv1.NewViewsClient(conn)
}

func (g *game) apply(kind, name, spec string) {
	g.t.Helper()
	cmd := sandbox.Command(g.t, "apply", "-f", "-")
	cmd.Stdin = strings.NewReader(fmt.Sprintf("{apiVersion: regatta.dev/v1, kind: %s, metadata: {name: %s, namespace: %s}, spec: {%s}}", kind, name, g.ns, spec))
	if _, err := rig.Output(cmd); err != nil {
		g.t.Fatal(err)
	}
}

// fleets makes a Fleet by hand in each cluster, and waits until the hub sees it Ready.
func (g *game) fleets(name string, replicas map[string]int32) {
	g.t.Helper()
	for cluster, count := range replicas {
		sandbox.Cluster(cluster).Apply(g.t, g.ns, fmt.Sprintf("{apiVersion: agones.dev/v1, kind: Fleet, metadata: {name: %s}, spec: {replicas: %d, %s}}", name, count, template))
	}
	g.awaitReady(name, replicas)
}

func (g *game) awaitReady(name string, want map[string]int32) {
	g.t.Helper()
	rig.Eventually(g.t, func() error {
		for cluster, count := range want {
			if seen := g.seen(name, cluster); !seen.GetUp() || seen.GetFleet().GetCounts().GetReady() != count {
				return fmt.Errorf("the hub has %s in %s as {%v}, want %d Ready", name, cluster, seen, count)
			}
		}
		return nil
	})
}

// seen returns nil unless the hub answers, and knows the fleet there.
func (g *game) seen(name, cluster string) *hubv1.FleetInCluster {
	list, _ := g.views.ListFleets(g.t.Context(), &hubv1.ListFleetsRequest{Namespace: g.ns})
	for _, fleet := range list.GetFleets() {
		for _, part := range fleet.GetClusters() {
			if fleet.GetName() == name && part.GetCluster() == cluster {
				return part
			}
		}
	}
	return nil
}

// request prefers eu, then us, then ap.
func (g *game) request(id string) *hubv1.AllocateRequest {
	return &hubv1.AllocateRequest{Namespace: g.ns, Route: "ranked", RequestId: id, Players: []*hubv1.Player{{Latencies: map[string]*durationpb.Duration{
		"eu": durationpb.New(20 * time.Millisecond), "us": durationpb.New(90 * time.Millisecond), "ap": durationpb.New(200 * time.Millisecond),
	}}}}
}

// insist retries as the reasons' rules allow, which a loaded machine may call for.
func (g *game) insist(ctx context.Context, request *hubv1.AllocateRequest) (*hubv1.AllocateResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	for {
		server, err := g.allocator.Allocate(ctx, request)
		if status.Code(err) != codes.Unavailable {
			return server, err
		}
		time.Sleep(100 * time.Millisecond)
	}
}

func (g *game) allocate(request *hubv1.AllocateRequest) *hubv1.AllocateResponse {
	g.t.Helper()
	server, err := g.insist(g.t.Context(), request)
	if err != nil {
		g.t.Fatalf("Allocate(%v): %v", request, err)
	}
	return server
}

func (g *game) servers(cluster string) []agonesv1.GameServer {
	g.t.Helper()
	var list agonesv1.GameServerList
	if err := sandbox.Cluster(cluster).List(g.t.Context(), &list, client.InNamespace(g.ns)); err != nil {
		g.t.Fatal(err)
	}
	return list.Items
}

// allocated returns, in order, the Allocated servers that the clusters store.
func (g *game) allocated() []string {
	g.t.Helper()
	var names []string
	for _, cluster := range sandbox.Clusters() {
		for _, gs := range g.servers(cluster.Name) {
			if gs.Status.State == agonesv1.StateAllocated && gs.Live() {
				names = append(names, gs.Name)
			}
		}
	}
	slices.Sort(names)
	return names
}

// awaitOnly waits until these servers are Allocated, and no other.
func (g *game) awaitOnly(want ...string) {
	g.t.Helper()
	slices.Sort(want)
	rig.Eventually(g.t, func() error {
		if got := g.allocated(); !slices.Equal(got, want) {
			return fmt.Errorf("the clusters have allocated %v, and the callers were given %v", got, want)
		}
		return nil
	})
}

func awaitMetric(t *testing.T, line string) {
	t.Helper()
	rig.Eventually(t, func() error {
		if !strings.Contains(sandbox.Metrics(t, "hub-1"), line) {
			return fmt.Errorf("the hub does not export %s", line)
		}
		return nil
	})
}

func awaitUp(t *testing.T, clusters ...string) {
	t.Helper()
	for _, cluster := range clusters {
		awaitMetric(t, fmt.Sprintf("regatta_cluster_up{clustername=%q} 1", cluster))
	}
}
