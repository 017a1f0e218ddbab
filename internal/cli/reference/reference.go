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

type page struct {
	strings.Builder

	hub, output sharedFlags
}

// sharedFlags are taken by so many commands that they are listed once, at the end.
type sharedFlags struct {
	flags    []*pflag.Flag
	commands []string
}

func (s *sharedFlags) add(cmd *cobra.Command, f *pflag.Flag) {
	if !slices.ContainsFunc(s.flags, func(known *pflag.Flag) bool { return known.Name == f.Name }) {
		s.flags = append(s.flags, f)
	}
	s.commands = slices.Compact(append(s.commands, strings.TrimPrefix(cmd.CommandPath(), cmd.Root().Name()+" ")))
}

func (s *sharedFlags) section(heading, takers string) string {
	if len(s.flags) == 0 {
		return ""
	}
	return fmt.Sprintf("\n## %s\n\n%s: `%s`.\n%s", heading, takers, strings.Join(s.commands, "`, `"), flagTable(s.flags))
}

func render(root *cobra.Command) string {
	var p page
	p.WriteString("<!-- Generated from the program's help by 'make generate'. Do not edit. -->\n")
	p.write(&section{commands: []*cobra.Command{root}, details: p.details(root)})
	return p.String() + p.hub.section("Reaching the hub", "These commands and their subcommands call the hub") +
		p.output.section("Output formats", "These commands print for people or for programs")
}

// section describes one command, or several of a group whose help differs only in its first sentence.
type section struct {
	commands []*cobra.Command
	details  string
}

func (s *section) heading() string {
	heading := []string{s.commands[0].CommandPath()}
	for _, cmd := range s.commands[1:] {
		heading = append(heading, cmd.Name())
	}
	return strings.Join(heading, ", ")
}

func (p *page) write(s *section) {
	cmd, level := s.commands[0], "#"
	if cmd.HasParent() {
		level = "##"
	}
	text := cmp.Or(cmd.Long, cmd.Short+".")
	if len(s.commands) > 1 {
		text = afterSummary(cmd) // the group's table has each one's purpose
	}
	fmt.Fprintf(p, "\n%s\n", strings.TrimSpace(level+" "+s.heading()+"\n\n"+prose(text)))
	if !cmd.HasAvailableSubCommands() || cmd.HasAvailableLocalFlags() && !cmd.HasAvailablePersistentFlags() { // not a mere group
		var usages []string
		for _, cmd := range s.commands {
			usages = append(usages, cmd.UseLine())
		}
		fmt.Fprintf(p, "\nUsage: `%s`\n", strings.Join(usages, "`, `"))
	}
	p.WriteString(s.details)
	if cmd.HasAvailableSubCommands() {
		p.subcommands(cmd)
	}
}

func afterSummary(cmd *cobra.Command) string {
	return strings.TrimSpace(strings.TrimPrefix(cmd.Long, cmd.Short+"."))
}

func (p *page) subcommands(parent *cobra.Command) {
	children := slices.DeleteFunc(slices.Clone(parent.Commands()), func(child *cobra.Command) bool { return child.Hidden })
	var sections []*section
	sectionOf := map[*cobra.Command]*section{}
	for _, child := range children {
		details := p.details(child)
		i := slices.IndexFunc(sections, func(s *section) bool {
			return parent.HasParent() && s.details == details && afterSummary(s.commands[0]) == afterSummary(child)
		})
		if i < 0 {
			i = len(sections)
			sections = append(sections, &section{details: details})
		}
		sections[i].commands = append(sections[i].commands, child)
		sectionOf[child] = sections[i]
	}
	p.WriteString("\n| Command | Purpose |\n|---|---|\n")
	for _, child := range children {
		fmt.Fprintf(p, "| [`%s`](#%s) | %s |\n", child.Name(), anchor(sectionOf[child].heading()), cell(child.Short))
	}
	if !parent.HasParent() {
		p.WriteString("\nThe flags for [reaching the hub](#reaching-the-hub) and for [output formats](#output-formats) are listed once.\n" +
			"The flags of a group, such as `regatta sandbox`, hold for each of its commands.\n")
	}
	for _, s := range sections {
		p.write(s)
	}
}

// details returns a command's aliases, examples and own flags, and notes which shared flags it takes.
func (p *page) details(cmd *cobra.Command) string {
	var text strings.Builder
	if len(cmd.Aliases) > 0 {
		fmt.Fprintf(&text, "\nAliases: `%s`\n", strings.Join(cmd.Aliases, "`, `"))
	}
	if cmd.Example != "" {
		fmt.Fprintf(&text, "\n```sh\n%s\n```\n", indent.ReplaceAllString(cmd.Example, ""))
	}
	var own []*pflag.Flag
	cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
		if _, ok := f.Annotations[cli.ReachesHub]; ok {
			p.hub.add(cmd, f)
		} else if _, ok := f.Value.(*cli.Format); ok {
			p.output.add(cmd, f)
		} else {
			own = append(own, f)
		}
	})
	return text.String() + flagTable(own)
}

func flagTable(flags []*pflag.Flag) string {
	var table strings.Builder
	if len(flags) > 0 {
		table.WriteString("\n| Flag | Default | Meaning |\n|---|---|---|\n")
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
		fmt.Fprintf(&table, "| `%s` | %s | %s |\n", name, initial, cell(usage))
	}
	return table.String()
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

func anchor(heading string) string { return strings.NewReplacer(" ", "-", ",", "").Replace(heading) }
