// Package metrics writes the hub's metrics in Prometheus's text format.
//
// A hub exports more than a million series, and client_golang's registry would
// build and sort them all before it sent the first. Here a Source writes each
// series straight from the state that it describes, so a scrape needs next to no
// memory, and no series outlives its subject.
package metrics

import (
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
)

// flushAt is how much of a page is held in memory.
const flushAt = 32 << 10

// A Source writes metrics. It must hold no lock that others need while it writes,
// because a write waits for the scraper.
type Source func(*Page)

// Family describes a metric. Values for its labels are given in the order of Labels.
type Family struct {
	Name, Help string
	Labels     []string
}

// Page is one scrape. Gauge, Counter and Histogram begin a family; Sample and
// Distribution write the series of the family that was begun last.
type Page struct {
	out io.Writer
	err error // of the first write that failed: the scraper has gone
	buf []byte

	filter *filter // nil lets every series through

	name   string
	header []byte // of the current family, until it is written
	// The labels of the current series, and the same as text.
	names, values []string
	labels        []byte
	// The bounds that were last written, and the same as text.
	bounds []float64
	les    []string
}

// Gauge begins a family of gauges.
func (p *Page) Gauge(f Family) { p.begin(f, "gauge") }

// Counter begins a family of counters.
func (p *Page) Counter(f Family) { p.begin(f, "counter") }

// Histogram begins a family of histograms.
func (p *Page) Histogram(f Family) { p.begin(f, "histogram") }

// Sample writes one gauge or counter.
func (p *Page) Sample(value float64, labelValues ...string) {
	if p.setValues(labelValues) {
		p.line("", extra{}, value)
	}
}

// Flag writes a gauge that is 1 or 0.
func (p *Page) Flag(set bool, labelValues ...string) {
	if set {
		p.Sample(1, labelValues...)
	} else {
		p.Sample(0, labelValues...)
	}
}

// Distribution writes one histogram.
func (p *Page) Distribution(h *Histogram, labelValues ...string) {
	if !p.setValues(labelValues) {
		return
	}
	if !slices.Equal(p.bounds, h.bounds) || p.les == nil {
		p.bounds, p.les = h.bounds, nil
		for _, bound := range h.bounds {
			p.les = append(p.les, formatBound(bound))
		}
		p.les = append(p.les, "+Inf")
	}
	// The count is that of the buckets as they were read, so the two always agree.
	var count uint64
	for i, le := range p.les {
		count += h.counts[i].Load()
		p.line("_bucket", extra{"le", le}, float64(count))
	}
	p.line("_sum", extra{}, math.Float64frombits(h.sum.Load()))
	p.line("_count", extra{}, float64(count))
}

// begin names a family even if it has no series, unless the page is filtered.
func (p *Page) begin(f Family, kind string) {
	p.name = f.Name
	p.names = f.Labels
	help := strings.ReplaceAll(strings.ReplaceAll(f.Help, `\`, `\\`), "\n", `\n`)
	p.header = append(p.header[:0], "# HELP "+f.Name+" "+help+"\n# TYPE "+f.Name+" "+kind+"\n"...)
	if p.filter == nil {
		p.writeHeader()
	} else {
		p.filter.begin(f.Name)
	}
}

func (p *Page) writeHeader() {
	p.buf, p.header = append(p.buf, p.header...), p.header[:0]
}

// setValues begins a series, and reports whether anyone may read it.
func (p *Page) setValues(values []string) bool {
	if p.err != nil || p.filter != nil && len(p.filter.candidates) == 0 {
		return false
	}
	p.values = append(p.values[:0], values...)
	p.labels = p.labels[:0]
	for i, name := range p.names {
		p.labels = appendLabel(p.labels, name, p.values[i])
	}
	return true
}

// extra is the label of one line of a histogram or summary, or is zero.
type extra struct{ name, value string }

func (p *Page) line(suffix string, e extra, value float64) {
	if p.filter != nil {
		if !p.filter.admits(suffix, p.label(e)) {
			return
		}
		p.writeHeader()
	}
	b := append(append(p.buf, p.name...), suffix...)
	if len(p.labels) > 0 || e.name != "" {
		b = append(append(b, '{'), p.labels...)
		if e.name != "" {
			b = appendLabel(b, e.name, e.value)
		}
		b[len(b)-1] = '}'
	}
	p.buf = append(appendValue(append(b, ' '), value), '\n')
	if len(p.buf) >= flushAt {
		p.flush()
	}
}

// label returns the labels of the current line. One that it lacks is empty.
func (p *Page) label(e extra) func(name string) string {
	return func(name string) string {
		if i := slices.Index(p.names, name); i >= 0 {
			return p.values[i]
		}
		if name == e.name {
			return e.value
		}
		return ""
	}
}

func (p *Page) flush() {
	if p.err == nil {
		_, p.err = p.out.Write(p.buf)
	}
	p.buf = p.buf[:0]
}

// appendLabel appends a label and a comma. One value that was not UTF-8 would
// make Prometheus refuse the whole page.
func appendLabel(b []byte, name, value string) []byte {
	b = append(append(b, name...), '=', '"')
	if plain(value) {
		return append(append(b, value...), '"', ',')
	}
	for _, r := range value {
		switch r {
		case '\n':
			b = append(b, `\n`...)
		case '\\', '"':
			b = append(b, '\\', byte(r))
		default:
			b = append(b, string(r)...)
		}
	}
	return append(b, '"', ',')
}

func plain(value string) bool {
	for i := range len(value) {
		if c := value[i]; c < '#' || c > '~' || c == '\\' {
			return false
		}
	}
	return true
}

func appendValue(b []byte, value float64) []byte {
	if math.Abs(value) < 1<<53 && value == math.Trunc(value) { // most are, and these are quicker
		return strconv.AppendInt(b, int64(value), 10)
	}
	return strconv.AppendFloat(b, value, 'g', -1, 64)
}

func formatBound(bound float64) string { return strconv.FormatFloat(bound, 'g', -1, 64) }
