// Package admin is the commands that look after a hub's credentials and data.
package admin

import (
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/regatta-dev/regatta/hub/internal/cli/hubclient"
)

// Commands returns them all.
func Commands() []*cobra.Command {
	return hubclient.AddFlags(newTokenCommand(), newCACommand(), newBackupCommand(), newRestoreCommand())
}

func formatTime(at *timestamppb.Timestamp, ifNone string) string {
	if at == nil {
		return ifNone
	}
	return at.AsTime().Format(time.RFC3339)
}
