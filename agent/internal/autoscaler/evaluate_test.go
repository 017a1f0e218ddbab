package autoscaler

import (
	"testing"
	"time"

	"github.com/regatta-dev/regatta/agent/internal/scaling"
)

func TestTheWindowHoldsASizeAndNeverRaisesOne(t *testing.T) {
	const peak, delay = 300, time.Minute
	for name, tc := range map[string]struct {
		after                 time.Duration
		current, wanted, want int32
	}{
		"a fall waits":                  {after: time.Second, current: peak, wanted: 5, want: peak},
		"a rise does not":               {after: time.Second, current: peak, wanted: 400, want: 400},
		"yesterday's peak stays undone": {after: 20 * time.Hour, current: 2, wanted: 5, want: 5},
	} {
		t.Run(name, func(t *testing.T) {
			var window scaling.Window
			began := time.Unix(0, 0)
			window.Stabilize(peak, began, delay)
			result := outcome{size: scaling.Size{Replicas: tc.wanted}}
			result.stabilize(&window, tc.current, began.Add(tc.after), delay)
			if got := result.size.Replicas; got != tc.want {
				t.Errorf("the size is %d, want %d", got, tc.want)
			}
		})
	}
}
