package operate

import (
	"github.com/spf13/cobra"

	"github.com/regatta-dev/regatta/hub/internal/cli/hubclient"
	"github.com/regatta-dev/regatta/internal/cli"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

func newDeleteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "delete -f FILE|DIR|-",
		Short: "Delete policies, letting matches finish",
		Long: `Delete the policies named in YAML or JSON files.

A GlobalFleet's idle servers go at once. Each of its Fleets stays until its last
match has ended, and until then 'regatta get globalfleets' shows it as Deleting.`,
		Example: "  regatta delete -f arena.yaml\n  regatta delete -f arena.yaml --orphan",
		Args:    noFileArguments,
	}
	hubclient.AddFlags(cmd)
	paths, out := addFilesFlag(cmd), cli.AddOutputFlag(cmd)
	orphan := cmd.Flags().Bool("orphan", false, "leave the Fleets and their autoscalers running, as if made by hand")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		files, err := readPolicies(cmd, *paths)
		if err != nil {
			return err
		}
		return withPolicyService(cmd, func(hub hubv1.PolicyServiceClient) error {
			reply, err := hub.Delete(cmd.Context(), &hubv1.DeleteRequest{Files: files, Orphan: *orphan})
			if err != nil {
				return err
			}
			return out.Print(cmd, reply, changeRows(reply.GetChanges()...))
		})
	}
	return cmd
}
