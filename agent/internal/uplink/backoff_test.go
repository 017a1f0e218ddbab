package uplink

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func TestBackoff(t *testing.T) {
	const ms = time.Millisecond
	for name, tc := range map[string]struct {
		from   backoff
		random float64
		want   []time.Duration
	}{
		"one address doubles its pause":      {backoff{hubs: 1}, 1, []time.Duration{100 * ms, 200 * ms, 400 * ms}},
		"the next replica is tried at once":  {backoff{hubs: 3}, 1, []time.Duration{0, 0, 100 * ms, 0, 0, 200 * ms}},
		"jitter takes off up to half":        {backoff{hubs: 1}, 0, []time.Duration{50 * ms, 100 * ms}},
		"a long outage stays at the ceiling": {backoff{hubs: 1, failures: 1000}, 1, []time.Duration{lastRetry, lastRetry}},
	} {
		t.Run(name, func(t *testing.T) {
			var got []time.Duration
			for range tc.want {
				got = append(got, tc.from.next(tc.random))
			}
			if diff := cmp.Diff(tc.want, got); diff != "" {
				t.Errorf("pauses (-want +got):\n%s", diff)
			}
		})
	}
}
