package strict

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/regatta-dev/regatta/internal/textfile"
)

// Normalize returns a file's text as UTF-8 with LF line ends and no byte order mark.
func Normalize(raw string) (string, *Problem) {
	text := string(textfile.Decode([]byte(raw)))
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
	// YAML allows a mark before each document, as in files joined with cat, but the parser does not.
	text = strings.ReplaceAll(text, "\n\ufeff", "\n")

	number := 0
	for line := range strings.Lines(text) {
		number++
		if !utf8.ValidString(line) {
			return "", &Problem{Line: number, Message: "this line is not UTF-8; save the file as UTF-8"}
		}
		if strings.ContainsFunc(line, func(r rune) bool { return r < ' ' && r != '\t' && r != '\n' }) {
			return "", &Problem{Line: number, Message: "this line holds a control character; save the file as plain text in UTF-8"}
		}
	}
	return text, nil
}

// parser returns a function that gives each top-level value of a text, and then io.EOF.
// Not all JSON is YAML: tabs, some escapes and values one after another are not.
func parser(text string) func() (*yaml.Node, error) {
	if isJSON(text) {
		p := &jsonParser{text: text, tokens: json.NewDecoder(strings.NewReader(text)), line: 1}
		p.tokens.UseNumber()
		return p.node
	}
	decoder := yaml.NewDecoder(strings.NewReader(text))
	return func() (*yaml.Node, error) {
		var document yaml.Node
		if err := decoder.Decode(&document); err != nil {
			return nil, err
		}
		return document.Content[0], nil
	}
}

func startsLikeJSON(text string) bool {
	text = strings.TrimSpace(text)
	return strings.HasPrefix(text, "{") || strings.HasPrefix(text, "[")
}

// isJSON reports whether text is a series of JSON values. The decoder refuses
// nesting beyond 10,000, which bounds the recursion of jsonParser.
func isJSON(text string) bool {
	if !startsLikeJSON(text) {
		return false
	}
	values := json.NewDecoder(strings.NewReader(text))
	for {
		if err := values.Decode(new(json.RawMessage)); err != nil {
			return errors.Is(err, io.EOF)
		}
	}
}

// jsonParser builds from valid JSON the nodes that the same data has in YAML.
type jsonParser struct {
	text   string
	tokens *json.Decoder
	offset int64 // where the last token ended
	line   int   // and on which line
}

func (p *jsonParser) token() (json.Token, error) {
	token, err := p.tokens.Token()
	p.line += strings.Count(p.text[p.offset:p.tokens.InputOffset()], "\n")
	p.offset = p.tokens.InputOffset()
	return token, err
}

func (p *jsonParser) node() (*yaml.Node, error) {
	token, err := p.token()
	if err != nil {
		return nil, err
	}
	node := &yaml.Node{Kind: yaml.ScalarNode, Line: p.line}
	switch token := token.(type) {
	case json.Delim:
		node.Kind = yaml.SequenceNode
		if token == '{' {
			node.Kind = yaml.MappingNode
		}
		return node, p.fill(node)
	case string:
		node.Style = yaml.DoubleQuotedStyle
		node.Value = token
	case nil:
		node.Value = "null"
	default: // a number or a boolean, which YAML spells alike
		node.Value = fmt.Sprint(token)
	}
	return node, nil
}

// fill reads a list's items, or a map's keys and values in turn, and the closing bracket.
func (p *jsonParser) fill(parent *yaml.Node) error {
	for p.tokens.More() {
		child, err := p.node()
		if err != nil {
			return err
		}
		parent.Content = append(parent.Content, child)
	}
	_, err := p.token()
	return err
}

var syntaxError = regexp.MustCompile(`(?s)^yaml: (?:line (\d+): )?(.*)`)

// explainSyntax names the invisible causes of a parser's error, where it can.
func explainSyntax(err error, text string) *Problem {
	problem := &Problem{Message: err.Error()}
	if match := syntaxError.FindStringSubmatch(err.Error()); match != nil {
		line, _ := strconv.Atoi(match[1]) // absent on the first line, and when the parser knows none
		problem = &Problem{Line: line, Message: "not valid YAML or JSON: " + match[2]}
	}
	if startsLikeJSON(text) {
		return problem
	}
	number := 0
	for line := range strings.Lines(text) {
		number++
		indent := line[:len(line)-len(strings.TrimLeft(line, " \t"))]
		// The parser may name a line next to the cause, or the start of the value that runs into a tab.
		near := problem.Line-1 <= number && number <= problem.Line+1
		switch {
		case strings.HasPrefix(line, "```"):
			return &Problem{Line: number, Message: "this line is a Markdown fence; delete it"}
		case strings.Contains(indent, "\t") && (near || number > problem.Line && strings.Contains(problem.Message, "tab character")):
			return &Problem{Line: number, Message: "a tab indents this line; YAML allows only spaces"}
		case strings.Contains(line, "\u00a0") && near:
			const message = "this line has a no-break space, as text copied from a web page does; type a plain space"
			return &Problem{Line: number, Message: message}
		}
	}
	return problem
}
