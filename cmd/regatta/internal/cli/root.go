// Package cli is the regatta command line, one file to a command.
package cli

import (
	"fmt"

	"github.com/spf13/cobra"
)

// New returns the root command.
func New() *cobra.Command {
	root := &cobra.Command{
		Use:   "regatta",
		Short: "Run dedicated game servers on many Kubernetes clusters as one pool",
		Long: `Regatta runs dedicated game servers on many Kubernetes clusters as one pool.

To try it on this machine:

  regatta sandbox up
  eval "$(regatta sandbox env)"
  regatta get clusters`,
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w (see '%s --help')", err, cmd.CommandPath())
	})
	root.AddCommand(
		// Servers.
		newAgentCommand(),
		newHubCommand(),
		newMigrateCommand(),

		// The live view and allocation.
		newGetCommand(),
		newStatusCommand(),
		newAllocateCommand(),

		// Policies.
		newApplyCommand(),
		newPlanCommand(),
		newDeleteCommand(),
		newRolloutCommand(),
		newClusterCommand(),

		// Credentials and data.
		newTokenCommand(),
		newCACommand(),
		newBackupCommand(),
		newRestoreCommand(),

		// This machine.
		newSandboxCommand(),
		newBenchCommand(),
		newVersionCommand(),
	)
	return root
}
