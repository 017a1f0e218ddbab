package sandbox

import (
	"strings"
	"testing"
	"time"
)

func TestABadDelayIsRefusedByName(t *testing.T) {
	for want, delay := range map[string]Delay{
		"the delay is -1s":         {EachWay: -time.Second},
		"the delay is 1h0m0s":      {EachWay: time.Hour},
		"--late-one-in is -1":      {LateOneIn: -1},
		"--late-by is -1s":         {LateOneIn: 2, LateBy: -time.Second},
		"--late-by has no segment": {LateBy: time.Second},
	} {
		if err := new(Sandbox).SetDelay(t.Context(), "agent-eu", delay); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}
