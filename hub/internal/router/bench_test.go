package router

import (
	"fmt"
	"log/slog"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/regatta-dev/regatta/hub/internal/policystore"
	"github.com/regatta-dev/regatta/hub/internal/store"
	"github.com/regatta-dev/regatta/hub/internal/view"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
	uplinkv1 "github.com/regatta-dev/regatta/proto/regatta/uplink/v1"
)

// BenchmarkChoose reads the view and decides, for a fleet that every cluster has.
func BenchmarkChoose(b *testing.B) {
	log := slog.New(slog.DiscardHandler)
	etcd, err := store.Open(b.Context(), store.Config{Dir: b.TempDir()}, log)
	if err != nil {
		b.Fatal(err)
	}
	defer etcd.Close()
	policy, err := policystore.Load(b.Context(), etcd, log)
	if err != nil {
		b.Fatal(err)
	}
	for _, clusters := range []int{10, 500} {
		b.Run(fmt.Sprint(clusters, " clusters"), func(b *testing.B) {
			r := New(Options{View: viewOf(clusters, 100), Policies: policy, Random: rand.Float64})
			request := &Request{Namespace: "games", Fleet: "fleet-7"}
			if err := request.normalise(); err != nil {
				b.Fatal(err)
			}
			j := r.newJob(request, time.Now())
			b.ReportAllocs()
			for b.Loop() {
				p, err := j.choose(j.started, false)
				if err != nil || p.offer == nil {
					b.Fatalf("chose nothing: %v", err)
				}
				p.release()
			}
		})
	}
}

func viewOf(clusters, fleets int) *view.View {
	v := view.New()
	for cluster := range clusters {
		snapshot := &uplinkv1.AgentMessage{}
		for fleet := range fleets {
			snapshot.Fleets = append(snapshot.Fleets, &hubv1.FleetCounts{
				Namespace: "games", Name: fmt.Sprint("fleet-", fleet), Revisions: []*hubv1.Revision{{Ready: 10}},
			})
		}
		v.Begin(fmt.Sprint("cluster-", cluster), snapshot, func(error) {})
	}
	return v
}
