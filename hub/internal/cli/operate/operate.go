// Package operate is the commands that run games through a hub: the live view,
// allocation and policies. Each has a file.
package operate

import "github.com/spf13/cobra"

// Commands returns them all.
func Commands() []*cobra.Command {
	return []*cobra.Command{
		newGetCommand(), newStatusCommand(), newAllocateCommand(),
		newApplyCommand(), newPlanCommand(), newDeleteCommand(), newRolloutCommand(), newClusterCommand(),
	}
}
