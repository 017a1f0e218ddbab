package api

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"google.golang.org/grpc"

	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
	uplinkv1 "github.com/regatta-dev/regatta/proto/regatta/uplink/v1"
)

// slowStore stores nothing until it is closed.
type slowStore struct {
	uplinkv1.UnimplementedUplinkServer

	done chan struct{}
}

func (s slowStore) StoreRecords(context.Context, *uplinkv1.StoreRecordsRequest) (*uplinkv1.StoreRecordsResponse, error) {
	<-s.done
	return &uplinkv1.StoreRecordsResponse{}, nil
}

func TestRecordsThatTheDatabaseCannotTakeAreNotDecoded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var away atomic.Bool
		methods := (&recordGate{refusing: away.Load}).before(&uplinkv1.Uplink_ServiceDesc, "StoreRecords").Methods
		handle := methods[slices.IndexFunc(methods, func(m grpc.MethodDesc) bool { return m.MethodName == "StoreRecords" })].Handler
		store, large := slowStore{done: make(chan struct{})}, &hubv1.Match{Image: strings.Repeat("x", 1<<20)}
		// decodedOf has many clusters send 1 MiB each.
		decodedOf := func(clusters int) int64 {
			var decoded atomic.Int64
			for range clusters {
				go func() {
					_, _ = handle(store, t.Context(), func(into any) error {
						decoded.Add(1)
						into.(*uplinkv1.StoreRecordsRequest).Records = []*uplinkv1.Record{{Kind: &uplinkv1.Record_Match{Match: large}}}
						return nil
					}, nil)
				}()
				synctest.Wait()
			}
			return decoded.Load()
		}
		if got := decodedOf(500); got != maxRecordBytes>>20 {
			t.Errorf("%d calls were decoded while the database was slow, want %d", got, maxRecordBytes>>20)
		}
		close(store.done)
		synctest.Wait()
		if got := decodedOf(500); got != 500 {
			t.Errorf("%d calls were decoded while it kept up, want all", got)
		}
		if away.Store(true); decodedOf(1) != 0 {
			t.Error("a call was decoded while it was away")
		}
	})
}
