package operate

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/durationpb"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/regatta-dev/regatta/hub/internal/cli/hubclient"
	"github.com/regatta-dev/regatta/internal/cli"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

func newGetFleetsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "fleets [NAME]",
		Aliases: []string{"fleet"},
		Short:   "Show the live counts of every fleet in every cluster",
		Long: `Show the live counts of every fleet in every cluster, whether a policy placed it or kubectl made it.

A silent cluster's row shows the last counts heard and their age, and is left out of the total.
Servers that belong to no Fleet are listed as <none>.`,
		Example:           "  regatta get fleets\n  regatta get fleets arena -n default -o json\n  regatta get fleets -w",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completeFromHub(listFleets),
	}
	namespace := cmd.Flags().StringP("namespace", "n", "", "show one namespace (default: all that you may see)")
	watch := cmd.Flags().BoolP("watch", "w", false, "keep showing changes")
	out := cli.AddOutputFlag(cmd)
	return hubclient.Run(cmd, func(ctx context.Context, hub *hubclient.Hub, args []string) error {
		request := &hubv1.ListFleetsRequest{Namespace: *namespace, Name: firstOrEmpty(args)}
		list, err := hub.Views.ListFleets(ctx, request)
		switch {
		case err != nil:
			return err
		case *watch:
			return watchHub(cmd, out, func(ctx context.Context) (grpc.ServerStreamingClient[hubv1.ListFleetsResponse], error) {
				return hub.Views.WatchFleets(ctx, request)
			}, fleetTable)
		case len(list.GetFleets()) == 0 && len(args) > 0:
			return fmt.Errorf("no cluster has a fleet named %q", args[0])
		case len(list.GetFleets()) == 0 && *out == cli.FormatTable:
			fmt.Fprintln(cmd.ErrOrStderr(), "No fleets.")
			return nil
		}
		return out.Print(cmd, list, func(t *cli.Table) { fleetTable(t, list) })
	})
}

func fleetTable(t *cli.Table, list *hubv1.ListFleetsResponse) {
	t.Row("NAMESPACE", "FLEET", "CLUSTER", "READY", "ALLOCATED", "RESERVED", "STARTING", "FAILED", "STOPPING", "BUFFER", "MIN",
		"MAX", "HEARD")
	for _, fleet := range list.GetFleets() {
		row := func(cluster string, counts *hubv1.Counts, scaler *hubv1.Autoscaler, age *durationpb.Duration) {
			bounds := []any{"-", "-", "-"}
			if scaler != nil {
				bounds = []any{scaler.GetBuffer(), scaler.GetMin(), scaler.GetMax()}
			}
			t.Row(slices.Concat([]any{fleet.GetNamespace(), cmp.Or(fleet.GetName(), "<none>"), cluster}, countColumns(counts),
				bounds, []any{formatHeard(age)})...)
		}
		for _, part := range fleet.GetClusters() {
			cluster := part.GetCluster()
			if !part.GetUp() {
				cluster += " (silent)"
			}
			row(cluster, part.GetFleet().GetCounts(), part.GetFleet().GetAutoscaler(), part.GetAge())
		}
		if len(fleet.GetClusters()) > 1 {
			row("(total)", fleet.GetCounts(), fleet.GetAutoscaler(), fleet.GetAge())
		}
	}
}

// formatHeard says "now" for as long as a healthy agent may be quiet, so that a watch does not flicker.
func formatHeard(age *durationpb.Duration) string {
	switch {
	case age == nil:
		return "-"
	case age.AsDuration() < 3*time.Second:
		return "now"
	}
	return duration.ShortHumanDuration(age.AsDuration()) + " ago"
}

func listFleets(ctx context.Context, hub *hubclient.Hub, namespace string) []*hubv1.Fleet {
	list, _ := hub.Views.ListFleets(ctx, &hubv1.ListFleetsRequest{Namespace: namespace})
	return list.GetFleets()
}

func newGetClustersCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "clusters [NAME]",
		Aliases: []string{"cluster"},
		Short:   "Show the clusters that have joined the hub",
		Long: `Show the clusters that have joined the hub.

A cluster is Up while its agent reports. A Silent one gets no requests, and its
counts are the last ones heard.`,
		Example:           "  regatta get clusters\n  regatta get clusters eu -o yaml",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completeFromHub(listClusters),
	}
	watch := cmd.Flags().BoolP("watch", "w", false, "keep showing changes")
	out := cli.AddOutputFlag(cmd)
	return hubclient.Run(cmd, func(ctx context.Context, hub *hubclient.Hub, args []string) error {
		request := &hubv1.ListClustersRequest{Name: firstOrEmpty(args)}
		list, err := hub.Views.ListClusters(ctx, request)
		switch {
		case err != nil:
			return err
		case *watch:
			return watchHub(cmd, out, func(ctx context.Context) (grpc.ServerStreamingClient[hubv1.ListClustersResponse], error) {
				return hub.Views.WatchClusters(ctx, request)
			}, clusterTable)
		case len(list.GetClusters()) == 0 && len(args) > 0:
			return fmt.Errorf("no cluster named %q has joined", args[0])
		case len(list.GetClusters()) == 0 && *out == cli.FormatTable:
			fmt.Fprintln(cmd.ErrOrStderr(), "No cluster has joined. Start with 'regatta token create --join CLUSTER'.")
			return nil
		}
		return out.Print(cmd, list, func(t *cli.Table) { clusterTable(t, list) })
	})
}

func clusterTable(t *cli.Table, list *hubv1.ListClustersResponse) {
	t.Row("NAME", "STATUS", "FLEETS", "READY", "ALLOCATED", "LAST HEARD", "AGENT", "LABELS")
	for _, cluster := range list.GetClusters() {
		state, heard := "Up", "now"
		if !cluster.GetUp() {
			state, heard = "Silent", "never"
			if at := cluster.GetLastHeard(); at != nil {
				heard = at.AsTime().Local().Format(time.DateTime)
			}
		}
		if cluster.GetCordoned() {
			state += ",Cordoned"
		}
		t.Row(cluster.GetName(), state, cluster.GetFleets(), cluster.GetCounts().GetReady(), cluster.GetCounts().GetAllocated(),
			heard, cmp.Or(cluster.GetAgentVersion(), "-"), formatLabels(cluster.GetLabels()))
	}
}

func listClusters(ctx context.Context, hub *hubclient.Hub, _ string) []*hubv1.Cluster {
	list, _ := hub.Views.ListClusters(ctx, &hubv1.ListClustersRequest{})
	return list.GetClusters()
}
