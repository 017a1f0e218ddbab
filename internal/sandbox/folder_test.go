//go:build linux

package sandbox

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAdviceNamesAProgramThatTheShellFinds(t *testing.T) {
	bin, box := t.TempDir(), &Sandbox{dir: "/my games"}
	t.Setenv("PATH", bin)
	const rest = " sandbox env --dir '/my games'"
	if got := box.CommandLine("env"); !strings.HasSuffix(got, filepath.Base(os.Args[0])+rest) {
		t.Errorf("with regatta not on PATH, got %s, want this program's path", got)
	}
	if err := os.WriteFile(filepath.Join(bin, "regatta"), nil, 0o755); err != nil {
		t.Fatal(err)
	}
	if got := box.CommandLine("env"); got != "regatta"+rest {
		t.Errorf("with regatta on PATH, got %s, want just its name", got)
	}
}
