package e2e

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/regatta-dev/regatta/test/internal/rig"
)

func smallSandbox(owner int, more ...string) []string {
	return append([]string{"sandbox", "up", "--clusters=eu", "--hubs=0", "--image=shell=sh", "--owner-pid=" + strconv.Itoa(owner)}, more...)
}

func kill(t *testing.T, pid int) { t.Helper(); signal(t, pid, os.Kill) }

func signal(t *testing.T, pid int, signal os.Signal) {
	t.Helper()
	process, err := os.FindProcess(pid)
	must(t, err)
	must(t, process.Signal(signal))
}

func (u user) awaitFailure(want string, args ...string) string {
	u.t.Helper()
	var message string
	rig.Eventually(u.t, func() error {
		_, err := u.try(args...)
		message = fmt.Sprint(err)
		return has(message, want)
	})
	return message
}

func TestEachMishapSaysWhatToDo(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	contains(t, u.fails("sandbox", "env"), "no sandbox is running", "regatta sandbox up --dir")
	u.run(smallSandbox(os.Getpid())...)
	box := rig.Attach(t, u.dir)

	contains(t, u.fails(smallSandbox(os.Getpid())...), "already running", "regatta sandbox down", "--dir")
	contains(t, u.fails("sandbox", "kill", "agent-us"), `"agent-us"`, "agent-eu")
	contains(t, u.fails("sandbox", "cut", "agent-eu"), "no link to a hub")
	contains(t, u.fails("sandbox", "logs", "../kubeconfig"), "no log is called", "apiserver-eu")

	t.Log("A component crashes, and something takes its port.")
	kill(t, box.Component(t, "apiserver-eu").PID)
	contains(t, u.awaitFailure("apiserver-eu was ended by a signal", "sandbox", "status"), "sandbox logs apiserver-eu", "sandbox start apiserver-eu")
	address := box.Address(t, "apiserver-eu", "api")
	squatter, err := new(net.ListenConfig).Listen(t.Context(), "tcp", address)
	must(t, err)
	contains(t, u.fails("sandbox", "start", "apiserver-eu"), "another program is using its address "+address)
	must(t, squatter.Close())

	t.Log("An agent that ends comes back, though its API server is away, and the second time backs off.")
	awaitAgent := func(state string, restarts int) {
		t.Helper()
		rig.Eventually(t, func() error {
			if agent := box.Component(t, "agent-eu"); agent.State != state || agent.Restarts < restarts {
				return fmt.Errorf("the agent is %+v, want it %s after %d restarts", agent, state, restarts)
			}
			return nil
		})
	}
	kill(t, box.Component(t, "agent-eu").PID)
	awaitAgent("running", 1)
	rig.Eventually(t, func() error { _, err := u.try("sandbox", "start", "apiserver-eu"); return err })
	box.Start(t, "agent-eu")                                     // waits until it is ready
	signal(t, box.Component(t, "agent-eu").PID, syscall.SIGQUIT) // Go ends as for a panic
	awaitAgent("restarting", 1)
	awaitAgent("running", 2)
	contains(t, u.run("sandbox", "status"), "restarts: ", "panics: 1", "last exited with code 2")

	t.Log("A fault holds it down.")
	box.Kill(t, "agent-eu")
	box.Start(t, "agent-eu") // so that a restart would come at once
	box.Kill(t, "agent-eu")
	rig.Consistently(t, time.Second, func() error { return has(box.Component(t, "agent-eu").State, "killed") })

	t.Log("The supervisor is killed, and a game's helper has left its process group.")
	box.Cluster("eu").Kubectl(t, "run", "escape", "--image=shell", "--", "-c", "setsid sleep 4321 & wait")
	rig.Eventually(t, func() error { return has("\n"+strings.Join(u.processes(), "\n"), "\nsleep 4321") })
	kill(t, box.Component(t, "supervisor").PID)
	contains(t, u.awaitFailure("has died", "sandbox", "status"), "sandbox logs supervisor", "sandbox down")
	contains(t, u.run("sandbox", "down"), "down")
	must(t, u.checkStopped())
	contains(t, u.run("sandbox", "down"), "No sandbox is running")
}

func TestAFailedStartLeavesNothingAndCanBeRepeated(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	contains(t, u.fails(smallSandbox(os.Getpid(), "--agent-arg=--no-such-flag")...), "agent-eu exited with code 1", "unknown flag: --no-such-flag", "sandbox logs agent-eu")
	must(t, u.checkStopped())

	t.Log("The next sandbox ends with its owner.")
	owner := exec.CommandContext(t.Context(), "cat")
	input, err := owner.StdinPipe()
	must(t, err)
	must(t, owner.Start())
	u.run(smallSandbox(owner.Process.Pid)...)
	if len(u.processes()) == 0 {
		t.Fatal("the sandbox has no processes")
	}
	must(t, errors.Join(input.Close(), owner.Wait()))
	rig.Eventually(t, u.checkStopped)
}

func TestASandboxEndsWhenItsFolderIsMovedAway(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.run(smallSandbox(os.Getpid())...)
	must(t, os.Rename(u.dir, filepath.Join(t.TempDir(), "moved")))
	rig.Eventually(t, u.checkStopped)
}

func (u user) checkStopped() error {
	if left := u.processes(); len(left) > 0 {
		return fmt.Errorf("still running: %q", left)
	}
	return nil
}

func TestSomeoneElsesFolderIsLeftAlone(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	precious := filepath.Join(u.dir, "data", "thesis.txt")
	must(t, errors.Join(os.MkdirAll(filepath.Dir(precious), 0o755), os.WriteFile(precious, nil, 0o644)))
	contains(t, u.fails(smallSandbox(os.Getpid())...), "holds other files", "--dir")
	u.run("sandbox", "down")
	_, err := os.Stat(precious)
	must(t, err)
}

func TestAMissingSidecarSaysHowToGetIt(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	alone := filepath.Join(t.TempDir(), "regatta")
	must(t, u.command("cp", rig.Program("regatta"), alone).Run())
	up := u.command(alone, "sandbox", "up")
	up.Env = append(up.Env, "PATH=")
	_, err := rig.Output(up)
	contains(t, fmt.Sprint(err), "regatta-sidecar is neither beside", "go install")
}
