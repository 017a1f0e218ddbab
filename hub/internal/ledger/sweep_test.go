package ledger

import (
	"testing"
	"time"
)

func TestNextStep(t *testing.T) {
	const grace = 10 * time.Second
	for name, tc := range map[string]struct {
		request string
		overdue time.Duration
		want    step
	}{
		"an attempt in progress is left alone":              {"games/id", -time.Second, leave},
		"an unanswered one waits for a retry":               {"games/id", grace - 1, leave},
		"and is abandoned when none comes":                  {"games/id", grace, abandon},
		"one from an old backup proves nothing":             {"games/id", time.Hour, forget},
		"an abandoned one is taken back at once":            {"", -time.Second, takeBack},
		"also when its cluster returns much later":          {"", 23 * time.Hour, takeBack},
		"but a cluster that never returns is not waited on": {"", 25 * time.Hour, forget},
	} {
		t.Run(name, func(t *testing.T) {
			now := time.Unix(1e9, 0)
			if got := nextStep(unsettled{Attempt: Attempt{Deadline: now.Add(-tc.overdue)}, Request: tc.request}, now, grace); got != tc.want {
				t.Errorf("nextStep() = %d, want %d", got, tc.want)
			}
		})
	}
}
