package activity

import (
	"context"
	"sync"
	"time"

	"google.golang.org/grpc"

	webv1 "github.com/regatta-dev/regatta/proto/regatta/web/v1"
)

// peerTimeout is how long a chart waits for another replica before it does without.
const peerTimeout = time.Second

// Hub is the allocations of all replicas. It serves this one's to the others.
type Hub struct {
	webv1.UnimplementedTalliesServer

	Own *Recorder
	// Peers returns a connection to each replica that can be reached, and the number of other replicas in all.
	Peers func() (reachable []*grpc.ClientConn, others int)
}

// Read answers another replica.
func (h *Hub) Read(_ context.Context, request *webv1.ReadRequest) (*webv1.ReadResponse, error) {
	return &webv1.ReadResponse{Steps: h.Own.Read(request.GetNamespaces())}, nil
}

// Chart covers some namespaces, or with none, all. It says how many replicas it lacks.
func (h *Hub) Chart(ctx context.Context, namespaces []string) *webv1.Activity {
	ctx, cancel := context.WithTimeout(ctx, peerTimeout)
	defer cancel()
	peers, others := h.Peers()
	answers := make(chan Steps, len(peers))
	var calls sync.WaitGroup
	for _, conn := range peers {
		calls.Go(func() {
			if answer, err := webv1.NewTalliesClient(conn).Read(ctx, &webv1.ReadRequest{Namespaces: namespaces}); err == nil {
				answers <- answer.GetSteps()
			}
		})
	}
	calls.Wait()
	close(answers)

	all, counted := h.Own.Read(namespaces), int32(1)
	for answer := range answers {
		all.Add(answer)
		counted++
	}
	chart := all.Chart(time.Now())
	chart.Replicas, chart.ReplicasCounted = int32(others+1), counted
	return chart
}
