package metrics

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/regatta-dev/regatta/hub/internal/view"
	"github.com/regatta-dev/regatta/internal/metrics"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
	uplinkv1 "github.com/regatta-dev/regatta/proto/regatta/uplink/v1"
)

func TestAFleetsEndsAreCountedFromZeroUntilItGoes(t *testing.T) {
	v := view.New()
	session := v.Begin("eu", &uplinkv1.AgentMessage{Fleets: []*hubv1.FleetCounts{{Namespace: "games", Name: "arena"}}}, func(error) {})
	m := NewMatches(v)
	scrape := func() string {
		page := httptest.NewRecorder()
		metrics.NewHandler(m.Write).ServeHTTP(page, &http.Request{})
		return page.Body.String()
	}
	want := func(when string, lines ...string) {
		t.Helper()
		for _, line := range lines {
			line = strings.Replace(line, "ARENA", `clustername="eu",fleet_name="arena",namespace="games"`, 1)
			if page := scrape(); !strings.Contains(page, "\n"+line+"\n") {
				t.Errorf("%s, it lacks %s:\n%s", when, line, page)
			}
		}
	}
	end := func(fleet string, cause hubv1.End_Cause) {
		m.Ended(&hubv1.Match{
			Cluster: "eu", Namespace: "games", Fleet: fleet, End: &hubv1.End{Cause: cause},
			StartedAt: timestamppb.New(time.Unix(100, 0)), EndedAt: timestamppb.New(time.Unix(145, 0)),
		})
	}

	want("before any end", `regatta_matches_ended_total{ARENA,cause="CRASHED"} 0`, `regatta_server_failures_total{ARENA,cause="CRASHED"} 0`,
		`regatta_match_records_dropped_total{clustername="eu"} 0`)

	end("arena", hubv1.End_CRASHED)
	end("arena", hubv1.End_UNKNOWN)
	end("arena", 99)
	end("invented", hubv1.End_CRASHED)
	m.Failed(&hubv1.Failure{Cluster: "eu", Namespace: "games", Fleet: "arena", End: &hubv1.End{Cause: hubv1.End_START_FAILED}})
	m.Dropped("eu", 7)
	if len(m.byFleet) != 1 {
		t.Errorf("it keeps counts for %v, want only the fleet that exists", m.byFleet)
	}
	want("after some", `regatta_matches_ended_total{ARENA,cause="CRASHED"} 1`, `regatta_matches_ended_total{ARENA,cause="UNKNOWN"} 2`,
		`regatta_matches_ended_total{ARENA,cause="EVICTED"} 0`, `regatta_server_failures_total{ARENA,cause="START_FAILED"} 1`,
		`regatta_match_duration_seconds_sum{ARENA} 90`, `regatta_match_records_dropped_total{clustername="eu"} 7`)

	if err := session.Apply(&uplinkv1.AgentMessage{RemovedFleets: []*uplinkv1.Name{{Namespace: "games", Name: "arena"}}}); err != nil {
		t.Fatal(err)
	}
	if page := scrape(); strings.Contains(page, "arena") || len(m.byFleet) > 0 {
		t.Errorf("a deleted fleet leaves %v, and:\n%s", m.byFleet, page)
	}
	v.Remove("eu")
	if page := scrape(); strings.Contains(page, `"eu"`) || len(m.dropped) > 0 {
		t.Errorf("a removed cluster leaves %v, and:\n%s", m.dropped, page)
	}
}
