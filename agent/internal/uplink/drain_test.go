package uplink

import (
	"testing"
	"testing/synctest"

	uplinkv1 "github.com/regatta-dev/regatta/proto/regatta/uplink/v1"
)

func TestADrainLetsAllocationsEndAndStartsNoMore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		allocate := &uplinkv1.Call{Action: &uplinkv1.Call_Allocate_{Allocate: &uplinkv1.Call_Allocate{}}}
		repeat := &uplinkv1.Call{Action: &uplinkv1.Call_Repeat_{Repeat: &uplinkv1.Call_Repeat{}}}
		l := &Link{}
		done, _ := l.begin(allocate)
		drained := make(chan struct{}, 1)
		go func() {
			l.Drain(t.Context())
			drained <- struct{}{}
		}()
		if synctest.Wait(); len(drained) > 0 {
			t.Error("the drain did not wait for the allocation")
		}
		if _, ok := l.begin(allocate); ok {
			t.Error("an allocation began during the drain")
		}
		if _, ok := l.begin(repeat); !ok {
			t.Error("a repeat, which writes nothing, was held back")
		}
		done()
		<-drained
	})
}
