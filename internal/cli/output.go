package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"sigs.k8s.io/yaml"
)

// Format is the value of -o: a table for people, or JSON or YAML for programs.
type Format string

// The formats.
const (
	FormatTable Format = "table"
	FormatJSON  Format = "json"
	FormatYAML  Format = "yaml"
)

// AddOutputFlag gives cmd the flag -o.
func AddOutputFlag(cmd *cobra.Command) *Format {
	format := FormatTable
	cmd.Flags().VarP(&format, "output", "o", "print a table, or json or yaml for programs")
	_ = cmd.RegisterFlagCompletionFunc("output",
		cobra.FixedCompletions([]string{"table", "json", "yaml"}, cobra.ShellCompDirectiveNoFileComp))
	return &format
}

func (o *Format) String() string { return string(*o) }

// Type names the value in help.
func (*Format) Type() string { return "format" }

// Set parses the flag.
func (o *Format) Set(value string) error {
	if format := Format(value); format != FormatTable && format != FormatJSON && format != FormatYAML {
		return errors.New("must be table, json or yaml")
	}
	*o = Format(value)
	return nil
}

// Print writes message as the API's JSON or as YAML, or else the table that fill makes.
func (o *Format) Print(cmd *cobra.Command, message proto.Message, fill func(*Table)) error {
	text, err := o.Render(message, fill)
	if err == nil {
		_, err = io.WriteString(cmd.OutOrStdout(), text)
	}
	return err
}

// Render returns what Print would write.
func (o *Format) Render(message proto.Message, fill func(*Table)) (string, error) {
	if *o == FormatTable {
		var t Table
		fill(&t)
		return t.String(), nil
	}
	encoded, err := protojson.MarshalOptions{EmitDefaultValues: true}.Marshal(message)
	if err != nil {
		return "", fmt.Errorf("encode the reply: %w", err)
	}
	if *o == FormatYAML {
		encoded, err = yaml.JSONToYAML(encoded)
		return string(encoded), err
	}
	// protojson varies its spacing on purpose, and scripts deserve better.
	var indented bytes.Buffer
	err = json.Indent(&indented, encoded, "", "  ")
	return indented.String() + "\n", err
}

// PrintData writes plain data, which no API describes, as JSON or YAML.
func PrintData[T any](w io.Writer, format Format, data T) error {
	encoded, err := json.MarshalIndent(data, "", "  ")
	if err == nil && format == FormatYAML {
		encoded, err = yaml.JSONToYAML(encoded)
	}
	if err == nil {
		_, err = fmt.Fprintf(w, "%s\n", bytes.TrimSpace(encoded))
	}
	return err
}

// Table is aligned text.
type Table struct{ rows strings.Builder }

// Row adds a line. Each cell is printed as by fmt, and stays plain text.
func (t *Table) Row(cells ...any) {
	for i, cell := range cells {
		if i > 0 {
			t.rows.WriteByte('\t')
		}
		t.rows.WriteString(Printable(fmt.Sprint(cell)))
	}
	t.rows.WriteByte('\n')
}

func (t *Table) String() string {
	var aligned, trimmed strings.Builder
	w := tabwriter.NewWriter(&aligned, 0, 0, 3, ' ', 0)
	fmt.Fprint(w, t.rows.String())
	_ = w.Flush() // a Builder takes everything
	for line := range strings.Lines(aligned.String()) {
		trimmed.WriteString(strings.TrimRight(line, " \n") + "\n")
	}
	return trimmed.String()
}

// Printable keeps text that came from elsewhere from steering the terminal.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsGraphic(r) {
			return r
		}
		return unicode.ReplacementChar
	}, text)
}

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// Quote makes text one word to a POSIX shell.
func Quote(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
