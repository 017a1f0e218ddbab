package rotation

import (
	"slices"
	"testing"

	"github.com/regatta-dev/regatta/hub/internal/pki"
	"github.com/regatta-dev/regatta/hub/internal/registry"
)

func TestWhoHoldsUpARotation(t *testing.T) {
	both := []string{"new", "old"}
	clusters := map[string]registry.Certificate{
		"renewed":          {Issuer: "new"},
		"not renewed":      {Issuer: "old"},
		"given, trusting":  {Given: true, Issuer: "another", Trusted: both},
		"given, not ready": {Given: true, Issuer: "another", Trusted: []string{"old"}},
	}
	for name, tc := range map[string]struct {
		next   pki.Step
		signer string
		want   []string
	}{
		"before the switch, only replicas whose files differ": {pki.StepSwitch, "old", []string{"not added", "switched"}},
		"before retiring, also clusters that need the old CA": {
			pki.StepRetire, "new", []string{"added", "not added", "given, not ready", "not renewed"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			replicas := []announcement{
				{Replica: "switched", Signer: "new", Trusted: both},
				{Replica: "added", Signer: "old", Trusted: both},
				{Replica: "not added", Signer: "old", Trusted: []string{"old"}},
			}
			var got []string
			for _, holder := range describe(tc.next, announcement{Signer: tc.signer, Trusted: both}, replicas, clusters).GetHolders() {
				if holder.GetBehind() != "" {
					got = append(got, holder.GetName())
				}
			}
			if !slices.Equal(got, tc.want) {
				t.Errorf("behind are %q, want %q", got, tc.want)
			}
		})
	}
}
