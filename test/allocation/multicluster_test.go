package allocation_test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	multiclusterv1 "github.com/regatta-dev/regatta/agent/api/multicluster/v1"
	allocationpb "github.com/regatta-dev/regatta/proto/allocation"
	"github.com/regatta-dev/regatta/test/internal/rig"
)

// remote stands for another cluster's allocator service.
type remote struct {
	allocationpb.UnimplementedAllocationServiceServer

	address     string
	code        atomic.Uint32 // its answer; DeadlineExceeded means silence
	calls       atomic.Int32
	last        atomic.Pointer[allocationpb.AllocationRequest]
	connections sync.Map
	pause       sync.RWMutex // holds its answers while locked
}

func listen(t *testing.T) net.Listener {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

func newRemote(t *testing.T, code codes.Code) *remote {
	t.Helper()
	listener := listen(t)
	r := &remote{address: listener.Addr().String()}
	r.code.Store(uint32(code))
	server := grpc.NewServer(grpc.Creds(credentials.NewTLS(&tls.Config{
		Certificates: []tls.Certificate{newIdentity("remote", keys.authority).pair},
		ClientAuth:   tls.RequireAndVerifyClientCert,
		ClientCAs:    keys.client.pool(),
	})))
	allocationpb.RegisterAllocationServiceServer(server, r)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return r
}

func (r *remote) Allocate(ctx context.Context, request *allocationpb.AllocationRequest) (*allocationpb.AllocationResponse, error) {
	r.calls.Add(1)
	r.last.Store(request)
	caller, _ := peer.FromContext(ctx)
	r.connections.Store(caller.Addr.String(), true)
	r.pause.RLock()
	defer r.pause.RUnlock()
	code := codes.Code(r.code.Load())
	if code == codes.DeadlineExceeded {
		<-ctx.Done()
	}
	return &allocationpb.AllocationResponse{GameServerName: "far-0", Source: "local"}, status.Error(code, "as configured")
}

// link ranks the clusters, each given by its endpoints, and waits until the agent knows them all.
func (s *studio) link(clusters ...[]string) {
	s.t.Helper()
	must(s.t, s.Create(s.t.Context(), &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: s.namespace, Name: "client"},
		Data:       map[string][]byte{"tls.crt": keys.client.certPEM, "tls.key": keys.client.keyPEM},
	}))
	for i, endpoints := range clusters {
		info := multiclusterv1.ClusterConnectionInfo{ClusterName: fmt.Sprint("cluster-", i), Namespace: s.namespace}
		if endpoints != nil {
			info.AllocationEndpoints, info.SecretName, info.ServerCA = endpoints, "client", keys.authority.certPEM
		}
		must(s.t, s.Create(s.t.Context(), &multiclusterv1.GameServerAllocationPolicy{
			ObjectMeta: metav1.ObjectMeta{Namespace: s.namespace, Name: info.ClusterName},
			Spec:       multiclusterv1.GameServerAllocationPolicySpec{Priority: int32(i), Weight: 1, ConnectionInfo: info},
		}))
	}
	// The agent sees policies in order, so once it knows a later one it knows those above.
	must(s.t, s.Create(s.t.Context(), &multiclusterv1.GameServerAllocationPolicy{
		ObjectMeta: metav1.ObjectMeta{Namespace: s.namespace, Name: "unused", Labels: map[string]string{"unused": "true"}},
	}))
	rig.Eventually(s.t, func() error {
		_, err := s.call(s.t.Context(), `
multiClusterSetting: {enabled: true, policySelector: {matchLabels: {unused: "true"}}}
selectors: [{matchLabels: {game: none}}]`)
		if !strings.Contains(status.Convert(err).Message(), "weight 0") {
			return fmt.Errorf("the policy of weight 0 gives: %w", err)
		}
		return nil
	})
}

const anywhere = `multiClusterSetting: {enabled: true}`

func TestPoliciesAreTriedInOrderOverOneConnectionEach(t *testing.T) {
	t.Parallel()
	s := newStudio(t)
	s.add("near", 1, devServer(""))
	full, spare := newRemote(t, codes.ResourceExhausted), newRemote(t, codes.OK)
	s.link([]string{full.address}, nil, []string{spare.address})
	const manifest = `spec: {` + anywhere + `, metadata: {labels: {mode: duel}}}`

	s.wantServer("near-0", manifest)
	for range 3 {
		if gsa := s.wantServer("far-0", manifest); gsa.Status.Source != spare.address || gsa.Spec.Metadata.Labels["mode"] != "duel" {
			t.Errorf("the reply is %+v", gsa)
		}
	}
	if sent := spare.last.Load(); sent.GetMultiClusterSetting().GetEnabled() || sent.GetNamespace() != s.namespace || sent.GetMetaPatch().GetLabels()["mode"] != "duel" {
		t.Errorf("the other cluster was sent %v", sent)
	}
	connections := 0
	spare.connections.Range(func(_, _ any) bool { connections++; return true })
	if connections != 1 {
		t.Errorf("three calls used %d connections", connections)
	}

	spare.code.Store(uint32(codes.ResourceExhausted))
	s.wantServer("", manifest)
}

func TestAPolicyCanNameAnotherAgentAndARepeatGoesWhereItWasAnswered(t *testing.T) {
	t.Parallel()
	s := newStudio(t)
	s.add("arena", 2, devServer(""))
	preferred, agentAddress := newRemote(t, codes.ResourceExhausted), sandbox.Address(t, agent, "allocator")
	s.link([]string{preferred.address}, []string{agentAddress})

	for range 2 {
		gsa := s.wantServer("arena-0", `{metadata: {annotations: {regatta.dev/request-id: "partie n° 1"}}, spec: {`+anywhere+`}}`)
		if gsa.Status.Source != agentAddress {
			t.Errorf("source = %q", gsa.Status.Source)
		}
		preferred.code.Store(uint32(codes.OK))
	}
}

func TestADuplicateWaitsForTheClusterThatItsOriginalHasReached(t *testing.T) {
	t.Parallel()
	s := newStudio(t)
	preferred, spare := newRemote(t, codes.ResourceExhausted), newRemote(t, codes.OK)
	s.link([]string{preferred.address}, []string{spare.address})
	answers := make(chan answer, 2)
	send := func() {
		response, err := s.call(t.Context(), anywhere, "idempotency-key", "match")
		answers <- answer{response, err}
	}

	spare.pause.Lock()
	go send()
	rig.Eventually(t, func() error {
		if spare.calls.Load() == 0 {
			return errors.New("the original has not reached the spare cluster")
		}
		return nil
	})
	preferred.code.Store(uint32(codes.OK))
	go send()
	time.AfterFunc(time.Second, spare.pause.Unlock)
	for range 2 {
		if got := <-answers; got.GetSource() != spare.address {
			t.Errorf("got %v, %v; want the spare cluster's server", got.AllocationResponse, got.err)
		}
	}
}

func TestDeadEndpointsArePassedOverUntilTheyWorkAgain(t *testing.T) {
	t.Parallel()
	s := newStudio(t)
	neverShakesHands := listen(t).Addr().String()
	silent, spare := newRemote(t, codes.DeadlineExceeded), newRemote(t, codes.OK)
	s.link([]string{neverShakesHands, silent.address}, []string{spare.address})
	source := func() string {
		ctx, cancel := context.WithTimeout(t.Context(), 16*time.Second)
		defer cancel()
		response, err := s.call(ctx, anywhere)
		must(t, err)
		return response.GetSource()
	}

	for range 5 {
		if got := source(); got != spare.address {
			t.Fatalf("served by %s", got)
		}
	}
	if calls := silent.calls.Load(); calls > 1 {
		t.Errorf("the silent endpoint held up %d of 5 requests, want only the first", calls)
	}

	silent.code.Store(uint32(codes.OK))
	rig.Eventually(t, func() error {
		if got := source(); got != silent.address {
			return fmt.Errorf("still served by %s", got)
		}
		return nil
	})
}

func TestWithNoPolicyTheHubChooses(t *testing.T) {
	t.Parallel()
	s := newStudio(t)
	s.add("arena", 2, devServer(""))
	const manifest = `{metadata: {annotations: {regatta.dev/request-id: match-1}}, spec: {` + anywhere + `}}`

	// The hub learns of the servers a moment after the API server has.
	rig.Eventually(t, func() error {
		gsa, err := s.create(manifest)
		if err == nil && gsa.Status.Source != s.Name {
			return fmt.Errorf("got %+v, want a server whose source is the cluster's name", gsa.Status)
		}
		return err
	})
	s.wantServer("arena-0", manifest)
	must(t, s.count(agonesv1.StateAllocated, 1))
	s.wantServer("", `spec: {`+anywhere+`, selectors: [{matchLabels: {game: none}}]}`)
}
