package metrics_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"pgregory.net/rapid"

	"github.com/regatta-dev/regatta/internal/metrics"
)

func example(p *metrics.Page) {
	p.Gauge(metrics.Family{Name: "servers", Help: "Servers.", Labels: []string{"cluster", "status"}})
	p.Sample(1, "eu", "Ready")
	p.Sample(2, "eu-2", "Allocated")
	p.Sample(3, "", "Ready")
	p.Counter(metrics.Family{Name: "unused_total", Help: "Has\nno series."})
	wait := metrics.NewHistogram([]float64{1})
	wait.Observe(1)
	wait.Observe(1.5)
	p.Histogram(metrics.Family{Name: "wait", Help: "Waits."})
	p.Distribution(wait)
}

func text(source metrics.Source) string {
	reply := httptest.NewRecorder()
	metrics.NewHandler(source).ServeHTTP(reply, &http.Request{})
	return reply.Body.String()
}

func federate(source metrics.Source, selectors ...string) (status int, lines []string) {
	reply := httptest.NewRecorder()
	metrics.NewHandler(source).Federate(reply, &http.Request{URL: &url.URL{RawQuery: url.Values{"match[]": selectors}.Encode()}})
	for line := range strings.Lines(reply.Body.String()) {
		if !strings.HasPrefix(line, "#") {
			lines = append(lines, strings.TrimSpace(line))
		}
	}
	return reply.Code, lines
}

func TestAPageNamesEveryFamilyAndItsBoundsAreInclusive(t *testing.T) {
	const want = `# HELP servers Servers.
# TYPE servers gauge
servers{cluster="eu",status="Ready"} 1
servers{cluster="eu-2",status="Allocated"} 2
servers{cluster="",status="Ready"} 3
# HELP unused_total Has\nno series.
# TYPE unused_total counter
# HELP wait Waits.
# TYPE wait histogram
wait_bucket{le="1"} 1
wait_bucket{le="+Inf"} 2
wait_sum 2.5
wait_count 2
`
	got := text(example)
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestAnyLabelAndValueReachesTheScraperAndCanBeSelected(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		label := rapid.OneOf(rapid.String(), rapid.Map(rapid.SliceOf(rapid.Byte()), func(b []byte) string { return string(b) })).Draw(rt, "label")
		value := rapid.Float64().Draw(rt, "value")
		source := func(p *metrics.Page) {
			p.Gauge(metrics.Family{Name: "m", Labels: []string{"l"}})
			p.Sample(value, label)
		}
		parser := expfmt.NewTextParser(model.LegacyValidation)
		families, err := parser.TextToMetricFamilies(strings.NewReader(text(source)))
		if err != nil {
			rt.Fatal(err)
		}
		if got := families["m"].GetMetric()[0]; got.GetLabel()[0].GetValue() != string([]rune(label)) || got.GetGauge().GetValue() != value {
			rt.Errorf("the scraper reads %v", got)
		}
		if _, lines := federate(source, "m{l="+strconv.Quote(label)+"}"); len(lines) != 1 {
			rt.Errorf("its own label selects %q", lines)
		}
	})
}

func TestARegistryIsWrittenAsItsOwnEncoderWould(t *testing.T) {
	counter := prometheus.NewCounterVec(prometheus.CounterOpts{Name: "c", Help: "C."}, []string{"a", "b"})
	gauge := prometheus.NewGauge(prometheus.GaugeOpts{Name: "g", Help: "G."})
	histogram := prometheus.NewHistogram(prometheus.HistogramOpts{Name: "h", Help: "H."})
	summary := prometheus.NewSummary(prometheus.SummaryOpts{Name: "s", Help: "S.", Objectives: map[float64]float64{0.5: 0.1}})
	registry := prometheus.NewRegistry()
	registry.MustRegister(counter, gauge, histogram, summary, prometheus.NewUntypedFunc(prometheus.UntypedOpts{Name: "u", Help: "U."}, func() float64 { return 7 }))
	counter.WithLabelValues("x", `"`).Add(2)
	gauge.Set(-0.5)
	histogram.Observe(0.3)
	summary.Observe(4)

	families, err := registry.Gather()
	var want strings.Builder
	for _, family := range families {
		_, failed := expfmt.MetricFamilyToText(&want, family)
		err = errors.Join(err, failed)
	}
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want.String(), text(metrics.Gathered(registry))); diff != "" {
		t.Error(diff)
	}
}

func TestFederateSelects(t *testing.T) {
	const eu, eu2, nowhere = `servers{cluster="eu",status="Ready"} 1`, `servers{cluster="eu-2",status="Allocated"} 2`, `servers{cluster="",status="Ready"} 3`
	for name, tc := range map[string]struct{ selectors, want []string }{
		"nothing without a selector":         {},
		"a metric by name":                   {[]string{"servers"}, []string{eu, eu2, nowhere}},
		"a metric by quoted name":            {[]string{`{"servers", "cluster"="eu"}`}, []string{eu}},
		"only what meets every matcher":      {[]string{`{status="Ready",cluster!=""}`}, []string{eu}},
		"once what several selectors pick":   {[]string{`{cluster="eu"}`, `{cluster=~"eu.*"}`}, []string{eu, eu2}},
		"by patterns that match whole":       {[]string{`{cluster=~"eu|2"}`}, []string{eu}},
		"by patterns that repeat":            {[]string{`{status=~"[A-Za-z]{6,63}"}`}, []string{eu2}},
		"by patterns that must not match":    {[]string{`servers{cluster!~"eu.+"}`}, []string{eu, nowhere}},
		"an absent label as an empty one":    {[]string{`servers{cluster="",job=""}`}, []string{nowhere}},
		"whatever the quotes and spaces":     {[]string{" servers {\n status = 'Re\\x61dy' , cluster =~ `\\w+`, } "}, []string{eu}},
		"a histogram's series by their name": {[]string{"wait", `{__name__=~"wait_(sum|count)"}`}, []string{"wait_sum 2.5", "wait_count 2"}},
		"one bucket":                         {[]string{`{le="+Inf"}`}, []string{`wait_bucket{le="+Inf"} 2`}},
	} {
		t.Run(name, func(t *testing.T) {
			if status, got := federate(example, tc.selectors...); status != http.StatusOK || !slices.Equal(got, tc.want) {
				t.Errorf("got %d %q, want %q", status, got, tc.want)
			}
		})
	}
}

func TestFederateRefusesABadSelectorAndSaysWhere(t *testing.T) {
	for selector, want := range map[string]string{
		``:                 `expected a metric name or "{" at byte 1`,
		`sum(servers)`:     "expected the end of the selector at byte 4",
		`servers{a="b"`:    `expected "," or "}" at byte 14`,
		`{a=b}`:            "expected a quoted value at byte 4",
		`{a}`:              "expected =, !=, =~ or !~ at byte 3",
		`{,}`:              "expected a label name at byte 2",
		`{a="b}`:           "expected a closing quote at byte 7",
		`{a=~"\d"}`:        "expected an escape",
		`{a=~"x)|(y"}`:     `label "a": error parsing regexp`,
		`{__name__=~".*"}`: "one matcher must refuse the empty value",

		strings.Repeat("a", 20_000):               "limit of 16384 bytes",
		"{" + strings.Repeat(`a="b",`, 101) + "}": "limit of 100 matchers",

		`{a=~"(` + strings.Repeat("x", 100) + `){1000}"}`:     "limit of 65536 steps",
		"{" + strings.Repeat(`a=~"(xyz){1,1000}",`, 20) + "}": "limit of 65536 steps",
	} {
		if status, got := federate(example, "servers", selector); status != http.StatusBadRequest || len(got) != 1 || !strings.Contains(got[0], want) {
			t.Errorf("%.40s: got %d %q, want only %q", selector, status, got, want)
		}
	}
}

func TestAPageIsCompressedOnlyForThoseWhoAsk(t *testing.T) {
	for header, compressed := range map[string]bool{"": false, "gzip": true, "zstd, gzip;q=0.5": true, "gzip; q=0": false} {
		reply := httptest.NewRecorder()
		metrics.NewHandler(example).ServeHTTP(reply, &http.Request{Header: http.Header{"Accept-Encoding": {header}}})
		body := reply.Body.Bytes()
		if unpacked, err := gzip.NewReader(bytes.NewReader(body)); err == nil && compressed {
			body, _ = io.ReadAll(unpacked)
		}
		if string(body) != text(example) || (reply.Header().Get("Content-Encoding") == "gzip") != compressed {
			t.Errorf("Accept-Encoding %q: got %v, %q", header, reply.Header(), body)
		}
	}
}

func TestHistogramsLoseNoObservationAndForgetOnlyWhatIsGone(t *testing.T) {
	var counts metrics.Histograms[string]
	var all sync.WaitGroup
	for range 8 {
		all.Go(func() {
			for range 100 {
				counts.Count("kept")
				counts.Count("gone")
				counts.Delete("gone")
			}
		})
	}
	all.Wait()
	if got := counts.All(); len(got) != 1 || got["kept"].Count() != 800 {
		t.Errorf("got %d keys and %v observations, want 1 and 800", len(got), got["kept"].Count())
	}
}
