package bench

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// The hub's metrics that figures are taken from.
const (
	etcdPrefix     = "regatta_embedded_etcd_"
	etcdWrites     = etcdPrefix + "puts_total"
	etcdBytes      = etcdPrefix + "put_bytes_total"
	decisionBucket = `regatta_routing_decision_seconds_bucket{le="`
)

// scrape is one reading of the hub's metrics.
type scrape struct {
	at            time.Time
	took          time.Duration
	series, bytes int
	values        map[string]float64 // of the metrics above
	decisions     histogram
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
		Name: fmt.Sprint("scrape under churn, slowest of ", scrapes), Unit: "s", Measured: slowest.took.Seconds(), Target: Under(2),
		Detail: fmt.Sprintf("%d series, %s MB before gzip", slowest.series, rounded(float64(slowest.bytes)/1e6)),
	})
	return nil
}

// read asks for gzip, as Prometheus does, and times the page up to its last line.
func (t *hubTrial) read(ctx context.Context) (*scrape, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+t.hub.HTTPAddress+"/metrics", nil)
	if err != nil {
		return nil, err
	}
	began := time.Now()
	response, err := http.DefaultClient.Do(request)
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
	page, lines := &scrape{values: map[string]float64{}}, bufio.NewScanner(text)
	lines.Buffer(make([]byte, 64<<10), 1<<20)
	for lines.Scan() {
		line := lines.Bytes()
		page.bytes += len(line) + 1
		if len(line) == 0 || line[0] == '#' {
			continue
		}
		page.series++
		if !bytes.HasPrefix(line, []byte(etcdPrefix)) && !bytes.HasPrefix(line, []byte(decisionBucket)) {
			continue
		}
		if err := page.keep(string(line)); err != nil {
			return nil, fmt.Errorf("read %q: %w", line, err)
		}
	}
	if err := lines.Err(); err != nil {
		return nil, err
	}
	if _, ok := page.values[etcdWrites]; !ok || len(page.decisions) == 0 {
		return nil, fmt.Errorf("it lacks %s, or the times of routing decisions", etcdWrites)
	}
	return page, nil
}

func (s *scrape) keep(line string) error {
	end := strings.LastIndexByte(line, ' ')
	value, err := strconv.ParseFloat(line[end+1:], 64)
	if err != nil || end < 0 {
		return strconv.ErrSyntax
	}
	bound, isBucket := strings.CutPrefix(line[:end], decisionBucket)
	if !isBucket {
		s.values[line[:end]] = value
		return nil
	}
	upTo, err := strconv.ParseFloat(strings.TrimSuffix(bound, `"}`), 64)
	s.decisions = append(s.decisions, bucket{upTo: upTo, count: value})
	return err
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
