package admin

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/regatta-dev/regatta/hub/internal/cli/hubclient"
	"github.com/regatta-dev/regatta/hub/internal/pki"
	"github.com/regatta-dev/regatta/internal/cli"
	"github.com/regatta-dev/regatta/internal/textfile"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

func newCACommand() *cobra.Command {
	cmd := cli.AsGroup(&cobra.Command{Use: "ca", Short: "Inspect and rotate the hub's certificate authority"})
	hubclient.AddFlags(cmd)
	cmd.AddCommand(newCAStatusCommand(), newCABundleCommand(), newCARotateCommand())
	return cmd
}

func newCAStatusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "status", Short: "List the CA that each replica and cluster holds, and when it expires", Args: cobra.NoArgs,
	}
	out := cli.AddOutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		conn, err := hubclient.Dial(cmd)
		if err != nil {
			return err
		}
		defer conn.Close()
		report, err := hubv1.NewAuthorityClient(conn).GetRotation(cmd.Context(), &hubv1.GetRotationRequest{})
		if err != nil {
			return err
		}
		return out.Print(cmd, report, func(t *cli.Table) {
			t.Row("KIND", "NAME", "CA", "EXPIRES", "READY FOR "+strings.ToUpper(report.GetNextStep()))
			for _, h := range report.GetHolders() {
				expires, ready := "-", "yes"
				if h.GetExpires() != nil {
					expires = h.GetExpires().AsTime().Format(time.RFC3339)
				}
				if h.GetBehind() != "" {
					ready = "no: " + h.GetBehind()
				}
				t.Row(h.GetKind(), h.GetName(), fmt.Sprintf("%.12s", cmp.Or(h.GetIssuer(), "-")), expires, ready)
			}
		})
	}
	return cmd
}

func newCABundleCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "bundle [FILE]",
		Short:   "Print or save the CA certificates that callers should trust",
		Long:    "Print or save the CA certificates that callers should trust: one, or two during a rotation.\nFILE may be the one that this command itself trusts.",
		Example: "  regatta ca bundle ca.crt",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			conn, err := hubclient.Dial(cmd)
			if err != nil {
				return err
			}
			defer conn.Close()
			bundle, err := hubv1.NewAuthorityClient(conn).GetTrustBundle(cmd.Context(), &hubv1.GetTrustBundleRequest{})
			if err != nil {
				return err
			}
			if len(args) > 0 && args[0] != "-" {
				return textfile.Replace(args[0], []byte(bundle.GetPem()))
			}
			_, err = io.WriteString(cmd.OutOrStdout(), bundle.GetPem())
			return err
		},
	}
}

func newCARotateCommand() *cobra.Command {
	advice := map[string]string{
		"add":    "A new CA is trusted beside the old. Give every caller both ('regatta ca bundle FILE'), then run 'switch'.",
		"switch": "The new CA signs, and clusters are renewing their certificates. Run 'retire' next.",
		"retire": "The old CA is retired. Callers may drop it ('regatta ca bundle FILE').",
	}
	cmd := &cobra.Command{
		Use:   "rotate add|switch|retire (--data-dir DIR | --secret NAMESPACE/NAME)",
		Short: "Replace the CA, in three steps and with no restart",
		Long: `Replace the CA, in three steps and with no restart.

  add     makes a new CA, which is trusted but signs nothing
  switch  has the new CA sign; callers must trust it by then
  retire  drops the old CA

Each step rewrites ca.crt and ca.key, which the hub reloads. It first waits until every replica,
and for retire every cluster, has caught up with the step before, and it ends once every replica
has loaded the new files. Copy both to the replicas that do not share the folder or the Secret.`,
		Example:   "  regatta ca rotate add --data-dir /var/lib/regatta\n  regatta ca rotate add --secret regatta-hub/regatta-hub-keys",
		ValidArgs: []string{"add", "switch", "retire"},
		Args:      cobra.MatchAll(cobra.ExactArgs(1), cobra.OnlyValidArgs),
	}
	place := addCAPlaceFlags(cmd)
	timeout := cmd.Flags().Duration("timeout", 2*time.Minute, "how long to wait for replicas and clusters")
	force := cmd.Flags().Bool("force", false, "do not ask the hub; a cluster that is left on a retired CA needs a new join token")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		current, save, err := place.open(cmd.Context())
		if err != nil {
			return err
		}
		authority, err := current.parse()
		var next caFiles
		if err == nil {
			next.certificates, next.keys, err = authority.Rotate(pki.Step(args[0]))
		}
		if err != nil {
			return fmt.Errorf("%w; nothing was changed", err)
		}
		if *force {
			err = save(next)
		} else {
			err = rotationStep{from: current, to: next, save: save, timeout: *timeout}.take(cmd)
		}
		if err != nil {
			return err
		}
		fmt.Fprintln(cmd.OutOrStdout(), advice[args[0]])
		return nil
	}
	return cmd
}
