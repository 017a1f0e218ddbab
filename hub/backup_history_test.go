package hub_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	"github.com/regatta-dev/regatta/hub"
	"github.com/regatta-dev/regatta/internal/cli"
	"github.com/regatta-dev/regatta/internal/sandbox/postgrestest"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

// runCommand runs a command of regatta as the hub's admin, and returns all that it printed.
func (h *testHub) runCommand(args ...string) (string, error) {
	var output strings.Builder
	root := cli.Root(hub.Commands())
	root.SetOut(&output)
	root.SetErr(&output)
	root.SetArgs(append(args, "--hub="+h.address,
		"--ca-file="+filepath.Join(h.cfg.DataDir, "ca.crt"), "--token-file="+filepath.Join(h.cfg.DataDir, "admin.token")))
	err := root.ExecuteContext(h.t.Context())
	return strings.Join(strings.Fields(output.String()), " "), err
}

func TestABackupMovesTheHistoryFromSQLiteToPostgres(t *testing.T) {
	t.Parallel()
	h, file := startHub(t), filepath.Join(t.TempDir(), "history.backup")
	eu := h.join("eu", fleets{"arena": 0})
	get := &hubv1.GetMatchRequest{Id: eu.finish(h, eu.startMatch(&hubv1.Match{}).GetId(), crash()).GetId()}
	want := must(hubv1.NewMatchesClient(h.admin).GetMatch(t.Context(), get)).GetMatch()
	must(h.runCommand("backup", "--history", file))
	if info := must(os.Stat(file)); info.Mode() != 0o600 {
		t.Errorf("the backup's mode is %s, want it owner-only", info.Mode())
	}
	if strings.Contains(string(h.backup()), get.GetId()) {
		t.Error("the usual backup has a match in it")
	}
	operator := hubv1.NewBackupsClient(h.dial(h.newToken("operator", "operate", "*")))
	_, err := must(operator.BackupHistory(t.Context(), &hubv1.BackupRequest{})).Recv()
	wantCode(t, err, codes.PermissionDenied)
	_, err = must(operator.RestoreHistory(t.Context())).CloseAndRecv()
	wantCode(t, err, codes.PermissionDenied)

	h.stop()
	if _, err := h.runCommand("backup", "--history", file); err == nil {
		t.Error("a stopped hub was backed up")
	}
	moved := startHub(t, func(c *hub.Config) { c.HistoryURL = postgrestest.URL(t) })
	for _, step := range []struct{ flag, want string }{{"--dry-run", "1 0 0 0"}, {"--dry-run=false", "1 1 0 0"}, {"--dry-run=false", "1 0 0 0"}} {
		var output string
		eventually(t, "the database is up", func() bool { output, err = moved.runCommand("restore", file, step.flag); return err == nil })
		if !strings.HasSuffix(output, "RECORDS RESTORED EXPIRED UNREADABLE "+step.want) {
			t.Errorf("restore %s printed %q, want %s", step.flag, output, step.want)
		}
	}
	if got := must(hubv1.NewMatchesClient(moved.admin).GetMatch(t.Context(), get)).GetMatch(); !proto.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if err := os.Truncate(file, must(os.Stat(file)).Size()-10); err != nil {
		t.Fatal(err)
	}
	if _, err := moved.runCommand("restore", file); err == nil || !strings.Contains(err.Error(), "cut short") {
		t.Errorf("a short file: %v", err)
	}
}
