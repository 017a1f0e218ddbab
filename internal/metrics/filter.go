package metrics

import (
	"fmt"
	"regexp"
	"slices"
)

// What one request may ask to have matched against every series.
const (
	maxMatchers      = 100
	maxSelectorBytes = 16 << 10
	// maxPatternSteps bounds the patterns once their repetitions are written out, as
	// compiling does: a few kilobytes of those would take gigabytes.
	maxPatternSteps = 4 * maxSelectorBytes
)

const nameLabel = "__name__"

// A matcher is one condition on a label.
type matcher struct {
	label, value string
	negated      bool
	pattern      *regexp.Regexp  // nil compares with value
	verdicts     map[string]bool // the pattern's, since series repeat a few values
}

func (m *matcher) matches(value string) bool {
	if m.pattern == nil {
		return (value == m.value) != m.negated
	}
	verdict, known := m.verdicts[value]
	if !known {
		verdict = m.pattern.MatchString(value)
		m.verdicts[value] = verdict
	}
	return verdict != m.negated
}

// A selector picks the series that meet all its matchers.
type selector struct{ name, labels []*matcher }

// A filter admits the series that any of its selectors picks. It serves one page.
type filter struct {
	selectors []selector
	// candidates are the selectors that fit a name of the current family.
	candidates []candidate
}

type candidate struct {
	suffix string
	labels []*matcher
}

func newFilter(texts []string) (*filter, error) {
	f, p := &filter{}, &parser{}
	var size, matchers int
	for _, text := range texts {
		if size += len(text); size > maxSelectorBytes {
			return nil, fmt.Errorf("the match[] parameters are over the limit of %d bytes", maxSelectorBytes)
		}
		s, err := p.selector(text)
		if err != nil {
			return nil, fmt.Errorf("match[] %.100q: %w", text, err)
		}
		if matchers += len(s.name) + len(s.labels); matchers > maxMatchers {
			return nil, fmt.Errorf("the match[] parameters are over the limit of %d matchers", maxMatchers)
		}
		f.selectors = append(f.selectors, s)
	}
	return f, nil
}

func (f *filter) begin(family string) {
	f.candidates = f.candidates[:0]
	for _, suffix := range []string{"", "_bucket", "_sum", "_count"} {
		for _, s := range f.selectors {
			if !slices.ContainsFunc(s.name, func(m *matcher) bool { return !m.matches(family + suffix) }) {
				f.candidates = append(f.candidates, candidate{suffix, s.labels})
			}
		}
	}
}

func (f *filter) admits(suffix string, label func(name string) string) bool {
	return slices.ContainsFunc(f.candidates, func(c candidate) bool {
		return c.suffix == suffix && !slices.ContainsFunc(c.labels, func(m *matcher) bool { return !m.matches(label(m.label)) })
	})
}
