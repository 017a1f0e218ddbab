package strict

import (
	"regexp"
	"strconv"
	"strings"
)

var syntaxError = regexp.MustCompile(`(?s)^yaml: (?:line (\d+): )?(.*)`)

// explainSyntax names the invisible causes of a parser's error, where it can.
func explainSyntax(err error, text string) *Problem {
	problem := &Problem{Message: err.Error()}
	if match := syntaxError.FindStringSubmatch(err.Error()); match != nil {
		line, _ := strconv.Atoi(match[1]) // absent on the first line, and when the parser knows none
		problem = &Problem{Line: line, Message: "not valid YAML or JSON: " + match[2]}
	}
	if looksLikeJSON(text) {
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
			return &Problem{Line: number, Message: "this line has a no-break space, as text copied from a web page does; type a plain space"}
		}
	}
	return problem
}
