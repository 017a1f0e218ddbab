package bench

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"google.golang.org/protobuf/types/known/wrapperspb"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/cert"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	allocationv1 "github.com/regatta-dev/regatta/agent/api/allocation/v1"
	allocationpb "github.com/regatta-dev/regatta/proto/allocation"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

const allocationsPath = "/apis/allocation.agones.dev/v1/namespaces/" + namespace + "/gameserverallocations"

// allocatorArgs make an agent serve the allocator service over TLS, with a certificate that is written to dir.
func allocatorArgs(dir string) ([]string, error) {
	certificate, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	if err == nil {
		err = errors.Join(os.WriteFile(filepath.Join(dir, "tls.crt"), certificate, 0o600),
			os.WriteFile(filepath.Join(dir, "tls.key"), key, 0o600))
	}
	if err != nil {
		return nil, fmt.Errorf("make the allocator service's certificate: %w", err)
	}
	return []string{"--allocator-listen={address:allocator}", "--allocator-security=tls", "--allocator-tls-dir=" + dir}, nil
}

// matchmaker allocates from one Fleet by every way there is, and remembers what it was given.
type matchmaker struct {
	trial *trial
	fleet fleet

	mu    sync.Mutex
	given []string
}

// atAgent calls the allocator service.
func (m *matchmaker) atAgent(ctx context.Context, _ int) error {
	reply, err := m.askAgent(ctx, &allocationpb.GameServerSelector{}, nil)
	return m.note(reply.GetGameServerName(), err)
}

// join adds a player to a server that is Allocated already.
func (m *matchmaker) join(ctx context.Context, _ int) error {
	_, err := m.askAgent(ctx, &allocationpb.GameServerSelector{GameServerState: allocationpb.GameServerSelector_ALLOCATED},
		map[string]*allocationpb.CounterAction{"players": {Action: wrapperspb.String("Increment"), Amount: wrapperspb.Int64(1)}})
	return err
}

func (m *matchmaker) askAgent(ctx context.Context, selector *allocationpb.GameServerSelector, counters map[string]*allocationpb.CounterAction) (*allocationpb.AllocationResponse, error) {
	selector.MatchLabels = map[string]string{agonesv1.LabelFleet: m.fleet.name}
	return allocationpb.NewAllocationServiceClient(m.trial.agentConn).Allocate(ctx, &allocationpb.AllocationRequest{
		Namespace: namespace, GameServerSelectors: []*allocationpb.GameServerSelector{selector}, Counters: counters,
	})
}

// throughKubernetes creates a GameServerAllocation.
func (m *matchmaker) throughKubernetes(ctx context.Context, _ int) error {
	manifest := fmt.Appendf(nil, `{"apiVersion":"allocation.agones.dev/v1","kind":"GameServerAllocation","spec":{"selectors":[{"matchLabels":{%q:%q}}]}}`,
		agonesv1.LabelFleet, m.fleet.name)
	var reply allocationv1.GameServerAllocation
	err := read(ctx, m.trial.kube.Post().AbsPath(allocationsPath).SetHeader("Content-Type", "application/json").Body(manifest), &reply)
	if err == nil && reply.Status.State != allocationv1.Allocated {
		err = fmt.Errorf("a GameServerAllocation came back %s", reply.Status.State)
	}
	return m.note(reply.Status.GameServerName, err)
}

func (m *matchmaker) throughHub(ctx context.Context, _ int) error { return m.askHub(ctx, "") }

func (m *matchmaker) withRequestID(ctx context.Context, _ int) error {
	return m.askHub(ctx, rand.Text())
}

func (m *matchmaker) askHub(ctx context.Context, id string) error {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	reply, err := hubv1.NewAllocatorClient(m.trial.hubConn).Allocate(ctx,
		&hubv1.AllocateRequest{Namespace: namespace, Fleet: m.fleet.name, RequestId: id})
	return m.note(reply.GetGameServerName(), err)
}

func (m *matchmaker) note(server string, err error) error {
	if err != nil {
		return fmt.Errorf("allocate from Fleet %s: %w", m.fleet.name, err)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.given = append(m.given, server)
	return nil
}

// awaitHub returns when the hub knows of all the Fleet's servers.
func (m *matchmaker) awaitHub(ctx context.Context) error {
	return await(ctx, stepTimeout, func() error {
		list, err := hubv1.NewViewsClient(m.trial.hubConn).ListFleets(ctx, &hubv1.ListFleetsRequest{Namespace: namespace})
		for _, f := range list.GetFleets() {
			for _, part := range f.GetClusters() {
				if f.GetName() == m.fleet.name && part.GetUp() && int(part.GetFleet().GetCounts().GetReady()) == m.fleet.replicas {
					return nil
				}
			}
		}
		return errors.Join(fmt.Errorf("the hub does not see all of Fleet %s", m.fleet.name), err)
	})
}

// release audits what was handed out, and returns once the hub sees all of it Ready again.
func (m *matchmaker) release(ctx context.Context) error {
	if err := m.audit(ctx); err != nil {
		return err
	}
	stored, err := m.trial.stored(ctx, m.fleet, agonesv1.StateAllocated)
	if err != nil {
		return err
	}
	released := timeCalls(ctx, len(stored), m.trial.Callers, func(ctx context.Context, i int) error {
		return m.trial.kube.Patch(types.MergePatchType).AbsPath(serversPath, stored[i].Name).Body([]byte(`{"status":{"state":"Ready"}}`)).Do(ctx).Error()
	})
	if released.err != nil {
		return fmt.Errorf("make a server Ready again: %w", released.err)
	}
	m.given = nil
	if err := m.awaitMended(ctx); err != nil {
		return err
	}
	return m.awaitHub(ctx)
}

// awaitMended keeps out of the next round the write with which the agent ends a match whose state was changed by hand.
func (m *matchmaker) awaitMended(ctx context.Context) error {
	return await(ctx, stepTimeout, func() error {
		ready, err := m.trial.stored(ctx, m.fleet, agonesv1.StateReady)
		if err != nil {
			return err
		}
		for i := range ready {
			if id := ready[i].Annotations[agonesv1.AnnotationMatchID]; id != "" {
				return fmt.Errorf("server %s is Ready, and still has match %s", ready[i].Name, id)
			}
		}
		return nil
	})
}

// audit fails unless every reply named a server of its own, which is stored as Allocated.
// Speed that is had without that is worth nothing.
func (m *matchmaker) audit(ctx context.Context) error {
	stored, err := m.trial.stored(ctx, m.fleet, agonesv1.StateAllocated)
	if err != nil {
		return err
	}
	unclaimed := map[string]bool{}
	for i := range stored {
		unclaimed[stored[i].Name] = true
	}
	for _, name := range m.given {
		if !unclaimed[name] {
			return fmt.Errorf("server %s was handed out twice, or is not stored as Allocated", name)
		}
		delete(unclaimed, name)
	}
	return nil
}
