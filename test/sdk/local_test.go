package sdk_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	"github.com/regatta-dev/regatta/test/internal/rig"
)

// localSidecar is the sidecar's program, run with no cluster.
type localSidecar struct {
	cmd *exec.Cmd
	log *lockedLog
}

func startLocal(t *testing.T, args ...string) localSidecar {
	t.Helper()
	args = append([]string{"--address=127.0.0.1", "--grpc-port=0", "--http-port=0"}, args...)
	s := localSidecar{cmd: exec.CommandContext(t.Context(), rig.Program("regatta-sidecar"), args...), log: &lockedLog{}}
	s.cmd.Env, s.cmd.Stderr = []string{}, s.log
	must(t, s.cmd.Start())
	t.Cleanup(func() { s.wait() })
	return s
}

func (s localSidecar) address(t *testing.T) string {
	return awaitMatches(t, s.log.String, grpcAddressInLog, 1)[0]
}

func (s localSidecar) wait() (exitCode int) {
	_ = s.cmd.Wait()
	return s.cmd.ProcessState.ExitCode()
}

func (s localSidecar) stop(t *testing.T) (exitCode int) {
	must(t, s.cmd.Process.Signal(syscall.SIGTERM))
	return s.wait()
}

func TestLocalModeFollowsItsFile(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "gameserver.yaml")
	must(t, os.WriteFile(path, []byte("status: {state: Scheduled}"), 0o600))
	sidecar := startLocal(t, "--local", "--file", path)
	game := connect(t, sidecar.address(t))
	awaitSeen(t, game, agonesv1.StateScheduled)
	must(t, game.Shutdown(t.Context()))
	awaitSeen(t, game, agonesv1.StateShutdown)
	must(t, os.WriteFile(path, []byte("status: {state: Allocated}"), 0o600))
	awaitSeen(t, game, agonesv1.StateAllocated)
	if code := sidecar.stop(t); code != 0 {
		t.Errorf("exit code %d after:\n%s", code, sidecar.log)
	}
}

func TestTestModeJudgesByItsExitCode(t *testing.T) {
	t.Parallel()
	for calls, want := range map[string]int{"gameserver,ready": 0, "gameserver": 1, "gameserver,ready,health": 1} {
		sidecar := startLocal(t, "--test", calls)
		must(t, connect(t, sidecar.address(t)).Ready(t.Context()))
		if code := sidecar.stop(t); code != want {
			t.Errorf("--test %s: exit code %d, want %d, after:\n%s", calls, code, want, sidecar.log)
		}
	}
}

func TestASidecarThatCannotServeSaysWhy(t *testing.T) {
	t.Parallel()
	_, takenPort, _ := strings.Cut(startLocal(t, "--local").address(t), ":")
	for args, want := range map[string]string{
		"":                                 "add --local",
		"--file=gameserver.yaml":           "add --local",
		"--local --file=missing.yaml":      "missing.yaml: no such file",
		"--local --grpc-port=" + takenPort: "open --grpc-port",
		"--test=playerconnect":             `cannot expect the call "playerconnect"`,
		"--test=ready --timeout=1":         "missing calls [ready]",
	} {
		sidecar := startLocal(t, strings.Fields(args)...)
		if code := sidecar.wait(); code != 1 || !strings.Contains(sidecar.log.String(), want) {
			t.Errorf("%q: exit code %d and %q, want 1 and %q", args, code, sidecar.log, want)
		}
	}
}
