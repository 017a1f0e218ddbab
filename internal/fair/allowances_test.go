package fair

import (
	"testing"
	"time"
)

func TestADebtIsOneKeysOwnAndIsPaidOffAtItsRate(t *testing.T) {
	now, a := time.Unix(0, 0), NewAllowances[string](10, 100)
	a.Charge("greedy", now, 100)
	a.Charge("greedy", now, 50)
	a.Charge("modest", now, 100)
	for name, tc := range map[string]struct{ got, want time.Duration }{
		"a burst leaves none":    {a.Debt("modest", now), 0},
		"more than that is owed": {a.Debt("greedy", now), 5 * time.Second},
		"time pays it off":       {a.Debt("greedy", now.Add(3*time.Second)), 2 * time.Second},
	} {
		if tc.got != tc.want {
			t.Errorf("%s: the debt is %s, want %s", name, tc.got, tc.want)
		}
	}
	if a.Of("new", now.Add(time.Hour)); len(a.byKey) != 1 {
		t.Errorf("%d keys are kept after an idle hour, want only the new one", len(a.byKey))
	}
}
