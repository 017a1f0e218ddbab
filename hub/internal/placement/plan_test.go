package placement

import (
	"strings"
	"testing"

	"github.com/regatta-dev/regatta/hub/internal/view"
)

func TestAPlanSaysWhatTheSharesDoNotShow(t *testing.T) {
	const overridden = sixSpare + ", overrides: [{clusterSelector: {matchLabels: {host: metal}}, nodeSelector: {pool: games}}]"
	byHand := func(spec string) func(*script) {
		return func(s *script) {
			*s = *newScript(s.t, "eu")
			s.cluster("eu").makeByHand(2)
			s.apply("v1", spec)
		}
	}
	for name, tc := range map[string]struct {
		change func(*script)
		want   string
	}{
		"nothing, if nothing changes":    {func(*script) {}, ""},
		"nothing that a rollout implies": {func(s *script) { s.apply("v2", overridden) }, ""},
		"a label that changes the template": {
			func(s *script) { s.stored.Clusters[view.Key{Name: "eu"}].Policy.Metadata.Labels["host"] = "metal" },
			"its overrides change, so its idle servers are replaced",
		},
		"a hand-made Fleet in the way": {byHand(sixSpare), "not placed while a hand-made Fleet has this name"},
		"a hand-made Fleet to adopt":   {byHand(sixSpare + ", adoptExisting: true"), "adopts the hand-made Fleet"},
		"a placement that the hub has forgotten": {
			func(s *script) { clear(s.stored.Placements) },
			"replaces at once a placement that this hub never issued",
		},
	} {
		s := converged(t, overridden, "eu")
		tc.change(s)
		if _, got, _ := strings.Cut(Plan(s.world(), arena).GetClusters()[0].GetReason(), "; "); got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}

func TestAPlanCountsTheServersThatWouldHaveNoRoom(t *testing.T) {
	s := newScript(t, "eu", "us")
	s.apply("v1", "capacity: {buffer: 6, minReplicas: 50, maxReplicas: 60}, placement: {targets: [{maxReplicas: 20}]}")
	if got := Plan(s.world(), arena).GetUnplaced(); got != 10 {
		t.Errorf("got %d, want 10", got)
	}
}
