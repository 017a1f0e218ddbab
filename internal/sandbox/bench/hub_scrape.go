package bench

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

// The hub's metrics that figures are taken from.
const (
	etcdPrefix     = "regatta_embedded_etcd_"
	etcdWrites     = etcdPrefix + "puts_total"
	etcdBytes      = etcdPrefix + "put_bytes_total"
	decisionBucket = "regatta_routing_decision_seconds_bucket"
)

// scrape is one reading of the hub's metrics.
type scrape struct {
	metricsPage

	at        time.Time
	took      time.Duration
	values    map[string]float64 // of the metrics above
	decisions histogram
}

// measureScrape follows the allocations, which add series of their own, and keeps up the churn.
func (t *hubTrial) measureScrape(ctx context.Context) error {
	const scrapes = 3
	churning, stop := context.WithCancel(ctx)
	var churn sync.WaitGroup
	defer churn.Wait()
	defer stop()
	churn.Go(func() {
		t.churn(churning, func(_ fleetInCluster, _ time.Time, apply func() (int32, bool)) { apply() })
	})
	slowest := &scrape{}
	for range scrapes {
		page, err := t.read(ctx)
		if err != nil {
			return err
		}
		if page.took > slowest.took {
			slowest = page
		}
	}
	t.add(Row{
		Name: fmt.Sprint("scrape under churn, slowest of ", scrapes), Unit: "s", Measured: slowest.took.Seconds(), Target: under(2),
		Detail: fmt.Sprintf("%d series, %s MB before gzip", slowest.series, rounded(float64(slowest.bytes)/1e6)),
	})
	return nil
}

// read asks for gzip, as Prometheus does, and times the page up to its last line.
func (t *hubTrial) read(ctx context.Context) (*scrape, error) {
	began := time.Now()
	response, err := httpGet(ctx, "http://"+t.hub.HTTPAddress+"/metrics")
	if err != nil {
		return nil, fmt.Errorf("scrape the hub: %w", err)
	}
	defer response.Body.Close()
	page, err := parseScrape(response.Body)
	if err != nil {
		return nil, fmt.Errorf("scrape the hub, which said %s: %w", response.Status, err)
	}
	page.at, page.took = began, time.Since(began)
	return page, nil
}

func parseScrape(text io.Reader) (*scrape, error) {
	page, err := readMetrics(text, etcdPrefix, decisionBucket)
	if err != nil {
		return nil, err
	}
	s := &scrape{metricsPage: page, values: map[string]float64{}}
	for _, sample := range page.samples {
		if name := string(sample.Metric[model.MetricNameLabel]); name != decisionBucket {
			s.values[name] = float64(sample.Value)
			continue
		}
		upTo, err := strconv.ParseFloat(string(sample.Metric[model.BucketLabel]), 64)
		if err != nil {
			return nil, fmt.Errorf("read the bound of %s: %w", sample.Metric, err)
		}
		s.decisions = append(s.decisions, bucket{upTo: upTo, count: float64(sample.Value)})
	}
	if _, ok := s.values[etcdWrites]; !ok || len(s.decisions) == 0 {
		return nil, fmt.Errorf("it lacks %s, or the times of routing decisions", etcdWrites)
	}
	return s, nil
}

// metricsPage is the size of a page of metrics, and some of its samples.
type metricsPage struct {
	series, bytes int
	samples       model.Vector
}

// readMetrics parses only the lines that start with a prefix. To parse a hub's
// million series would take longer than the scrape that is being timed.
func readMetrics(text io.Reader, prefixes ...string) (page metricsPage, err error) {
	var wanted bytes.Buffer
	lines := bufio.NewScanner(text)
	lines.Buffer(make([]byte, 64<<10), 1<<20)
	for lines.Scan() {
		line := lines.Bytes()
		page.bytes += len(line) + 1
		if len(line) == 0 || line[0] == '#' {
			continue
		}
		page.series++
		for _, prefix := range prefixes {
			if len(line) >= len(prefix) && string(line[:len(prefix)]) == prefix { // unlike HasPrefix, this copies neither
				fmt.Fprintf(&wanted, "%s\n", line)
			}
		}
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(&wanted)
	if err := errors.Join(lines.Err(), err); err != nil {
		return page, err
	}
	page.samples, err = expfmt.ExtractSamples(&expfmt.DecodeOptions{}, slices.Collect(maps.Values(families))...)
	return page, err
}

func (s *scrape) since(before *scrape, metric string) float64 {
	return s.values[metric] - before.values[metric]
}

// histogram is in rising order, and each bucket counts those before it too.
type histogram []bucket

type bucket struct{ upTo, count float64 }

func (h histogram) since(before histogram) histogram {
	added := slices.Clone(h)
	for i := range min(len(h), len(before)) {
		added[i].count -= before[i].count
	}
	return added
}

// quantile interpolates within a bucket, as Prometheus does.
func (h histogram) quantile(q float64) float64 {
	rank, below := q*h[len(h)-1].count, bucket{}
	for _, b := range h {
		if b.count >= rank && b.count > 0 && !math.IsInf(b.upTo, 1) {
			return below.upTo + (b.upTo-below.upTo)*(rank-below.count)/(b.count-below.count)
		}
		if !math.IsInf(b.upTo, 1) {
			below = b
		}
	}
	return below.upTo
}
