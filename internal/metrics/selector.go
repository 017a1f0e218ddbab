package metrics

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// parser reads one request's PromQL series selectors, such as name{a="x",b!~"y.*"}.
type parser struct {
	text, rest string
	steps      int // of all the patterns so far
}

func (p *parser) selector(text string) (selector, error) {
	p.text, p.rest = text, text
	var all []*matcher
	name := p.identifier(":")
	if name != "" {
		all = append(all, &matcher{label: nameLabel, value: name})
	}
	if p.accept("{") {
		matchers, err := p.matchers()
		if err != nil {
			return selector{}, err
		}
		all = append(all, matchers...)
	} else if name == "" {
		return selector{}, p.expected(`a metric name or "{"`)
	}
	if p.skipSpace(); p.rest != "" {
		return selector{}, p.expected("the end of the selector")
	}
	var s selector
	for _, m := range all {
		if m.label == nameLabel {
			s.name = append(s.name, m)
		} else {
			s.labels = append(s.labels, m)
		}
	}
	if !slices.ContainsFunc(all, func(m *matcher) bool { return !m.matches("") }) {
		return selector{}, errors.New(`one matcher must refuse the empty value; {__name__=~".+"} selects everything`)
	}
	return s, nil
}

// matchers reads up to and including the closing brace.
func (p *parser) matchers() (all []*matcher, err error) {
	for !p.accept("}") {
		m, err := p.matcher()
		if err != nil {
			return nil, err
		}
		all = append(all, m)
		if !p.accept(",") && !strings.HasPrefix(p.rest, "}") {
			return nil, p.expected(`"," or "}"`)
		}
	}
	return all, nil
}

func (p *parser) matcher() (m *matcher, err error) {
	m = &matcher{label: p.identifier("")}
	quotedName := m.label == ""
	if quotedName {
		if m.label, err = p.quoted("a label name"); err != nil {
			return nil, err
		}
	}
	operator := p.operator()
	switch {
	case operator == "" && quotedName:
		return &matcher{label: nameLabel, value: m.label}, nil
	case operator == "":
		return nil, p.expected("=, !=, =~ or !~")
	}
	if m.value, err = p.quoted("a quoted value"); err != nil {
		return nil, err
	}
	m.negated = operator[0] == '!'
	if strings.HasSuffix(operator, "~") {
		if m.pattern, err = p.compile(m.value); err != nil {
			return nil, fmt.Errorf("label %.100q: %w", m.label, err)
		}
		m.verdicts = map[string]bool{}
	}
	return m, nil
}

// compile returns a pattern that matches only whole values.
func (p *parser) compile(pattern string) (*regexp.Regexp, error) {
	parsed, err := syntax.Parse(pattern, syntax.Perl) // by itself, or "a)|(b" would shed the anchors
	if err != nil {
		return nil, err
	}
	if p.steps += stepsOf(parsed); p.steps > maxPatternSteps {
		return nil, fmt.Errorf("with their repetitions written out, the patterns are over the limit of %d steps", maxPatternSteps)
	}
	return regexp.Compile("^(?s:" + pattern + ")$")
}

// stepsOf is about the size of a pattern's program.
func stepsOf(pattern *syntax.Regexp) int {
	steps := 1
	if pattern.Op == syntax.OpLiteral {
		steps = len(pattern.Rune)
	}
	for _, part := range pattern.Sub {
		steps += stepsOf(part)
	}
	if pattern.Op == syntax.OpRepeat {
		steps *= max(pattern.Min, pattern.Max, 1)
	}
	return steps
}

func (p *parser) operator() string {
	for _, operator := range []string{"=~", "!~", "!=", "="} {
		if p.accept(operator) {
			return operator
		}
	}
	return ""
}

// identifier reads letters, underscores, the runes of also, and digits after the first.
func (p *parser) identifier(also string) string {
	p.skipSpace()
	end := len(p.rest)
	for i, r := range p.rest {
		letter := 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || r == '_' || strings.ContainsRune(also, r)
		if !letter && (i == 0 || r < '0' || r > '9') {
			end = i
			break
		}
	}
	name := p.rest[:end]
	p.rest = p.rest[end:]
	return name
}

// quoted reads a string in double or single quotes, with Go's escapes, or in backquotes, with none.
func (p *parser) quoted(what string) (string, error) {
	if p.skipSpace(); p.rest == "" || !strings.ContainsAny(p.rest[:1], "\"'`") {
		return "", p.expected(what)
	}
	quote := p.rest[0]
	p.rest = p.rest[1:]
	var value []byte
	for p.rest != "" && p.rest[0] != quote {
		if quote == '`' || p.rest[0] != '\\' {
			value, p.rest = append(value, p.rest[0]), p.rest[1:]
			continue
		}
		r, multibyte, rest, err := strconv.UnquoteChar(p.rest, quote)
		if err != nil {
			return "", p.expected(`an escape such as \\ or \n`)
		}
		if p.rest = rest; multibyte {
			value = utf8.AppendRune(value, r)
		} else {
			value = append(value, byte(r))
		}
	}
	if p.rest == "" {
		return "", p.expected("a closing quote")
	}
	p.rest = p.rest[1:]
	return string(value), nil
}

func (p *parser) accept(token string) (found bool) {
	p.skipSpace()
	p.rest, found = strings.CutPrefix(p.rest, token)
	return found
}

func (p *parser) skipSpace() { p.rest = strings.TrimLeft(p.rest, " \t\r\n") }

func (p *parser) expected(what string) error {
	return fmt.Errorf("expected %s at byte %d", what, len(p.text)-len(p.rest)+1)
}
