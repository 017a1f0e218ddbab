package view_test

import (
	"maps"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/regatta-dev/regatta/hub/internal/view"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
	uplinkv1 "github.com/regatta-dev/regatta/proto/regatta/uplink/v1"
)

// copied is what a reader knows of one cluster.
type copied struct {
	Up    bool
	Ready map[string]int32
}

func TestAFollowerCanKeepACopyOfTheView(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		v, sessions := view.New(), map[string]*view.Session{}
		follower, known := v.Follow(), map[string]copied{}
		cluster := func() string { return rapid.SampledFrom([]string{"eu", "us"}).Draw(t, "cluster") }
		connected := func(t *rapid.T) *view.Session {
			session := sessions[cluster()]
			if session == nil {
				t.Skip("it has never connected")
			}
			return session
		}
		t.Repeat(map[string]func(*rapid.T){
			"add":    func(*rapid.T) { v.Add(cluster()) },
			"remove": func(*rapid.T) { v.Remove(cluster()) },
			"connect": func(t *rapid.T) {
				name := cluster()
				sessions[name] = v.Begin(name, drawReport(t), func(error) {})
			},
			"report": func(t *rapid.T) {
				if err := connected(t).Apply(drawReport(t)); err != nil {
					t.Fatal(err)
				}
			},
			"fall silent": func(t *rapid.T) { connected(t).Silence() },
			"start afresh": func(*rapid.T) {
				follower.Close()
				follower, known = v.Follow(), map[string]copied{}
			},
			"catch up": func(t *rapid.T) {
				apply(known, follower.Take())
				if diff := cmp.Diff(copyOf(v), known); diff != "" {
					t.Fatalf("the copy differs (-view +copy):\n%s", diff)
				}
				if again := follower.Take(); len(again) > 0 {
					t.Fatalf("with nothing new it took %v", again)
				}
			},
		})
	})
}

func drawReport(t *rapid.T) *uplinkv1.AgentMessage {
	message := &uplinkv1.AgentMessage{}
	for _, name := range []string{"arena", "lobby"} {
		switch ready := rapid.Int32Range(-2, 3).Draw(t, name); {
		case ready >= 0:
			message.Fleets = append(message.Fleets, &hubv1.FleetCounts{Namespace: "games", Name: name, Counts: &hubv1.Counts{Ready: ready}})
		case ready == -1:
			message.RemovedFleets = append(message.RemovedFleets, &uplinkv1.Name{Namespace: "games", Name: name})
		}
	}
	return message
}

func apply(known map[string]copied, changes []view.Change) {
	for _, change := range changes {
		ready := map[string]int32{}
		if !change.Whole {
			maps.Copy(ready, known[change.Cluster].Ready)
		}
		for _, fleet := range change.Fleets {
			ready[fleet.GetName()] = fleet.GetCounts().GetReady()
		}
		if known[change.Cluster] = (copied{change.Up, ready}); change.Removed {
			delete(known, change.Cluster)
		}
	}
}

func copyOf(v *view.View) map[string]copied {
	all := map[string]copied{}
	for _, cluster := range v.Snapshot() {
		all[cluster.Name] = copied{cluster.Up, map[string]int32{}}
		for key, fleet := range cluster.Fleets {
			all[cluster.Name].Ready[key.Name] = fleet.GetCounts().GetReady()
		}
	}
	return all
}
