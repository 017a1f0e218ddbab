package drain_test

import (
	"context"
	"testing"
	"testing/synctest"

	"github.com/regatta-dev/regatta/agent/internal/drain"
)

func TestADrainAdmitsNoMoreAndWaitsForWhatEntered(t *testing.T) {
	for name, giveUp := range map[string]bool{"until that has left": false, "or until its time is up": true} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var gate drain.Gate
				if !gate.Enter() {
					t.Fatal("a new gate is closed")
				}
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				drained := make(chan struct{}, 1)
				go func() {
					gate.Drain(ctx)
					drained <- struct{}{}
				}()
				if synctest.Wait(); len(drained) > 0 {
					t.Error("the drain did not wait")
				}
				if gate.Enter() {
					t.Error("work entered during the drain")
				}
				if giveUp {
					cancel()
					defer gate.Leave()
				} else {
					gate.Leave()
				}
				<-drained
			})
		})
	}
}
