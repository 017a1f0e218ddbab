package operate

import (
	"github.com/spf13/cobra"

	"github.com/regatta-dev/regatta/hub/internal/cli/hubclient"
	"github.com/regatta-dev/regatta/internal/cli"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

func newClusterCommand() *cobra.Command {
	cmd := cli.AsGroup(&cobra.Command{
		Use:   "cluster",
		Short: "Take clusters out of service, and back in",
		Long: `Take clusters out of service, and back in. None of these ends a match, and
applying a policy undoes none of them.`,
		Example: `  regatta cluster drain eu --reason "kernel upgrade"
  regatta cluster uncordon -l region=eu`,
	})
	hubclient.AddFlags(cmd)
	cmd.AddCommand(
		newClusterControlCommand("cordon", "Start no new matches there", hubv1.ControlClustersRequest_ACTION_CORDON),
		newClusterControlCommand("uncordon", "Lift a cordon or a drain", hubv1.ControlClustersRequest_ACTION_UNCORDON),
		newClusterControlCommand("drain", "Cordon, and move placed capacity to other clusters at once",
			hubv1.ControlClustersRequest_ACTION_DRAIN),
		newClusterControlCommand("remove", "Revoke a cluster's credential, and leave its workloads running",
			hubv1.ControlClustersRequest_ACTION_REMOVE),
	)
	return cmd
}

func newClusterControlCommand(verb, short string, action hubv1.ControlClustersRequest_Action) *cobra.Command {
	cmd := &cobra.Command{Use: verb + " NAME... | -l SELECTOR", Short: short}
	req := &hubv1.ControlClustersRequest{Action: action}
	cmd.Flags().StringVarP(&req.Selector, "selector", "l", "", "every cluster whose labels match, such as region=eu")
	cmd.Flags().StringVar(&req.Reason, "reason", "", "why, for the audit log and for whoever finds it cordoned")
	out := cli.AddOutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		req.Names = args
		return withPolicyService(cmd, func(hub hubv1.PolicyServiceClient) error {
			reply, err := hub.ControlClusters(cmd.Context(), req)
			if err != nil {
				return err
			}
			return out.Print(cmd, reply, changeRows(reply.GetChanges()...))
		})
	}
	return cmd
}
