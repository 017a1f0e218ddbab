package operate

import (
	"testing"

	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

func TestARolloutIsCompleteOnlyIfItsFleetCanRun(t *testing.T) {
	for name, tc := range map[string]struct {
		fleet, rollout, want string
		unobserved           bool
	}{
		"all is well":                       {fleet: "Ready", rollout: "Complete", want: "Complete"},
		"a cluster refuses its share":       {fleet: "Blocked", rollout: "Complete", want: "Blocked"},
		"the remedy has just been applied":  {fleet: "Blocked", rollout: "Complete", unobserved: true, want: "Progressing"},
		"a halt keeps its own name":         {fleet: "Blocked", rollout: "Halted", want: "Halted"},
		"the hub never issued what is live": {fleet: "Diverged", rollout: "Complete", want: "Diverged"},
	} {
		t.Run(name, func(t *testing.T) {
			fleet := &hubv1.GlobalFleet{State: tc.fleet, Rollout: &hubv1.Rollout{State: tc.rollout}}
			if tc.unobserved {
				fleet.Generation++
			}
			if got := rolloutOf(fleet).GetState(); got != tc.want {
				t.Errorf("rolloutOf() is %s, want %s", got, tc.want)
			}
		})
	}
}
