package metrics

import (
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/regatta-dev/regatta/hub/internal/view"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
	uplinkv1 "github.com/regatta-dev/regatta/proto/regatta/uplink/v1"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestSeriesOfWhatHasLeftTheViewAreForgottenWithoutAScrape(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		v := view.New()
		v.Begin("eu", &uplinkv1.AgentMessage{Fleets: []*hubv1.FleetCounts{{Namespace: "games", Name: "arena"}}}, func(error) {})
		arena, gone := view.Key{Namespace: "games", Name: "arena"}, view.Key{Namespace: "games", Name: "gone"}
		kept := map[ending]bool{
			{cluster: "eu", fleet: arena}:   true,
			{fleet: arena}:                  true,
			{}:                              true,
			{cluster: "gone", fleet: arena}: false,
			{cluster: "eu", fleet: gone}:    false,
			{fleet: gone}:                   false,
		}
		a := NewAllocations(v)
		for e := range kept {
			a.Allocated(e.cluster, e.fleet, e.result, time.Second)
		}
		go a.Run(t.Context())
		time.Sleep(2 * time.Minute)
		for e, want := range kept {
			if _, got := a.requests.All()[e]; got != want {
				t.Errorf("%+v is kept: %t, want %t", e, got, want)
			}
		}
	})
}
