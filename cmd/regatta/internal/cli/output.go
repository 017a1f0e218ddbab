package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"sigs.k8s.io/yaml"
)

// output is the value of -o: a table for people, or JSON or YAML for programs.
type output string

const (
	outputTable output = "table"
	outputJSON  output = "json"
	outputYAML  output = "yaml"
)

func addOutputFlag(cmd *cobra.Command) *output {
	format := outputTable
	cmd.Flags().VarP(&format, "output", "o", "table, json or yaml")
	_ = cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions([]string{"table", "json", "yaml"}, cobra.ShellCompDirectiveNoFileComp))
	return &format
}

func (o *output) String() string { return string(*o) }

func (*output) Type() string { return "format" }

func (o *output) Set(value string) error {
	if format := output(value); format != outputTable && format != outputJSON && format != outputYAML {
		return errors.New("must be table, json or yaml")
	}
	*o = output(value)
	return nil
}

// print writes message as the API's JSON or as YAML, or else the table that fill makes.
func (o *output) print(cmd *cobra.Command, message proto.Message, fill func(*table)) error {
	text, err := o.render(message, fill)
	if err == nil {
		_, err = io.WriteString(cmd.OutOrStdout(), text)
	}
	return err
}

func (o *output) render(message proto.Message, fill func(*table)) (string, error) {
	if *o == outputTable {
		var t table
		fill(&t)
		return t.String(), nil
	}
	encoded, err := protojson.MarshalOptions{EmitDefaultValues: true}.Marshal(message)
	if err != nil {
		return "", fmt.Errorf("encode the reply: %w", err)
	}
	if *o == outputYAML {
		encoded, err = yaml.JSONToYAML(encoded)
		return string(encoded), err
	}
	// protojson varies its spacing on purpose, and scripts deserve better.
	var indented bytes.Buffer
	err = json.Indent(&indented, encoded, "", "  ")
	return indented.String() + "\n", err
}

// printData writes plain data, which no API describes, as JSON or YAML.
func printData[T any](w io.Writer, format output, data T) error {
	encoded, err := json.MarshalIndent(data, "", "  ")
	if err == nil && format == outputYAML {
		encoded, err = yaml.JSONToYAML(encoded)
	}
	if err == nil {
		_, err = fmt.Fprintf(w, "%s\n", bytes.TrimSpace(encoded))
	}
	return err
}

// table is aligned text.
type table struct{ rows strings.Builder }

// row adds a line. Each cell is printed as by fmt, and stays plain text.
func (t *table) row(cells ...any) {
	for i, cell := range cells {
		if i > 0 {
			t.rows.WriteByte('\t')
		}
		t.rows.WriteString(printable(fmt.Sprint(cell)))
	}
	t.rows.WriteByte('\n')
}

func (t *table) String() string {
	var aligned, trimmed strings.Builder
	w := tabwriter.NewWriter(&aligned, 0, 0, 3, ' ', 0)
	fmt.Fprint(w, t.rows.String())
	_ = w.Flush() // a Builder takes everything
	for line := range strings.Lines(aligned.String()) {
		trimmed.WriteString(strings.TrimRight(line, " \n") + "\n")
	}
	return trimmed.String()
}

// printable keeps text that came from elsewhere from steering the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsGraphic(r) {
			return r
		}
		return unicode.ReplacementChar
	}, text)
}
