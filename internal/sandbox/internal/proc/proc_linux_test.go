package proc

import (
	"crypto/rand"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/procfs"
)

func start(t *testing.T, script string, environment ...string) *Group {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "sh", "-c", script)
	cmd.Env = append(cmd.Environ(), environment...)
	group, err := Start(cmd, filepath.Join(t.TempDir(), "log"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { group.Wait() })
	return group
}

func TestAGroupEndsWithItsFirstProcess(t *testing.T) {
	pidFile := filepath.Join(t.TempDir(), "pid")
	if exit := start(t, `sleep 600 & echo $! >"$FILE"; exit 3`, "FILE="+pidFile).Wait(); exit.Code != 3 {
		t.Errorf("it %s, want code 3", exit)
	}
	text, err := os.ReadFile(pidFile)
	if err != nil {
		t.Fatal(err)
	}
	child, err := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil {
		t.Fatal(err)
	}
	for deadline := time.Now().Add(time.Minute); Identity(child) != ""; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("its child lives on")
		}
	}
}

func TestSweepEndsTheMarkedAndNoOthers(t *testing.T) {
	id := rand.Text()
	marked, other := start(t, "sleep 600; true", Mark(id)), start(t, "sleep 600", Mark(id+"2"))
	// A process shows no environment for a moment while it loads its program.
	process, err := procfs.NewProc(marked.PID())
	if err != nil {
		t.Fatal(err)
	}
	for !carries(process, Mark(id)) {
		time.Sleep(time.Millisecond)
	}
	if err := Sweep(t.Context(), Mark(id)); err != nil {
		t.Fatal(err)
	}
	if Identity(marked.PID()) != "" || marked.Wait().Signal != "killed" {
		t.Error("the marked process was not killed")
	}
	if Identity(other.PID()) == "" {
		t.Error("another sandbox's process was ended")
	}
}
