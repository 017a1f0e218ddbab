package cli

import (
	"errors"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

func newStatusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show whether the hub's etcd is up, away or full, or has lost its data",
		Long: `Show what the hub replica that answers knows of its etcd.

If anything is wrong, it says what to do, and exits with 1.`,
		Example: "  regatta status",
		Args:    cobra.NoArgs,
	}
	addHubFlags(cmd)
	out := addOutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		conn, err := dialHub(cmd)
		if err != nil {
			return err
		}
		defer conn.Close()
		status, err := hubv1.NewStatusClient(conn).GetStatus(cmd.Context(), &hubv1.GetStatusRequest{})
		if err != nil {
			return err
		}
		if err := out.print(cmd, status, func(t *table) { hubStatusTable(t, status) }); err != nil || len(status.GetProblems()) == 0 {
			return err
		}
		return errors.New(strings.Join(status.GetProblems(), " "))
	}
	return cmd
}

func hubStatusTable(t *table, status *hubv1.HubStatus) {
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
	t.row("ETCD", "SIZE", "QUOTA", "CAME BACK EMPTY")
	t.row(status.GetEtcd(), size(status.GetEtcdSizeBytes()), size(status.GetEtcdQuotaBytes()), emptied)
}
