package main

import (
	"io/fs"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

func TestItLinksNeitherTheSandboxNorTheBenchmark(t *testing.T) {
	linked, err := exec.CommandContext(t.Context(), "go", "list", "-deps", ".").Output()
	if err != nil {
		t.Fatal(err)
	}
	for _, path := range regexp.MustCompile(`github.com/regatta-dev/\S*/(sandbox|bench)\b\S*`).FindAllString(string(linked), -1) {
		t.Errorf("it links %s", path)
	}
}

// The ways in which a chart names a command: as a container's arguments, in YAML
// or in a template's list, and as a line for the user to run with kubectl exec.
var (
	chartCommands = []*regexp.Regexp{
		regexp.MustCompile(`args:((?:\s+- [a-z]+\b)+)`),
		regexp.MustCompile(`args: .*?\(list((?: "[a-z]+")+)`),
		regexp.MustCompile(`(?:-- |')regatta((?: [a-z]+)+)`),
	}
	word = regexp.MustCompile(`[a-z]+`)
)

// Package test/node checks the flags too, since it has Helm to render them.
func TestItHasEveryCommandThatAChartNames(t *testing.T) {
	charts, found := os.DirFS("../../deploy/charts"), map[string]bool{}
	err := fs.WalkDir(charts, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := fs.ReadFile(charts, path)
		for _, pattern := range chartCommands {
			for _, match := range pattern.FindAllStringSubmatch(string(text), -1) {
				words := word.FindAllString(match[1], -1)
				found[strings.Join(words, " ")] = true
				if cmd, rest, err := newRoot().Find(words); err != nil || len(rest) > 0 && cmd.HasSubCommands() {
					t.Errorf("%s names 'regatta %s', which the image lacks", path, strings.Join(words, " "))
				}
			}
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	for _, command := range []string{"agent", "hub", "hub keys", "token create"} {
		if !found[command] {
			t.Errorf("no chart seems to name 'regatta %s', so chartCommands no longer fits them", command)
		}
	}
}
