package store

import (
	"fmt"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
)

func TestAFullEmbeddedEtcdRecoversOnceItsDataHasShrunk(t *testing.T) {
	s, ctx := open(t, Config{Quota: 4 << 20}), t.Context()
	for i := 0; s.Health().State != Full; i++ {
		if _, err := s.Client.Put(ctx, fmt.Sprint("things/", i), strings.Repeat("x", 100<<10)); err != nil && !IsFull(err) {
			t.Fatal(err)
		}
	}
	must(s.Client.Delete(ctx, "things/1", clientv3.WithFromKey()))
	for deadline := time.Now().Add(time.Minute); s.Health().State != Up; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("etcd stays %+v", s.Health())
		}
	}
	must(s.Client.Put(ctx, "things/later", strings.Repeat("x", 1<<20)))
	if left := must(s.List(ctx, "things/")).Entries; len(left) != 2 {
		t.Errorf("etcd holds %d things, want the first and the last", len(left))
	}
}
