package api

import (
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/regatta-dev/regatta/hub/internal/view"
	"github.com/regatta-dev/regatta/internal/wait"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

const (
	countsPause = 50 * time.Millisecond
	// fleetsPerMessage is where a message stops taking clusters. That is a few hundred
	// kilobytes, where a gRPC client takes four megabytes unless told otherwise.
	fleetsPerMessage = 2000
)

func (v *views) WatchCounts(request *hubv1.WatchCountsRequest, stream grpc.ServerStreamingServer[hubv1.WatchCountsResponse]) error {
	ctx := stream.Context()
	filter, err := newFleetFilter(ctx, request.GetNamespace(), request.GetName())
	if err != nil {
		return err
	}
	w := countsWatch{filter: filter, up: map[string]bool{}}
	changed, stop := v.view.Subscribe()
	defer stop()
	follower := v.view.Follow()
	defer follower.Close()
	for first := true; ; first = false {
		if clusters := w.visible(follower.Take()); first || len(clusters) > 0 {
			if err := sendCounts(stream, clusters); err != nil {
				return err
			}
		}
		wait.Sleep(ctx, countsPause)
		select {
		case <-ctx.Done():
			return status.FromContextError(ctx.Err()).Err()
		case <-v.stopping:
			return status.Error(codes.Unavailable, "this hub replica is stopping")
		case <-changed:
		}
	}
}

// countsWatch is one caller's window on the changes.
type countsWatch struct {
	filter fleetFilter
	up     map[string]bool // as last sent, by cluster
}

// visible leaves out a cluster where nothing that the caller sees has changed.
func (w *countsWatch) visible(changes []view.Change) (clusters []*hubv1.ClusterCounts) {
	for _, change := range changes {
		fleets := slices.DeleteFunc(change.Fleets, w.filter.hides)
		if change.Whole || change.Removed || len(fleets) > 0 || change.Up != w.up[change.Cluster] {
			clusters = append(clusters, &hubv1.ClusterCounts{
				Cluster: change.Cluster, Up: change.Up, Removed: change.Removed, Whole: change.Whole, Fleets: fleets,
			})
		}
		w.up[change.Cluster] = change.Up
		if change.Removed {
			delete(w.up, change.Cluster)
		}
	}
	return clusters
}

func sendCounts(stream grpc.ServerStreamingServer[hubv1.WatchCountsResponse], clusters []*hubv1.ClusterCounts) error {
	for {
		taken := 0
		for fleets := 0; taken < len(clusters) && fleets < fleetsPerMessage; taken++ {
			fleets += len(clusters[taken].GetFleets())
		}
		last := taken == len(clusters)
		if err := stream.Send(&hubv1.WatchCountsResponse{Clusters: clusters[:taken], CaughtUp: last}); err != nil || last {
			return err
		}
		clusters = clusters[taken:]
	}
}
