//go:build race

package rig

import (
	"bufio"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestARaceIsReportedThoughItsProgramIsKilled(t *testing.T) {
	dir, program := filepath.Join(t.TempDir(), "sandbox"), filepath.Join(t.TempDir(), "racy")
	build := exec.CommandContext(t.Context(), "go", "build", "-race", "-o", program, "./testdata/racy")
	build.Env = append(build.Environ(), "CGO_ENABLED=1")
	_, err := Output(build)
	must(t, err)
	must(t, raceReports(dir))

	racy := exec.CommandContext(t.Context(), program)
	racy.Env = []string{raceVariable(dir)}
	printed, err := racy.StdoutPipe()
	must(t, err)
	must(t, racy.Start())
	_, err = bufio.NewReader(printed).ReadString('\n')
	must(t, err)
	must(t, racy.Process.Kill())
	_ = racy.Wait() // it was killed
	if err := raceReports(dir); err == nil || !strings.Contains(err.Error(), "DATA RACE") {
		t.Errorf("got %v, want the detector's report", err)
	}
}
