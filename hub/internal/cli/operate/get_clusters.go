package operate

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/grpc"

	"github.com/regatta-dev/regatta/hub/internal/cli/hubclient"
	"github.com/regatta-dev/regatta/internal/cli"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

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
		ValidArgsFunction: completeFromHub(clusterNames),
	}
	watch := cmd.Flags().BoolP("watch", "w", false, "keep showing changes")
	out := cli.AddOutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		conn, err := hubclient.Dial(cmd)
		if err != nil {
			return err
		}
		defer conn.Close()
		views, request := hubv1.NewViewsClient(conn), &hubv1.ListClustersRequest{Name: firstOrEmpty(args)}
		list, err := views.ListClusters(cmd.Context(), request)
		switch {
		case err != nil:
			return err
		case *watch:
			return watchHub(cmd, out, func(ctx context.Context) (grpc.ServerStreamingClient[hubv1.ListClustersResponse], error) {
				return views.WatchClusters(ctx, request)
			}, clusterTable)
		case len(list.GetClusters()) == 0 && len(args) > 0:
			return fmt.Errorf("no cluster named %q has joined", args[0])
		case len(list.GetClusters()) == 0 && *out == cli.FormatTable:
			fmt.Fprintln(cmd.ErrOrStderr(), "No cluster has joined. Start with 'regatta token create --join CLUSTER'.")
			return nil
		}
		return out.Print(cmd, list, func(t *cli.Table) { clusterTable(t, list) })
	}
	return cmd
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

func clusterNames(ctx context.Context, _ *cobra.Command, conn *grpc.ClientConn) []string {
	list, _ := hubv1.NewViewsClient(conn).ListClusters(ctx, &hubv1.ListClustersRequest{})
	var names []string
	for _, cluster := range list.GetClusters() {
		names = append(names, cluster.GetName())
	}
	return names
}
