package links

import (
	"testing"
	"time"
)

func TestTheAllowanceFollowsTheLink(t *testing.T) {
	const ms = time.Millisecond
	for name, tc := range map[string]struct {
		samples []time.Duration
		want    time.Duration
		again   bool
	}{
		"an unmeasured link gets none":         {},
		"nor does a short one":                 {samples: []time.Duration{2 * ms}},
		"a long one gets three round trips":    {samples: []time.Duration{300 * ms, 300 * ms}, want: 900 * ms},
		"its first probe counts until checked": {samples: []time.Duration{300 * ms}, want: 900 * ms, again: true},
		"one late reply is checked at once":    {samples: []time.Duration{2 * ms, 500 * ms}, again: true},
		"a second shows a longer link":         {samples: []time.Duration{2 * ms, 300 * ms, 310 * ms}, want: 900 * ms},
		"a shorter link counts at once":        {samples: []time.Duration{300 * ms, 300 * ms, 2 * ms}},
		"a failing link gets no more":          {samples: []time.Duration{time.Minute, time.Minute}, want: 3 * maxRoundTrip},
	} {
		t.Run(name, func(t *testing.T) {
			var r roundTrip
			var again bool
			now := time.Unix(0, 0)
			for _, sample := range tc.samples {
				r.begin(1, now)
				now = now.Add(sample)
				again = r.end(now)
			}
			if got := r.allowance(); got != tc.want || again != tc.again {
				t.Errorf("the allowance is %s, and another probe is due: %t; want %s and %t", got, again, tc.want, tc.again)
			}
		})
	}
}
