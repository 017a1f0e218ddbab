package view

import (
	"fmt"
	"log/slog"
	"testing"

	"github.com/regatta-dev/regatta/hub/internal/store"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
	uplinkv1 "github.com/regatta-dev/regatta/proto/regatta/uplink/v1"
)

func TestEachFlushIsBoundedAndEveryClusterGetsItsTurn(t *testing.T) {
	log := slog.New(slog.DiscardHandler)
	etcd, err := store.Open(t.Context(), store.Config{Dir: t.TempDir()}, log)
	if err != nil {
		t.Fatal(err)
	}
	defer etcd.Close()
	for name, tc := range map[string]struct{ clusters, fleets, most int }{
		"small views by their number": {clusters: archiveWrites + 1, fleets: 1, most: archiveWrites},
		"large views by their size":   {clusters: 3, fleets: archiveBytes / 64, most: 1},
	} {
		t.Run(name, func(t *testing.T) {
			a := &Archive{view: New(), store: etcd, log: log, saved: map[string]uint64{}}
			for flushes := 0; len(a.saved) < tc.clusters; flushes++ {
				if flushes > 10*tc.clusters {
					t.Fatalf("only %d clusters were ever stored", len(a.saved))
				}
				reportAll(a.view, tc.clusters, tc.fleets)
				before := len(a.saved)
				if err := a.flush(t.Context()); err != nil {
					t.Log(err) // a slow disk; the next flush goes on
				}
				if stored := len(a.saved) - before; stored > tc.most {
					t.Fatalf("one flush stored %d clusters, want at most %d", stored, tc.most)
				}
			}
		})
	}
}

func reportAll(v *View, clusters, fleets int) {
	for cluster := range clusters {
		snapshot := &uplinkv1.AgentMessage{}
		for fleet := range fleets {
			snapshot.Fleets = append(snapshot.Fleets, &hubv1.FleetCounts{Namespace: "games", Name: fmt.Sprintf("fleet-%050d", fleet)})
		}
		v.Begin(fmt.Sprint("cluster-", cluster), snapshot, func(error) {})
	}
}
