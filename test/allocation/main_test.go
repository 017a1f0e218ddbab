// Package allocation_test tests allocation in one real cluster, through all three of its APIs.
package allocation_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"testing"

	"golang.org/x/sync/errgroup"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	allocationv1 "github.com/regatta-dev/regatta/agent/api/allocation/v1"
	"github.com/regatta-dev/regatta/internal/alloc"
	allocationpb "github.com/regatta-dev/regatta/proto/allocation"
	"github.com/regatta-dev/regatta/test/internal/rig"
)

const agent = "agent-eu"

var (
	sandbox *rig.Sandbox
	keys    *keyFolder
)

func TestMain(m *testing.M) {
	check(flag.Set("test.parallel", "8")) // most tests only wait, so the number of cores is no guide
	keys = newKeyFolder()
	defer os.RemoveAll(keys.dir)
	rig.Main(m, &sandbox, rig.Options{Hubs: 1, AgentArgs: []string{
		"--allocator-listen={address:allocator}",
		"--allocator-tls-dir=" + keys.serverDir(),
		"--allocator-client-ca-dir=" + keys.clientsDir(),
		"--ping-http-listen={address:ping-http}",
		"--ping-udp-listen={address:ping-udp}",
	}})
}

// studio is one test's namespace, and a matchmaker's connection to the allocator service.
type studio struct {
	*rig.Cluster
	t         *testing.T
	namespace string
	service   allocationpb.AllocationServiceClient
}

func newStudio(t *testing.T) *studio {
	t.Helper()
	return &studio{Cluster: sandbox.Cluster("eu"), t: t, namespace: sandbox.Namespace(t), service: dial(t, keys.client)}
}

func dial(t *testing.T, as *identity) allocationpb.AllocationServiceClient {
	t.Helper()
	conn, err := grpc.NewClient(sandbox.Address(t, agent, "allocator"), grpc.WithTransportCredentials(credentials.NewTLS(keys.clientConfig(as))))
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return allocationpb.NewAllocationServiceClient(conn)
}

// podServer runs on a simulated node, where its game can be told to make SDK calls.
func podServer() *agonesv1.GameServer {
	return parse[*agonesv1.GameServer](`
spec:
  ports: [{name: default, containerPort: 7654}]
  template: {spec: {containers: [{name: game, image: game}]}}`)
}

// devServer has no Pod, which makes it cheap in numbers.
func devServer(spec string) *agonesv1.GameServer {
	return parse[*agonesv1.GameServer](`
metadata: {annotations: {agones.dev/dev-address: 192.0.2.1}}
spec:
  ports: [{name: default, portPolicy: Static, containerPort: 7654, hostPort: 7654}]
  template: {spec: {containers: [{name: game, image: game}]}}
  ` + spec)
}

// add creates n servers, <prefix>-0 and up, and waits until all of them can be allocated.
func (s *studio) add(prefix string, n int, template *agonesv1.GameServer) {
	s.t.Helper()
	var group errgroup.Group
	group.SetLimit(8)
	for i := range n {
		gs := template.DeepCopy()
		gs.Namespace, gs.Name = s.namespace, fmt.Sprintf("%s-%d", prefix, i)
		if gs.Labels == nil {
			gs.Labels = map[string]string{}
		}
		gs.Labels["game"] = prefix
		group.Go(func() error { return s.Create(s.t.Context(), gs) })
	}
	must(s.t, group.Wait())
	s.awaitCount(agonesv1.StateReady, n, client.MatchingLabels{"game": prefix})
	s.AwaitAgent(s.t)
}

func (s *studio) inState(state agonesv1.GameServerState, options ...client.ListOption) []agonesv1.GameServer {
	s.t.Helper()
	var list agonesv1.GameServerList
	must(s.t, s.List(s.t.Context(), &list, append(options, client.InNamespace(s.namespace))...))
	var found []agonesv1.GameServer
	for _, gs := range list.Items {
		if state == anyState || gs.Status.State == state {
			found = append(found, gs)
		}
	}
	return found
}

const anyState agonesv1.GameServerState = "any"

func (s *studio) count(state agonesv1.GameServerState, want int, options ...client.ListOption) error {
	s.t.Helper()
	if got := len(s.inState(state, options...)); got != want {
		return fmt.Errorf("%d servers are in state %s, want %d", got, state, want)
	}
	return nil
}

func (s *studio) awaitCount(state agonesv1.GameServerState, want int, options ...client.ListOption) {
	s.t.Helper()
	rig.Eventually(s.t, func() error { return s.count(state, want, options...) })
}

func (s *studio) server(name string) *agonesv1.GameServer {
	s.t.Helper()
	var gs agonesv1.GameServer
	must(s.t, s.Get(s.t.Context(), client.ObjectKey{Namespace: s.namespace, Name: name}, &gs))
	return &gs
}

// create allocates through the Kubernetes API.
func (s *studio) create(manifest string, options ...client.CreateOption) (*allocationv1.GameServerAllocation, error) {
	gsa := parse[*allocationv1.GameServerAllocation](manifest)
	gsa.Namespace = s.namespace
	return gsa, s.Create(s.t.Context(), gsa, options...)
}

// wantServer allocates through the Kubernetes API, expecting the named server, or with "" none.
func (s *studio) wantServer(want, manifest string) *allocationv1.GameServerAllocation {
	s.t.Helper()
	gsa, err := s.create(manifest)
	if err != nil || gsa.Status.GameServerName != want || want == "" && gsa.Status.State != allocationv1.UnAllocated {
		s.t.Fatalf("%s: got %+v, %v; want %q", manifest, gsa.Status, err, want)
	}
	return gsa
}

// call allocates through the allocator service. Headers come as name, value.
func (s *studio) call(ctx context.Context, spec string, headers ...string) (*allocationpb.AllocationResponse, error) {
	return s.service.Allocate(metadata.AppendToOutgoingContext(ctx, headers...), s.request(spec))
}

func (s *studio) request(spec string) *allocationpb.AllocationRequest {
	parsed := parse[*allocationv1.GameServerAllocationSpec](spec)
	parsed.Default()
	return alloc.SpecToProto(s.namespace, parsed)
}

func reasonOf(err error) string {
	for _, detail := range status.Convert(err).Details() {
		if info, ok := detail.(*errdetails.ErrorInfo); ok {
			return info.GetReason()
		}
	}
	return ""
}

func parse[T any](text string) T {
	var value T
	if err := yaml.UnmarshalStrict([]byte(text), &value); err != nil {
		panic(err)
	}
	return value
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
