package ledger

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

func TestOnlyEtcdsOwnDelayCountsAgainstIt(t *testing.T) {
	for name, tc := range map[string]struct {
		paused    time.Duration
		wantTries int
	}{
		"a timeout that is noticed at once is final": {0, 1},
		"one that was slept through gets one more":   {time.Minute, 2},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				tries := 0
				err := inTime(t.Context(), time.Second, func(ctx context.Context) error {
					tries++
					time.Sleep(tc.paused)
					<-ctx.Done()
					return ctx.Err()
				})
				if err == nil || tries != tc.wantTries {
					t.Errorf("got %v after %d tries, want a timeout after %d", err, tries, tc.wantTries)
				}
			})
		})
	}
}
