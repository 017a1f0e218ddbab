package metrics

import (
	"math"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
)

// Gathered returns the source of a client_golang registry, which suits the small
// collectors that libraries bring.
func Gathered(registry prometheus.Gatherer) Source {
	return func(p *Page) {
		families, _ := registry.Gather() // returns all that the other collectors gave if one fails
		for _, family := range families {
			p.begin(Family{Name: family.GetName(), Help: family.GetHelp()}, strings.ToLower(family.GetType().String()))
			for _, metric := range family.GetMetric() {
				p.gathered(metric)
			}
		}
	}
}

func (p *Page) gathered(m *dto.Metric) {
	var names, values []string
	for _, label := range m.GetLabel() {
		names, values = append(names, label.GetName()), append(values, label.GetValue())
	}
	p.names = names
	if !p.setValues(values) {
		return
	}
	switch {
	case m.Histogram != nil:
		h := m.GetHistogram()
		for _, bucket := range h.GetBucket() {
			if !math.IsInf(bucket.GetUpperBound(), 1) {
				p.line("_bucket", extra{"le", formatBound(bucket.GetUpperBound())}, float64(bucket.GetCumulativeCount()))
			}
		}
		p.line("_bucket", extra{"le", "+Inf"}, float64(h.GetSampleCount()))
		p.line("_sum", extra{}, h.GetSampleSum())
		p.line("_count", extra{}, float64(h.GetSampleCount()))
	case m.Summary != nil:
		s := m.GetSummary()
		for _, quantile := range s.GetQuantile() {
			p.line("", extra{"quantile", formatBound(quantile.GetQuantile())}, quantile.GetValue())
		}
		p.line("_sum", extra{}, s.GetSampleSum())
		p.line("_count", extra{}, float64(s.GetSampleCount()))
	case m.Counter != nil:
		p.line("", extra{}, m.GetCounter().GetValue())
	case m.Gauge != nil:
		p.line("", extra{}, m.GetGauge().GetValue())
	default:
		p.line("", extra{}, m.GetUntyped().GetValue())
	}
}
