package replicas_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/resolver"
	"google.golang.org/grpc/resolver/manual"
	"google.golang.org/grpc/status"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
	"github.com/regatta-dev/regatta/test/internal/rig"
)

// matchmaker allocates from one fleet as the manual says to: with an id, and
// again at the next replica when that may help. Each try gets twice the time, after
// twice the pause, so that retries do not swamp a slow machine.
type matchmaker struct {
	namespace, token string
	tryFor           time.Duration
	// clients each know every replica, and prefer the one of their own index.
	clients []hubv1.AllocatorClient
	// stays repeats a first OUTCOME_UNKNOWN where it was given: that replica works,
	// and the next may be the one that hangs.
	stays bool

	mu sync.Mutex
	// failures counts the tries that were repeated, by what they were told.
	failures map[string]int
	// mute is the replica that last let a try time out, if any: one that works answers in time.
	mute int
}

func newMatchmaker(t testing.TB, namespace string, tryFor time.Duration) *matchmaker {
	t.Helper()
	m := &matchmaker{namespace: namespace, token: sandbox.AdminToken(t), tryFor: tryFor, failures: map[string]int{}, mute: -1}
	addresses := hubAddresses(t)
	for i := range addresses {
		var state resolver.State
		for _, address := range slices.Concat(addresses[i:], addresses[:i]) {
			state.Addresses = append(state.Addresses, resolver.Address{Addr: address, ServerName: address})
		}
		replicas := manual.NewBuilderWithScheme("replicas")
		replicas.InitialState(state)
		conn, err := grpc.NewClient("replicas:///hub", grpc.WithResolvers(replicas), grpc.WithTransportCredentials(credentials.NewTLS(sandbox.HubTLS(t))))
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = conn.Close() })
		m.clients = append(m.clients, hubv1.NewAllocatorClient(conn))
	}
	return m
}

// try makes one call.
func (m *matchmaker) try(ctx context.Context, replica int, id string, limit time.Duration) (string, error) {
	ctx, cancel := context.WithTimeout(metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+m.token), limit)
	defer cancel()
	server, err := m.clients[replica%len(m.clients)].Allocate(ctx, &hubv1.AllocateRequest{Namespace: m.namespace, Fleet: "arena", RequestId: id})
	return server.GetGameServerName(), err
}

// allocate also waits out an empty fleet, which is replacing a server that was taken back.
func (m *matchmaker) allocate(ctx context.Context, replica int, id string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, rig.Timeout)
	defer cancel()
	for try := 0; ; try++ {
		replica = m.firstFrom(replica)
		server, err := m.try(ctx, replica, id, m.tryFor<<min(try, 4))
		if code := status.Code(err); ctx.Err() != nil || (code != codes.Unavailable && code != codes.DeadlineExceeded && code != codes.ResourceExhausted) {
			return server, err
		}
		m.noteFailure(replica, err)
		if !m.stays || try > 0 || hubv1.ReasonOf(err) != hubv1.Reason_OUTCOME_UNKNOWN {
			replica++
		}
		time.Sleep(25 * time.Millisecond << min(try, 4))
	}
}

func (m *matchmaker) firstFrom(replica int) int {
	m.mu.Lock()
	defer m.mu.Unlock()
	if replica%len(m.clients) == m.mute {
		replica++
	}
	return replica % len(m.clients)
}

func (m *matchmaker) noteFailure(replica int, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.failures[fmt.Sprint(status.Code(err), "/", hubv1.ReasonOf(err))]++
	if status.Code(err) == codes.DeadlineExceeded {
		m.mute = replica
	}
}

// awaitOnly waits until the cluster has allocated these servers, which must all differ, and no other.
func (m *matchmaker) awaitOnly(t testing.TB, given ...string) {
	t.Helper()
	rig.Eventually(t, func() error {
		var servers agonesv1.GameServerList
		if err := sandbox.Cluster("eu").List(t.Context(), &servers, client.InNamespace(m.namespace)); err != nil {
			return err
		}
		excess := map[string]int{}
		for _, gs := range servers.Items {
			if gs.Status.State == agonesv1.StateAllocated && gs.Live() {
				excess[gs.Name]++
			}
		}
		for _, name := range given {
			excess[name]--
		}
		if maps.DeleteFunc(excess, func(_ string, n int) bool { return n == 0 }); len(excess) > 0 {
			return fmt.Errorf("these were allocated more or less often than callers were given them: %v", excess)
		}
		return nil
	})
}
