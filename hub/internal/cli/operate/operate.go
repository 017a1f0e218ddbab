// Package operate is the commands that run games through a hub: the live view,
// allocation and policies.
package operate

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/regatta-dev/regatta/hub/internal/cli/hubclient"
	"github.com/regatta-dev/regatta/internal/cli"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

// Commands returns them all.
func Commands() []*cobra.Command {
	return hubclient.AddFlags(
		newGetCommand(), newStatusCommand(), newAllocateCommand(),
		newApplyCommand(), newPlanCommand(), newDeleteCommand(), newRolloutCommand(), newClusterCommand(),
	)
}

func newStatusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show whether the hub's etcd is up, away or full, or has lost its data",
		Long: `Show what the hub replica that answers knows of its etcd.

If anything is wrong, it says what to do, and exits with 1.`,
		Example: "  regatta status",
		Args:    cobra.NoArgs,
	}
	out := cli.AddOutputFlag(cmd)
	return hubclient.Run(cmd, func(ctx context.Context, hub *hubclient.Hub, _ []string) error {
		status, err := hub.Status.GetStatus(ctx, &hubv1.GetStatusRequest{})
		if err != nil {
			return err
		}
		if err := out.Print(cmd, status, func(t *cli.Table) { hubStatusTable(t, status) }); err != nil || len(status.GetProblems()) == 0 {
			return err
		}
		return errors.New(strings.Join(status.GetProblems(), " "))
	})
}

func hubStatusTable(t *cli.Table, status *hubv1.HubStatus) {
	size := func(bytes int64) string {
		if bytes <= 0 {
			return "-"
		}
		return humanize.IBytes(uint64(bytes))
	}
	emptied := "-"
	if at := status.GetEtcdEmptied(); at != nil {
		emptied = at.AsTime().Local().Format(time.DateTime)
	}
	t.Row("ETCD", "SIZE", "QUOTA", "CAME BACK EMPTY")
	t.Row(status.GetEtcd(), size(status.GetEtcdSizeBytes()), size(status.GetEtcdQuotaBytes()), emptied)
}
