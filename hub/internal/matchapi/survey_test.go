package matchapi

import (
	"testing"

	"github.com/regatta-dev/regatta/hub/internal/view"
	"github.com/regatta-dev/regatta/internal/match"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

func TestAClusterIsSkippedOnlyIfItCannotHoldAMatch(t *testing.T) {
	type terms = hubv1.MatchFilter
	for name, tc := range map[string]struct {
		terms        *terms
		namespaces   []string
		silent, want bool
	}{
		"its counts may lag, so an idle fleet is asked": {terms: &terms{Fleet: "arena"}, want: true},
		"it lacks the fleet":                            {terms: &terms{Fleet: "lobby"}},
		"it lacks the namespace":                        {terms: &terms{Namespace: "other"}},
		"it lacks the caller's namespaces":              {namespaces: []string{"other"}},
		"another cluster is named":                      {terms: &terms{Cluster: "us", Player: "ann"}, silent: true},
		"a silent one may have new fleets":              {terms: &terms{Fleet: "lobby"}, silent: true, want: true},
		"an end may outlive its fleet":                  {terms: &terms{Fleet: "lobby", RequestId: "r"}, want: true},
	} {
		eu := &view.Cluster{Name: "eu", Up: !tc.silent, Fleets: map[view.Key]*hubv1.FleetCounts{{Namespace: "games", Name: "arena"}: {}}}
		if got := mayHold(eu, match.Filter{MatchFilter: tc.terms, Namespaces: tc.namespaces}); got != tc.want {
			t.Errorf("%s: asked is %t, want %t", name, got, tc.want)
		}
	}
}
