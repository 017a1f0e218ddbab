package admin

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/grpc"

	"github.com/regatta-dev/regatta/hub/internal/cli/hubclient"
	"github.com/regatta-dev/regatta/hub/internal/history"
	"github.com/regatta-dev/regatta/internal/cli"
	"github.com/regatta-dev/regatta/internal/textfile"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

const (
	backupTimeout = 5 * time.Minute
	// historyTimeout allows for a history of any size. The hub bounds each of its own steps.
	historyTimeout = 24 * time.Hour
	pieceBytes     = 1 << 20
)

func newBackupCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "backup FILE|-",
		Short: "Save the hub's policies, placements and credentials",
		Long: `Save the hub's policies, placements, cordons, clusters and token hashes, as they are at one
moment, to a file that only you can read. An existing FILE is replaced once the new one is whole.

The hub's key files (ca.crt, ca.key, admin.token, gossip.key) are not in it. Keep those too.

The history of matches is large, and holds players' ids and games' logs, so it has a file of its own.`,
		Example: "  regatta backup hub.backup\n  regatta backup --history history.backup",
		Args:    cobra.ExactArgs(1),
	}
	ofHistory := cmd.Flags().Bool("history", false, "save the history of ended matches and failures, and nothing else")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		call, timeout, lacks := hubv1.BackupsClient.Backup, backupTimeout, "The hub's key files are not in it. Nor is the history of matches, which --history saves."
		if *ofHistory {
			call, timeout, lacks = hubv1.BackupsClient.BackupHistory, historyTimeout, "It holds only the history of matches."
		}
		var failure error // the hub's, which needs no word about the file
		fetch := func(w io.Writer) error {
			failure = withBackups(cmd, timeout, func(ctx context.Context, hub hubv1.BackupsClient) error {
				stream, err := call(hub, ctx, &hubv1.BackupRequest{})
				if err != nil {
					return err
				}
				return download(stream, w)
			})
			return failure
		}
		if args[0] == "-" {
			return fetch(cmd.OutOrStdout())
		}
		if err := textfile.ReplaceWith(args[0], fetch); err != nil {
			return cmp.Or(failure, fmt.Errorf("save the backup: %w", err))
		}
		fmt.Fprintf(cmd.OutOrStdout(), "Saved %s. %s\n", cli.Printable(args[0]), lacks)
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
so does every revocation that the hub still knows of.

A file from 'regatta backup --history' is checked and restored a part at a time. It only adds
matches and failures, and is safe to repeat.`,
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
		r := restore{cmd: cmd, source: bufio.NewReader(source), dryRun: *dryRun, out: out}
		put := r.state
		if start, _ := r.source.Peek(r.source.Size()); history.IsBackup(start) { // a short file is the hub's to judge
			put = r.history
		}
		if err := put(); err != nil {
			return fmt.Errorf("restore %s: %w", cli.Printable(args[0]), err)
		}
		return nil
	}
	return cmd
}

// restore puts back one of the two kinds of backup.
type restore struct {
	cmd    *cobra.Command
	source *bufio.Reader
	dryRun bool
	out    *cli.Format
}

func (r restore) state() error {
	report, err := upload(r, backupTimeout, hubv1.BackupsClient.Restore)
	if err != nil {
		return err
	}
	adviseOnRestore(r.cmd.ErrOrStderr(), report, r.dryRun)
	return r.out.Print(r.cmd, report, func(t *cli.Table) {
		t.Row("KIND", "NAME", "RESULT")
		for _, c := range report.GetChanges() {
			t.Row(c.GetKind(), path.Join(c.GetNamespace(), c.GetName()), c.GetResult())
		}
	})
}

func (r restore) history() error {
	report, err := upload(r, historyTimeout, hubv1.BackupsClient.RestoreHistory)
	if err != nil {
		return err
	}
	outcome := "Restored the history's backup of %s.\n"
	if r.dryRun {
		outcome = "The history's backup of %s is sound. Nothing was changed.\n"
	}
	fmt.Fprintf(r.cmd.ErrOrStderr(), outcome, report.GetCreated().AsTime().Format(time.RFC3339))
	return r.out.Print(r.cmd, report, func(t *cli.Table) {
		t.Row("RECORDS", "RESTORED", "EXPIRED", "UNREADABLE")
		t.Row(report.GetRecords(), report.GetRestored(), report.GetExpired(), report.GetUnreadable())
	})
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
func withBackups(cmd *cobra.Command, timeout time.Duration, call func(context.Context, hubv1.BackupsClient) error) error {
	return hubclient.With(cmd, func(hub *hubclient.Hub) error {
		// A unary call finds a replica that answers, or says why there is none.
		if _, err := hub.Authority.GetTrustBundle(cmd.Context(), &hubv1.GetTrustBundleRequest{}); err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), timeout)
		defer cancel()
		return hubclient.PlainError(call(ctx, hub.Backups))
	})
}

func download(stream grpc.ServerStreamingClient[hubv1.BackupResponse], to io.Writer) error {
	for {
		piece, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if _, err := to.Write(piece.GetData()); err != nil {
			return fmt.Errorf("save the backup: %w", err)
		}
	}
}

// restoreCall is a method of the hub's client.
type restoreCall[Report any] func(hubv1.BackupsClient, context.Context, ...grpc.CallOption) (grpc.ClientStreamingClient[hubv1.RestoreRequest, Report], error)

func upload[Report any](r restore, timeout time.Duration, call restoreCall[Report]) (report *Report, err error) {
	err = withBackups(r.cmd, timeout, func(ctx context.Context, hub hubv1.BackupsClient) error {
		stream, err := call(hub, ctx)
		for err == nil {
			var piece []byte
			if piece, err = io.ReadAll(io.LimitReader(r.source, pieceBytes)); err != nil || len(piece) == 0 {
				break
			}
			err = stream.Send(&hubv1.RestoreRequest{Data: piece, DryRun: r.dryRun})
		}
		if err == nil || errors.Is(err, io.EOF) { // the latter if the hub has answered early, and the answer has the cause
			report, err = stream.CloseAndRecv()
		}
		return err
	})
	return report, err
}
