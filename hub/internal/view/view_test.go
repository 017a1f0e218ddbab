package view_test

import (
	"slices"
	"sync"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation"
	"pgregory.net/rapid"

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
		message       *uplinkv1.AgentMessage
		then          func(*view.View, *view.Session)
		event, layout bool
	}{
		"counts are neither":             {message: reportOf("arena", 2)},
		"a new fleet changes the layout": {message: reportOf("lobby", 1), layout: true},
		"and so does one that goes":      {message: &uplinkv1.AgentMessage{RemovedFleets: arena}, layout: true},
		"a placement taken is an event":  {message: placement(&uplinkv1.PlacementStatus{Revision: "second"}), event: true},
		"and one released":               {message: placement(&uplinkv1.PlacementStatus{Revision: "first", Released: true}), event: true},
		"and one refused": {
			message: placement(&uplinkv1.PlacementStatus{Revision: "first", Problem: &uplinkv1.PlacementProblem{Revision: "second"}}), event: true,
		},
		"and silence":            {then: func(_ *view.View, s *view.Session) { s.Silence() }, event: true},
		"and a new stream":       {then: func(v *view.View, _ *view.Session) { v.Begin("eu", reportOf("arena", 1), func(error) {}) }, event: true},
		"a removal changes both": {then: func(v *view.View, _ *view.Session) { v.Remove("eu") }, event: true, layout: true},
	} {
		t.Run(name, func(t *testing.T) {
			v := view.New()
			session := v.Begin("eu", reportOf("arena", 1), func(error) {})
			events, layout := v.Events(), v.Layout()
			if err := session.Apply(tc.message); err != nil {
				t.Fatal(err)
			}
			if tc.then != nil {
				tc.then(v, session)
			}
			if event, moved := v.Events() != events, v.Layout() != layout; event != tc.event || moved != tc.layout {
				t.Errorf("event: %t, layout: %t; want %t, %t", event, moved, tc.event, tc.layout)
			}
		})
	}
}

func TestADigestIsNeverAnotherReports(t *testing.T) {
	const reports = 20_000
	v := view.New()
	session := v.Begin("eu", reportOf("arena", 0), func(error) {})
	slot := v.Slots(view.Key{Namespace: "games", Name: "arena"})[0]
	var writer sync.WaitGroup
	defer writer.Wait()
	writer.Go(func() {
		for ready := range int32(reports) {
			_ = session.Apply(reportOf("arena", ready+1)) // fails only for thousands of fleets
		}
	})
	for stock := slot.Stock(); stock.Ready != reports; stock = slot.Stock() {
		if ready := stock.Counts.GetRevisions()[0].GetReady(); stock.Ready >= 0 && stock.Ready != ready {
			t.Fatalf("a report of %d Ready servers came with a digest of %d", ready, stock.Ready)
		}
	}
}

func TestAPlainNameIsOneThatKubernetesTakesEverywhere(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.OneOf(rapid.StringMatching("[-a-z0-9./:`{A_é]{0,4}"), rapid.StringMatching(`a{62,64}`)).Draw(t, "name")
		problems := slices.Concat(validation.IsDNS1123Label(name), validation.IsDNS1123Subdomain(name), validation.IsValidLabelValue(name))
		if plain := view.PlainName(name); plain != (len(problems) == 0) {
			t.Fatalf("PlainName(%q) = %t, and its problems are %q", name, plain, problems)
		}
	})
}
