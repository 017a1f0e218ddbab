package admin

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"time"

	"github.com/spf13/cobra"

	"github.com/regatta-dev/regatta/hub/internal/cli/hubclient"
	"github.com/regatta-dev/regatta/internal/cli"
	"github.com/regatta-dev/regatta/internal/textfile"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

const (
	backupTimeout = 5 * time.Minute
	pieceBytes    = 1 << 20
)

func newBackupCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "backup FILE|-",
		Short: "Save the hub's policies, placements and credentials",
		Long: `Save the hub's policies, placements, cordons, clusters and token hashes, as they are at one
moment, to a file that only you can read. An existing FILE is replaced once the new one is whole.

The hub's key files (ca.crt, ca.key, admin.token, gossip.key) are not in it. Keep those too.`,
		Example: "  regatta backup hub.backup",
		Args:    cobra.ExactArgs(1),
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		content, err := withBackups(cmd, download)
		if err != nil {
			return err
		}
		if args[0] == "-" {
			_, err = cmd.OutOrStdout().Write(content)
			return err
		}
		if err := textfile.Replace(args[0], content); err != nil {
			return fmt.Errorf("save the backup: %w", err)
		}
		fmt.Fprintf(cmd.OutOrStdout(), "Saved %s. The hub's key files are not in it.\n", cli.Printable(args[0]))
		return nil
	}
	return cmd
}

func newRestoreCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore FILE|-",
		Short: "Put a backup into the hub",
		Long: `Put a file from 'regatta backup' into a running hub. The whole file is checked first.

Nothing in a cluster is removed or rolled back: a GlobalFleet that has changed since the
backup reads Diverged until you apply it again. Policies made since the backup stay, and
so does every revocation that the hub still knows of.`,
		Example: "  regatta restore hub.backup --dry-run\n  regatta restore hub.backup",
		Args:    cobra.ExactArgs(1),
	}
	dryRun := cmd.Flags().Bool("dry-run", false, "check the file and list the changes, but make none")
	out := cli.AddOutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		source := cmd.InOrStdin()
		if args[0] != "-" {
			file, err := os.Open(args[0])
			if err != nil {
				return fmt.Errorf("read the backup: %w", err)
			}
			defer file.Close()
			source = file
		}
		report, err := withBackups(cmd, func(ctx context.Context, hub hubv1.BackupsClient) (*hubv1.RestoreResponse, error) {
			return upload(ctx, hub, source, *dryRun)
		})
		if err != nil {
			return fmt.Errorf("restore %s: %w", cli.Printable(args[0]), err)
		}
		adviseOnRestore(cmd.ErrOrStderr(), report, *dryRun)
		return out.Print(cmd, report, func(t *cli.Table) {
			t.Row("KIND", "NAME", "RESULT")
			for _, c := range report.GetChanges() {
				t.Row(c.GetKind(), path.Join(c.GetNamespace(), c.GetName()), c.GetResult())
			}
		})
	}
	return cmd
}

func adviseOnRestore(w io.Writer, report *hubv1.RestoreResponse, dryRun bool) {
	created := report.GetCreated().AsTime().Format(time.RFC3339)
	if dryRun {
		fmt.Fprintf(w, "The backup of %s is sound. Nothing was changed; this is what would be.\n", created)
	} else {
		fmt.Fprintf(w, "Restored the backup of %s. Run 'regatta get globalfleets', and apply the current files of any that read Diverged.\n", created)
	}
	if report.GetOtherAuthority() {
		fmt.Fprintln(w, "This hub has another CA than the backup's had: put back its key files, or join each cluster again.")
	}
	for _, c := range report.GetChanges() {
		if c.GetResult() == "restored" && (c.GetKind() == "Token" || c.GetKind() == "Membership") {
			fmt.Fprintln(w, "This hub cannot know of revocations since the backup: look through the tokens and memberships that are restored.")
			return
		}
	}
}

// withBackups makes one streaming call. Its errors read as plainly as a unary call's.
func withBackups[T any](cmd *cobra.Command, call func(context.Context, hubv1.BackupsClient) (T, error)) (result T, err error) {
	err = hubclient.With(cmd, func(hub *hubclient.Hub) error {
		// A unary call finds a replica that answers, or says why there is none.
		if _, err := hub.Authority.GetTrustBundle(cmd.Context(), &hubv1.GetTrustBundleRequest{}); err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), backupTimeout)
		defer cancel()
		result, err = call(ctx, hub.Backups)
		return hubclient.PlainError(err)
	})
	return result, err
}

func download(ctx context.Context, hub hubv1.BackupsClient) ([]byte, error) {
	stream, err := hub.Backup(ctx, &hubv1.BackupRequest{})
	var content bytes.Buffer
	for err == nil {
		var piece *hubv1.BackupResponse
		piece, err = stream.Recv()
		content.Write(piece.GetData())
	}
	if !errors.Is(err, io.EOF) {
		return nil, err
	}
	return content.Bytes(), nil
}

func upload(ctx context.Context, hub hubv1.BackupsClient, source io.Reader, dryRun bool) (*hubv1.RestoreResponse, error) {
	stream, err := hub.Restore(ctx)
	if err != nil {
		return nil, err
	}
	for {
		piece, err := io.ReadAll(io.LimitReader(source, pieceBytes))
		if err != nil {
			return nil, err
		}
		if len(piece) == 0 {
			return stream.CloseAndRecv()
		}
		if err := stream.Send(&hubv1.RestoreRequest{Data: piece, DryRun: dryRun}); errors.Is(err, io.EOF) {
			return stream.CloseAndRecv() // the hub has answered early, and the answer has the cause
		} else if err != nil {
			return nil, err
		}
	}
}
