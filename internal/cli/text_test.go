package cli

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/types/known/structpb"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"
)

// steering holds one of each kind: controls, C1's CSI and NEL, line separators, marks of direction, and an invisible tag.
const steering = "\x00\a\b\t\r\x1b\x7f\u009b\u0085\u2028\u2029\u202e\u2066\u200f\u061c\ufeff\U000e0041"

func hostileText() *rapid.Generator[string] {
	return rapid.StringOf(rapid.OneOf(rapid.RuneFrom([]rune(steering)), rapid.RuneFrom([]rune("\n \"'\\:#-uU0é🎮")), rapid.Rune()))
}

func TestPrintableLinesKeepOnlyTheLayout(t *testing.T) {
	for name, tc := range map[string]struct {
		text string
		want []string
	}{
		"nothing has no line":               {},
		"any script stays":                  {"größe 試合 لعبة 🎮", []string{"größe 試合 لعبة 🎮"}},
		"lines may end as on Windows":       {"one\r\n\r\ntwo\n", []string{"one", "", "two"}},
		"a tab indents":                     {"\tmain.go:7", []string{"    main.go:7"}},
		"a return overwrites nothing":       {"crashed\rfine", []string{"crashed�fine"}},
		"an escape sequence loses its lead": {"\x1b[2J\u009b2J\x1b]0;title\a", []string{"�[2J�2J�]0;title�"}},
		"a mark reorders nothing":           {"exit \u202e731", []string{"exit �731"}},
		"a stray byte is no control":        {"\x9b2J\xff", []string{"�2J�"}},
	} {
		t.Run(name, func(t *testing.T) {
			if diff := cmp.Diff(tc.want, PrintableLines(tc.text)); diff != "" {
				t.Errorf("-want +got:\n%s", diff)
			}
		})
	}
}

func TestNoCellBreaksItsTable(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var table Table
		table.Row("FIRST", "SECOND")
		table.Row(hostileText().Draw(t, "cell")+"\xff", "SECOND")
		rows := strings.Split(strings.TrimSuffix(table.String(), "\n"), "\n")
		if len(rows) != 2 || utf8.RuneCountInString(rows[0]) != utf8.RuneCountInString(rows[1]) || strings.ContainsAny(rows[1], steering) {
			t.Errorf("the rows are %q", rows)
		}
	})
}

func TestProgramsGetTextWholeAndTerminalsNothingThatSteers(t *testing.T) {
	for format, read := range map[Format]func([]byte, any) error{
		FormatJSON: json.Unmarshal,
		FormatYAML: func(text []byte, into any) error { return yaml.Unmarshal(text, into) },
	} {
		t.Run(string(format), rapid.MakeCheck(func(t *rapid.T) {
			text := hostileText().Draw(t, "text")
			want := map[string]any{"key" + hostileText().Draw(t, "key"): []any{text, "yes", "7", 7.0}, "log": text}
			message, err := structpb.NewStruct(want)
			if err != nil {
				t.Fatal(err)
			}
			rendered, err := format.Render(message, nil)
			var data strings.Builder
			if err != nil || PrintData(&data, format, want) != nil {
				t.Fatalf("print %q: %v", want, err)
			}
			for _, printed := range []string{rendered, data.String()} {
				var got map[string]any
				if err := read([]byte(printed), &got); err != nil || !cmp.Equal(want, got) || strings.ContainsAny(printed, steering) {
					t.Errorf("%q was printed as %q, and read as %q (%v)", want, printed, got, err)
				}
			}
		}))
	}
}

func TestAFeedKeepsItsColumns(t *testing.T) {
	feed := NewFeed("ID", "STATE", "NOTE")
	got := feed.Add() + feed.Add([]string{"first", "up", "a\tb"}) + feed.Add([]string{"2", "down", ""})
	if want := "ID      STATE   NOTE\nfirst   up      a�b\n2       down\n"; got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}
