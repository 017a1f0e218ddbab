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
	"unicode/utf8"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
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
	return o.fromJSON(encoded)
}

// PrintData writes plain data, which no API describes, as JSON or YAML.
func PrintData[T any](w io.Writer, format Format, data T) error {
	encoded, err := json.Marshal(data)
	if err != nil {
		return err
	}
	text, err := format.fromJSON(encoded)
	if err == nil {
		_, err = io.WriteString(w, text)
	}
	return err
}

func (o *Format) fromJSON(encoded []byte) (string, error) {
	if *o == FormatYAML {
		converted, err := toYAML(encoded)
		return string(converted), err
	}
	// protojson varies its spacing on purpose, and scripts deserve better.
	var indented bytes.Buffer
	err := json.Indent(&indented, escape(encoded, spellInJSON), "", "  ")
	return indented.String() + "\n", err
}

// columnGap is the least space between two cells.
const columnGap = 3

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
	w := tabwriter.NewWriter(&aligned, 0, 0, columnGap, ' ', 0)
	fmt.Fprint(w, t.rows.String())
	_ = w.Flush() // a Builder takes everything
	for line := range strings.Lines(aligned.String()) {
		trimmed.WriteString(strings.TrimRight(line, " \n") + "\n")
	}
	return trimmed.String()
}

// Feed is a table that is printed while it grows. Its columns only widen.
type Feed struct {
	headings []string // until they are printed
	widths   []int
}

// NewFeed returns a table with these columns.
func NewFeed(headings ...string) *Feed {
	return &Feed{headings: headings, widths: make([]int, len(headings))}
}

// Add returns the text of more rows, which have a cell for each column. The first come with the headings.
func (f *Feed) Add(rows ...[]string) string {
	if len(rows) > 0 && f.headings != nil {
		rows, f.headings = append([][]string{f.headings}, rows...), nil
	}
	for _, row := range rows {
		for i, cell := range row {
			f.widths[i] = max(f.widths[i], utf8.RuneCountInString(cell))
		}
	}
	var text strings.Builder
	for _, row := range rows {
		var line strings.Builder
		for i, cell := range row {
			fmt.Fprintf(&line, "%-*s", f.widths[i]+columnGap, Printable(cell))
		}
		text.WriteString(strings.TrimRight(line.String(), " ") + "\n")
	}
	return text.String()
}

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// Quote makes text one word to a POSIX shell.
func Quote(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
