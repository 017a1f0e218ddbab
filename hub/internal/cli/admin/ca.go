package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/regatta-dev/regatta/hub/internal/cli/hubclient"
	"github.com/regatta-dev/regatta/hub/internal/pki"
	"github.com/regatta-dev/regatta/internal/cli"
	"github.com/regatta-dev/regatta/internal/textfile"
	"github.com/regatta-dev/regatta/internal/wait"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

func newCACommand() *cobra.Command {
	cmd := cli.AsGroup(&cobra.Command{Use: "ca", Short: "Inspect and rotate the hub's certificate authority"})
	cmd.AddCommand(newCAStatusCommand(), newCABundleCommand(), newCARotateCommand())
	return cmd
}

func newCAStatusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "status", Short: "List the CA that each replica and cluster holds, and when it expires", Args: cobra.NoArgs,
	}
	return hubclient.Show(cmd, rotationTable, func(ctx context.Context, hub *hubclient.Hub, _ []string) (*hubv1.Rotation, error) {
		return hub.Authority.GetRotation(ctx, &hubv1.GetRotationRequest{})
	})
}

func rotationTable(t *cli.Table, report *hubv1.Rotation) {
	t.Row("KIND", "NAME", "CA", "EXPIRES", "READY FOR "+strings.ToUpper(report.GetNextStep()))
	for _, h := range report.GetHolders() {
		ready := "yes"
		if h.GetBehind() != "" {
			ready = "no: " + h.GetBehind()
		}
		t.Row(h.GetKind(), h.GetName(), fmt.Sprintf("%.12s", cmp.Or(h.GetIssuer(), "-")), formatTime(h.GetExpires(), "-"), ready)
	}
}

func newCABundleCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "bundle [FILE]",
		Short:   "Print or save the CA certificates that callers should trust",
		Long:    "Print or save the CA certificates that callers should trust: one, or two during a rotation.\nFILE may be the one that this command itself trusts.",
		Example: "  regatta ca bundle ca.crt",
		Args:    cobra.MaximumNArgs(1),
	}
	return hubclient.Run(cmd, func(ctx context.Context, hub *hubclient.Hub, args []string) error {
		bundle, err := hub.Authority.GetTrustBundle(ctx, &hubv1.GetTrustBundleRequest{})
		if err != nil {
			return err
		}
		if len(args) > 0 && args[0] != "-" {
			return textfile.Replace(args[0], []byte(bundle.GetPem()))
		}
		_, err = io.WriteString(cmd.OutOrStdout(), bundle.GetPem())
		return err
	})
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
			step := rotationStep{from: current, to: next, save: save, timeout: *timeout}
			err = hubclient.With(cmd, func(hub *hubclient.Hub) error { return step.take(cmd, hub.Authority) })
		}
		if err != nil {
			return err
		}
		fmt.Fprintln(cmd.OutOrStdout(), advice[args[0]])
		return nil
	}
	return cmd
}

// rotationPoll is how often a rotation asks the hub who is behind.
const rotationPoll = 250 * time.Millisecond

// rotationStep replaces the CA's files at the pace of the slowest holder.
type rotationStep struct {
	from, to caFiles
	save     func(caFiles) error
	timeout  time.Duration
}

func (s rotationStep) take(cmd *cobra.Command, authority hubv1.AuthorityClient) error {
	if err := s.await(cmd, authority, s.from, "replica", "cluster"); err != nil {
		return fmt.Errorf("%w; nothing was changed (see --force)", err)
	}
	if err := s.save(s.to); err != nil {
		return fmt.Errorf("save the CA: %w", err)
	}
	if err := s.await(cmd, authority, s.to, "replica"); err != nil {
		return fmt.Errorf("the step is saved, but %w", err)
	}
	return nil
}

// await returns once every holder of these kinds has caught up with files.
func (s rotationStep) await(cmd *cobra.Command, authority hubv1.AuthorityClient, files caFiles, kinds ...string) error {
	ca, err := files.parse()
	if err != nil {
		return err
	}
	signer, trusted := pki.Pin(ca.Signer()), ca.Pins()
	var told string
	for deadline := time.Now().Add(s.timeout); ; {
		report, err := authority.GetRotation(cmd.Context(), &hubv1.GetRotationRequest{})
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(trusted, func(pin string) bool { return slices.Contains(report.GetTrusted(), pin) }) {
			return errors.New("these keys belong to another hub than the one that answers")
		}
		behind := "the hub, which has not loaded these ca.crt and ca.key"
		if report.GetSigner() == signer && slices.Equal(report.GetTrusted(), trusted) {
			behind = whoIsBehind(report, kinds)
		}
		switch {
		case behind == "":
			return nil
		case time.Now().After(deadline):
			return fmt.Errorf("it waited %s for %s", s.timeout, behind)
		case behind != told:
			fmt.Fprintln(cmd.ErrOrStderr(), "Waiting for", behind)
			told = behind
		}
		if !wait.Sleep(cmd.Context(), rotationPoll) {
			return context.Cause(cmd.Context())
		}
	}
}

// whoIsBehind names the first few.
func whoIsBehind(report *hubv1.Rotation, kinds []string) string {
	const named = 3
	var behind []string
	for _, h := range report.GetHolders() {
		if h.GetBehind() != "" && slices.Contains(kinds, h.GetKind()) {
			behind = append(behind, cli.Printable(fmt.Sprintf("%s %s (%s)", h.GetKind(), h.GetName(), h.GetBehind())))
		}
	}
	if len(behind) > named {
		behind = append(behind[:named], fmt.Sprintf("and %d more: see 'regatta ca status'", len(behind)-named))
	}
	return strings.Join(behind, ", ")
}
