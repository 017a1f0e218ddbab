package metrics

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/regatta-dev/regatta/hub/internal/placement"
	"github.com/regatta-dev/regatta/hub/internal/view"
	"github.com/regatta-dev/regatta/internal/metrics"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
	uplinkv1 "github.com/regatta-dev/regatta/proto/regatta/uplink/v1"
)

// BenchmarkScrape has 500 clusters of 100 fleets, every one of which has served a request.
func BenchmarkScrape(b *testing.B) {
	v := view.New()
	allocations := NewAllocations(v)
	for c := range 500 {
		cluster, snapshot := fmt.Sprint("cluster-", c), &uplinkv1.AgentMessage{}
		for f := range 100 {
			key := view.Key{Namespace: "games", Name: fmt.Sprint("fleet-", f)}
			snapshot.Fleets = append(snapshot.Fleets, &hubv1.FleetCounts{
				Namespace: key.Namespace, Name: key.Name, Counts: &hubv1.Counts{Ready: int32(f), Allocated: int32(c)}, Autoscaler: &hubv1.Autoscaler{Max: 1000},
			})
			allocations.Allocated(cluster, key, "ALLOCATED", time.Duration(c*f)*time.Microsecond)
		}
		v.Begin(cluster, snapshot, func(error) {})
	}
	handler := metrics.NewHandler(allocations.Write, NewMatches(v).Write, func(p *metrics.Page) {
		World(p, placement.World{Now: time.Now(), Policies: &placement.Policies{}, Clusters: v.Snapshot()})
	})
	for _, encoding := range []string{"identity", "gzip"} {
		b.Run(encoding, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				handler.ServeHTTP(&httptest.ResponseRecorder{}, &http.Request{Header: http.Header{"Accept-Encoding": {encoding}}})
			}
		})
	}
}

func BenchmarkCountingARequest(b *testing.B) {
	allocations := NewAllocations(view.New())
	b.ReportAllocs()
	for b.Loop() {
		allocations.AskedFirst("eu", true)
		allocations.Allocated("eu", view.Key{Namespace: "games", Name: "arena"}, "ALLOCATED", time.Millisecond)
	}
}
