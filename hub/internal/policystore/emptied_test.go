package policystore_test

import (
	"context"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/regatta-dev/regatta/hub/internal/policystore"
	"github.com/regatta-dev/regatta/hub/internal/store"
)

func TestLostPlacementsStillRouteUntilTheirFleetIsPlacedAgain(t *testing.T) {
	etcd, ctx := openEtcd(t), t.Context()
	etcd.OnEmptied(func(ctx context.Context, _ string) error {
		_, err := etcd.Client.Put(ctx, policystore.Prefix+policystore.EmptiedKey, store.Encode(time.Now()))
		return err
	})
	standby := policystore.Standing{Tier: 1, Weight: 2}
	placement := policystore.Placement{Clusters: map[string]*policystore.Assignment{"eu": {Standing: standby}}}
	if _, err := etcd.Client.Put(ctx, policystore.Prefix+"placements/default/arena", store.Encode(placement)); err != nil {
		t.Fatal(err)
	}
	s := replicaOf(t, etcd)

	if _, err := etcd.Client.Delete(ctx, "", clientv3.WithPrefix()); err != nil {
		t.Fatal(err)
	}
	snapshot, replaced := s.Watch()
	for ; snapshot.Emptied.IsZero(); snapshot, replaced = s.Watch() {
		<-replaced
	}
	if got, _ := snapshot.Standing(arena.Namespace, arena.Name, "eu"); got != standby || len(snapshot.Placements) > 0 {
		t.Errorf("eu stands at %+v, among %d placements; want %+v, and none to act on", got, len(snapshot.Placements), standby)
	}

	if err := s.Update(ctx, func(draft *policystore.Snapshot) error { draft.Emptied = time.Time{}; return nil }); err != nil {
		t.Fatal(err)
	}
	if got, _ := s.Snapshot().Standing(arena.Namespace, arena.Name, "eu"); got != standby {
		t.Errorf("after an apply of other policies eu stands at %+v, want %+v", got, standby)
	}

	placement.Clusters["eu"].Tier = 0
	placed, err := etcd.Client.Put(ctx, policystore.Prefix+"placements/default/arena", store.Encode(placement))
	if err == nil {
		err = s.Await(ctx, placed.Header.Revision)
	}
	if got, _ := s.Snapshot().Standing(arena.Namespace, arena.Name, "eu"); err != nil || got.Tier != 0 || len(s.Snapshot().Lost()) > 0 {
		t.Errorf("placed again, eu stands at %+v, and %v are lost: %v", got, s.Snapshot().Lost(), err)
	}
}
