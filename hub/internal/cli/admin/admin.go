// Package admin is the commands that look after a hub's credentials and data.
package admin

import "github.com/spf13/cobra"

// Commands returns them all.
func Commands() []*cobra.Command {
	return []*cobra.Command{newTokenCommand(), newCACommand(), newBackupCommand(), newRestoreCommand()}
}
