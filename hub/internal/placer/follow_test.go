package placer

import (
	"testing"
	"time"
)

func TestPauses(t *testing.T) {
	const ms = time.Millisecond
	for name, tc := range map[string]struct{ took, urgent, routine time.Duration }{
		"short rounds follow every change alike":    {1 * ms, rest, rest},
		"long rounds make counts wait, not events":  {50 * ms, rest, 1500 * ms},
		"however long a round, the next comes soon": {time.Minute, tick, slowest},
	} {
		t.Run(name, func(t *testing.T) {
			if urgent, routine := pauses(tc.took); urgent != tc.urgent || routine != tc.routine {
				t.Errorf("pauses(%s) = %s, %s; want %s, %s", tc.took, urgent, routine, tc.urgent, tc.routine)
			}
		})
	}
}
