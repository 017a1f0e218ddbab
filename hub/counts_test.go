package hub_test

import (
	"fmt"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"

	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

type countsStream = grpc.ServerStreamingClient[hubv1.WatchCountsResponse]

// catchUp returns the clusters of the stream's next messages, up to one that has caught up.
func catchUp(stream countsStream) (clusters []*hubv1.ClusterCounts, messages int) {
	for caughtUp := false; !caughtUp; messages++ {
		message := must(stream.Recv())
		clusters, caughtUp = append(clusters, message.GetClusters()...), message.GetCaughtUp()
	}
	return clusters, messages
}

func TestAWatchOfCountsSendsEverythingOnceAndThenOnlyChanges(t *testing.T) {
	t.Parallel()
	h := startHub(t)
	names := make([]string, 1500)
	for i := range names {
		names[i] = fmt.Sprint("fleet-", i)
	}
	agents := h.joinSwarm(3, names...).Agents()
	stream := must(hubv1.NewViewsClient(h.admin).WatchCounts(t.Context(), &hubv1.WatchCountsRequest{}))
	clusters, messages := catchUp(stream)
	if len(clusters) != 3 || messages != 2 {
		t.Fatalf("got %d clusters in %d messages, want 3 in 2", len(clusters), messages)
	}
	for _, cluster := range clusters {
		if !cluster.GetWhole() || len(cluster.GetFleets()) != len(names) {
			t.Errorf("%s came with %d fleets, and whole is %t", cluster.GetCluster(), len(cluster.GetFleets()), cluster.GetWhole())
		}
	}

	agents[1].StartMatch(namespace, "fleet-7")
	for {
		clusters, _ = catchUp(stream)
		for _, cluster := range clusters {
			// A cluster that has connected anew sends all its fleets again.
			if fleets := cluster.GetFleets(); len(fleets) > 1 && len(fleets) < len(names) {
				t.Fatalf("one change brought %d fleets of %s", len(fleets), cluster.GetCluster())
			}
			for _, fleet := range cluster.GetFleets() {
				if cluster.GetCluster() == "sim-1" && fleet.GetName() == "fleet-7" && fleet.GetCounts().GetAllocated() == 1 {
					return
				}
			}
		}
	}
}

func TestAWatchOfCountsShowsOnlyWhatItsCallerMaySeeAndAsksFor(t *testing.T) {
	t.Parallel()
	h := startHub(t)
	h.join("eu", fleets{"arena": 1, "lobby": 1})
	stranger := hubv1.NewViewsClient(h.dial(h.newToken("stranger", "view", "other")))
	_, err := must(stranger.WatchCounts(t.Context(), &hubv1.WatchCountsRequest{Namespace: namespace})).Recv()
	wantCode(t, err, codes.PermissionDenied)

	if clusters, _ := catchUp(must(stranger.WatchCounts(t.Context(), &hubv1.WatchCountsRequest{}))); len(clusters) != 1 || len(clusters[0].GetFleets()) > 0 {
		t.Errorf("a caller of another namespace got %v, want the cluster with no fleets", clusters)
	}
	clusters, _ := catchUp(must(hubv1.NewViewsClient(h.admin).WatchCounts(t.Context(), &hubv1.WatchCountsRequest{Name: "lobby"})))
	if len(clusters) != 1 || len(clusters[0].GetFleets()) != 1 || clusters[0].GetFleets()[0].GetName() != "lobby" {
		t.Errorf("a watch of one fleet got %v", clusters)
	}
}
