// Package e2e follows a newcomer: the demo, the sandbox's commands and their
// messages, and Pods on process nodes.
package e2e

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/regatta-dev/regatta/test/internal/rig"
)

var sandbox *rig.Sandbox

func TestMain(m *testing.M) {
	rig.Main(m, &sandbox, rig.Options{Nodes: rig.Process, Images: map[string]string{"shell": "sh"}})
}

// user runs commands on a sandbox folder of their own.
type user struct {
	t   *testing.T
	dir string
}

func newUser(t *testing.T) user {
	// The name has what shells and sockets find hard: a space, a quote and length.
	u := user{t: t, dir: filepath.Join(t.TempDir(), "someone's sandbox "+strings.Repeat("x", 100))}
	t.Cleanup(func() {
		if t.Failed() {
			logs, _ := u.try("sandbox", "logs", "--tail=20")
			t.Log(logs)
		}
		u.run("sandbox", "down")
	})
	return u
}

func (u user) command(program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(context.WithoutCancel(u.t.Context()), program, args...)
	cmd.Env, cmd.Dir = append(rig.CleanEnvironment(), "REGATTA_SANDBOX_DIR="+u.dir), rig.Root()
	return cmd
}

func (u user) try(args ...string) (string, error) {
	return rig.Output(u.command(rig.Program("regatta"), args...))
}

func (u user) run(args ...string) string {
	u.t.Helper()
	output, err := u.try(args...)
	must(u.t, err)
	return output
}

// fails returns the message of a command that must fail.
func (u user) fails(args ...string) string {
	u.t.Helper()
	output, err := u.try(args...)
	if err == nil {
		u.t.Fatalf("regatta %s succeeded:\n%s", strings.Join(args, " "), output)
	}
	return err.Error()
}

// processes lists the command lines of all that descends from the user's sandbox.
func (u user) processes() []string {
	files, err := filepath.Glob("/proc/[0-9]*/environ")
	must(u.t, err)
	var found []string
	for _, file := range files {
		environment, _ := os.ReadFile(file) // it may have ended, or be someone else's
		if slices.ContainsFunc(strings.Split(string(environment), "\x00"), func(v string) bool {
			return strings.HasPrefix(v, "REGATTA_SANDBOX_ID=") && strings.HasSuffix(v, u.dir)
		}) {
			line, _ := os.ReadFile(filepath.Join(filepath.Dir(file), "cmdline"))
			found = append(found, strings.ReplaceAll(string(line), "\x00", " "))
		}
	}
	return found
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func contains(t *testing.T, text string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			t.Errorf("%q is missing from:\n%s", want, text)
		}
	}
}
