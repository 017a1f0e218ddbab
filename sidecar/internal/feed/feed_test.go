package feed

import (
	"slices"
	"testing"
	"testing/synctest"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	sdkpb "github.com/regatta-dev/regatta/proto/agones/sdk"
)

func version(n int64) *sdkpb.GameServer {
	return &sdkpb.GameServer{ObjectMeta: &sdkpb.GameServer_ObjectMeta{Generation: n}}
}

func TestAStalledWatcherHoldsUpNobody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var f Feed
		watch := func(resume <-chan struct{}, seen *[]int64) {
			_ = f.Watch(t.Context(), func(gs *sdkpb.GameServer) error {
				<-resume
				*seen = append(*seen, gs.GetObjectMeta().GetGeneration())
				return nil
			})
		}
		always, later := make(chan struct{}), make(chan struct{})
		close(always)
		var quick, stalled []int64
		f.Publish(version(0))
		go watch(always, &quick)
		go watch(later, &stalled)

		all := []int64{0}
		for n := int64(1); n <= 1000; n++ {
			synctest.Wait()
			f.Publish(version(n))
			all = append(all, n)
		}
		synctest.Wait()
		if !slices.Equal(quick, all) {
			t.Errorf("the quick watcher saw %v, want every version", quick)
		}
		close(later)
		synctest.Wait()
		if want := append([]int64{0}, all[len(all)-maxLag:]...); !slices.Equal(stalled, want) {
			t.Errorf("the stalled watcher saw %v, want %v", stalled, want)
		}
	})
}

func TestWatchersAreBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var f Feed
		for range maxWatchers {
			go func() { _ = f.Watch(t.Context(), nil) }()
		}
		synctest.Wait()
		if err := f.Watch(t.Context(), nil); status.Code(err) != codes.ResourceExhausted {
			t.Errorf("one more watch ended with %v, want ResourceExhausted", err)
		}
	})
}
