package bench

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
)

const (
	fleetsPath      = "/apis/agones.dev/v1/namespaces/" + namespace + "/fleets"
	serversPath     = "/apis/agones.dev/v1/namespaces/" + namespace + "/gameservers"
	autoscalersPath = "/apis/autoscaling.agones.dev/v1/namespaces/" + namespace + "/fleetautoscalers"
	podsPath        = "/api/v1/namespaces/" + namespace + "/pods"

	// stepTimeout is how long anything that takes a moment on an idle machine may take.
	stepTimeout = 3 * time.Minute
)

// fleet describes a Fleet, which has every default: Packed, a Dynamic port, health checks and no eviction.
type fleet struct {
	name     string
	replicas int
	image    string
	// counted gives its servers the counter "players".
	counted bool
}

func (f fleet) manifest() string {
	counters := "{}"
	if f.counted {
		counters = "{players: {capacity: 1000000000}}"
	}
	return fmt.Sprintf(`
apiVersion: agones.dev/v1
kind: Fleet
metadata: {name: %s}
spec:
  replicas: %d
  template:
    spec:
      ports: [{name: default, containerPort: 7654}]
      counters: %s
      template:
        spec:
          containers:
            - {name: game, image: %s, resources: {requests: {cpu: 1m, memory: 1Mi}}}
`, f.name, f.replicas, counters, cmp.Or(f.image, "game"))
}

func (f fleet) timeout() time.Duration { return stepTimeout + time.Duration(f.replicas)*time.Second/2 }

// launch creates a Fleet, and returns when all of its servers are Ready.
func (s *site) launch(ctx context.Context, f fleet) error {
	if err := s.create(ctx, fleetsPath, f.manifest()); err != nil {
		return err
	}
	return s.awaitTotals(ctx, f, f.replicas, 0)
}

// awaitTotals asks the agent, which counts only what the API server has stored. Asking
// the API server, or watching it, would add to the load that is being measured.
func (s *site) awaitTotals(ctx context.Context, f fleet, ready, allocated int) error {
	return await(ctx, f.timeout(), func() error {
		page, err := s.askAgent(ctx, "/v1/namespaces/"+namespace+"/fleets/"+f.name+"/summary")
		if err != nil {
			return err
		}
		var totals agonesv1.ServerTotals
		if err := json.Unmarshal(page, &totals); err != nil {
			return fmt.Errorf("read the summary of Fleet %s: %w", f.name, err)
		}
		if int(totals.ReadyReplicas) != ready || int(totals.AllocatedReplicas) != allocated {
			return fmt.Errorf("%s has %d Ready and %d Allocated servers, and should have %d and %d",
				f.name, totals.ReadyReplicas, totals.AllocatedReplicas, ready, allocated)
		}
		return nil
	})
}

// remove deletes the cluster's only Fleet, and returns when no server or Pod is left.
func (s *site) remove(ctx context.Context, f fleet) error {
	if err := s.kube.Delete().AbsPath(fleetsPath, f.name).Do(ctx).Error(); err != nil {
		return fmt.Errorf("delete Fleet %s: %w", f.name, err)
	}
	return await(ctx, f.timeout(), func() error {
		for _, collection := range []string{serversPath, podsPath} {
			var page metav1.PartialObjectMetadataList
			if err := read(ctx, s.kube.Get().AbsPath(collection).Param("limit", "1"), &page); err != nil {
				return err
			}
			if len(page.Items) > 0 {
				_ = sleep(ctx, 100*time.Millisecond) // a list is too dear to repeat at the usual pace
				return fmt.Errorf("%s still holds %s", collection, page.Items[0].Name)
			}
		}
		return nil
	})
}

// stored lists a Fleet's servers in one state, as the API server has them.
func (s *site) stored(ctx context.Context, f fleet, state agonesv1.GameServerState) ([]agonesv1.GameServer, error) {
	var list agonesv1.GameServerList
	request := s.kube.Get().AbsPath(serversPath).Param("labelSelector", agonesv1.LabelFleet+"="+f.name).Param("fieldSelector",
		"status.state="+string(state))
	err := read(ctx, request, &list)
	return list.Items, err
}
