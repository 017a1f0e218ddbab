// Package reference keeps the manual's pages of commands and flags equal to the
// programs' own help. Their tests call it, since nothing else can import a main package.
package reference

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/regatta-dev/regatta/internal/cli"
)

var update = flag.Bool("update", false, "write the reference pages instead of checking them")

// Check fails the test unless the file describes root. With -update it writes the file.
func Check(t *testing.T, root *cobra.Command, file string) {
	t.Helper()
	want := render(root)
	if *update {
		if err := os.WriteFile(file, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	got, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	if diff := gocmp.Diff(want, string(got)); diff != "" {
		t.Errorf("%s is out of date: run 'make generate-reference' (-want +got):\n%s", file, diff)
	}
}

const hubFlagsHeading = "Reaching the hub"

type page struct {
	strings.Builder

	hubFlags []*pflag.Flag // many commands take them, so they are listed once, at the end
}

func render(root *cobra.Command) string {
	var p page
	p.WriteString("<!-- Generated from the program's help by 'make generate'. Do not edit. -->\n")
	p.command(root)
	if len(p.hubFlags) > 0 {
		fmt.Fprintf(&p, "\n## %s\n\nEvery command that calls the hub takes these flags.\n", hubFlagsHeading)
		p.flags(p.hubFlags)
	}
	return p.String()
}

func (p *page) command(cmd *cobra.Command) {
	level := "#"
	if cmd.HasParent() {
		level = "##"
	}
	fmt.Fprintf(p, "\n%s %s\n\n%s\n", level, cmd.CommandPath(), prose(cmp.Or(cmd.Long, cmd.Short+".")))
	children := slices.DeleteFunc(slices.Clone(cmd.Commands()), func(child *cobra.Command) bool { return child.Hidden })
	if len(children) == 0 || cmd.HasAvailableLocalFlags() && !cmd.HasAvailablePersistentFlags() { // not a mere group
		fmt.Fprintf(p, "\nUsage: `%s`\n", cmd.UseLine())
	}
	if len(cmd.Aliases) > 0 {
		fmt.Fprintf(p, "\nAliases: `%s`\n", strings.Join(cmd.Aliases, "`, `"))
	}
	if cmd.Example != "" {
		fmt.Fprintf(p, "\n```sh\n%s\n```\n", indent.ReplaceAllString(cmd.Example, ""))
	}
	var own, hub []*pflag.Flag
	for _, set := range []*pflag.FlagSet{cmd.LocalFlags(), cmd.InheritedFlags()} {
		set.VisitAll(func(f *pflag.Flag) {
			if _, ok := f.Annotations[cli.ReachesHub]; ok {
				hub = append(hub, f)
			} else {
				own = append(own, f)
			}
		})
	}
	p.flags(own)
	if len(hub) > 0 {
		p.hubFlags = hub
		fmt.Fprintf(p, "\nIt takes the flags for [reaching the hub](#%s).\n", anchor(hubFlagsHeading))
	}
	if len(children) > 0 {
		p.WriteString("\n| Command | Purpose |\n|---|---|\n")
	}
	for _, child := range children {
		fmt.Fprintf(p, "| [`%s`](#%s) | %s |\n", child.CommandPath(), anchor(child.CommandPath()), cell(child.Short))
	}
	for _, child := range children {
		p.command(child)
	}
}

func (p *page) flags(flags []*pflag.Flag) {
	if len(flags) > 0 {
		p.WriteString("\n| Flag | Default | Meaning |\n|---|---|---|\n")
	}
	for _, f := range flags {
		value, usage := pflag.UnquoteUsage(f)
		name := strings.TrimSpace("--" + f.Name + " " + value)
		if f.Shorthand != "" {
			name = "-" + f.Shorthand + ", " + name
		}
		initial := ""
		if !slices.Contains([]string{"", "[]", "false", "0", "0s"}, f.DefValue) {
			initial = "`" + strings.Trim(f.DefValue, "[]") + "`"
		}
		fmt.Fprintf(p, "| `%s` | %s | %s |\n", name, initial, cell(usage))
	}
}

var (
	indent = regexp.MustCompile(`(?m)^  `)
	// literal is what help has a user type: a flag, a quotation or a pattern of file names.
	literal = regexp.MustCompile(`--[a-z][a-z-]*|\B'[^']+'\B|\*\.\w+`)
)

// prose indents the help's own tables and commands far enough for Markdown to keep their layout.
func prose(help string) string { return indent.ReplaceAllString(help, "    ") }

func cell(text string) string {
	text = literal.ReplaceAllStringFunc(text, func(typed string) string { return "`" + strings.Trim(typed, "'") + "`" })
	return strings.ReplaceAll(text, "|", `\|`)
}

func anchor(heading string) string { return strings.ReplaceAll(strings.ToLower(heading), " ", "-") }
