package bench

import (
	"strings"
	"testing"
	"time"
)

const smallPage = `# HELP regatta_cluster_up 1 while it reports.
regatta_cluster_up{clustername="eu"} 1
regatta_embedded_etcd_puts_total 12
regatta_routing_decision_seconds_bucket{le="1"} 0
regatta_routing_decision_seconds_bucket{le="2"} 40
regatta_routing_decision_seconds_bucket{le="4"} 80
regatta_routing_decision_seconds_bucket{le="+Inf"} 100
`

func TestAScrapeGivesItsSeriesAndQuantiles(t *testing.T) {
	page, err := parseScrape(strings.NewReader(smallPage))
	if err != nil {
		t.Fatal(err)
	}
	if page.series != 6 || page.bytes != len(smallPage) || page.values[etcdWrites] != 12 {
		t.Errorf("read %d series, %d bytes and %v", page.series, page.bytes, page.values)
	}
	earlier := histogram{{1, 0}, {2, 40}, {4, 40}, {0, 60}}
	for name, tc := range map[string]struct{ got, want float64 }{
		"within a bucket it is interpolated":     {page.decisions.quantile(0.5), 2.5},
		"an empty bucket is passed over":         {page.decisions.quantile(0.2), 1.5},
		"past the last bound it is that bound":   {page.decisions.quantile(0.99), 4},
		"an earlier reading can be left out too": {page.decisions.since(earlier).quantile(0.5), 3},
	} {
		if tc.got != tc.want {
			t.Errorf("%s: got %v, want %v", name, tc.got, tc.want)
		}
	}
}

func TestAScrapeThatLacksAFigureIsRefused(t *testing.T) {
	if _, err := parseScrape(strings.NewReader("regatta_cluster_up 1\n")); err == nil {
		t.Error("it was taken")
	}
}

func TestAChangeIsSeenOnlyOnceItsCountIs(t *testing.T) {
	s, where := &sightings{due: map[fleetInCluster][]change{}}, fleetInCluster{"arena", "eu"}
	for allocated := range int32(3) {
		s.expect(where, time.Now(), func() (int32, bool) { return allocated + 1, true })
	}
	s.see(fleetInCluster{"arena", "us"}, 3)
	if s.see(where, 2); len(s.latencies) != 2 || s.complete() == nil {
		t.Errorf("a count of 2 showed %d of 3 changes, and left %v", len(s.latencies), s.complete())
	}
	if s.see(where, 3); len(s.latencies) != 3 || s.complete() != nil {
		t.Errorf("a count of 3 showed %d of 3 changes, and left %v", len(s.latencies), s.complete())
	}
}
