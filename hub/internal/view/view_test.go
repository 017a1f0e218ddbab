package view_test

import (
	"strings"
	"testing"

	"github.com/regatta-dev/regatta/hub/internal/view"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
	uplinkv1 "github.com/regatta-dev/regatta/proto/regatta/uplink/v1"
)

func reportOf(name string, ready int32) *uplinkv1.AgentMessage {
	return &uplinkv1.AgentMessage{
		Fleets:     []*hubv1.FleetCounts{{Namespace: "games", Name: name, Revisions: []*hubv1.Revision{{Ready: ready}}}},
		Placements: []*uplinkv1.PlacementStatus{{Namespace: "games", Name: "arena", Revision: "first", Ready: ready}},
	}
}

func TestWhatIsMoreThanCounts(t *testing.T) {
	placement := func(status *uplinkv1.PlacementStatus) *uplinkv1.AgentMessage {
		status.Namespace, status.Name = "games", "arena"
		return &uplinkv1.AgentMessage{Placements: []*uplinkv1.PlacementStatus{status}}
	}
	arena := []*uplinkv1.Name{{Namespace: "games", Name: "arena"}}
	for name, tc := range map[string]struct {
		message *uplinkv1.AgentMessage
		then    func(*view.View, *view.Session)
		event   bool
	}{
		"counts are no event":           {message: reportOf("arena", 2)},
		"nor is a new fleet":            {message: reportOf("lobby", 1)},
		"nor one that goes":             {message: &uplinkv1.AgentMessage{RemovedFleets: arena}},
		"a placement taken is an event": {message: placement(&uplinkv1.PlacementStatus{Revision: "second"}), event: true},
		"and one released":              {message: placement(&uplinkv1.PlacementStatus{Revision: "first", Released: true}), event: true},
		"and one refused": {
			message: placement(&uplinkv1.PlacementStatus{Revision: "first", Problem: &uplinkv1.PlacementProblem{Revision: "second"}}), event: true,
		},
		"and silence":      {then: func(_ *view.View, s *view.Session) { s.Silence() }, event: true},
		"and a new stream": {then: func(v *view.View, _ *view.Session) { v.Begin("eu", reportOf("arena", 1), func(error) {}) }, event: true},
		"and a removal":    {then: func(v *view.View, _ *view.Session) { v.Remove("eu") }, event: true},
	} {
		t.Run(name, func(t *testing.T) {
			v := view.New()
			session := v.Begin("eu", reportOf("arena", 1), func(error) {})
			events := v.Events()
			if err := session.Apply(tc.message); err != nil {
				t.Fatal(err)
			}
			if tc.then != nil {
				tc.then(v, session)
			}
			if event := v.Events() != events; event != tc.event {
				t.Errorf("event: %t, want %t", event, tc.event)
			}
		})
	}
}

func TestOnlyWhatAClusterHasNotWithdrawnCountsTowardsItsLimit(t *testing.T) {
	large := strings.Repeat("x", 3<<20) // two fit, and three do not
	fleet := func(name string) *uplinkv1.AgentMessage {
		revision := &hubv1.Revision{Labels: map[string]string{"padding": large}}
		return &uplinkv1.AgentMessage{Fleets: []*hubv1.FleetCounts{{Name: name, Revisions: []*hubv1.Revision{revision}}}}
	}
	placement := &uplinkv1.AgentMessage{Placements: []*uplinkv1.PlacementStatus{{Name: "a", Revision: large}}}
	a := []*uplinkv1.Name{{Name: "a"}, {Name: "never reported"}}

	v := view.New()
	v.Begin("eu", fleet("of an earlier stream"), func(error) {})
	session := v.Begin("eu", fleet("a"), func(error) {})
	for i, message := range []*uplinkv1.AgentMessage{
		placement, placement, fleet("a"), {RemovedFleets: a}, fleet("b"), {RemovedPlacements: a}, fleet("c"),
	} {
		if err := session.Apply(message); err != nil {
			t.Fatalf("message %d: %v", i, err)
		}
	}
	if err := session.Apply(placement); err == nil {
		t.Error("the view took a third large report")
	}
}
