package policystore_test

import (
	"context"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/regatta-dev/regatta/hub/internal/placement"
	"github.com/regatta-dev/regatta/hub/internal/policystore"
	"github.com/regatta-dev/regatta/hub/internal/store"
)

func TestLostPlacementsStillRouteUntilTheirFleetIsPlacedAgain(t *testing.T) {
	etcd, ctx := openEtcd(t), t.Context()
	etcd.OnEmptied(func(ctx context.Context, _ string) error {
		_, err := etcd.Client.Put(ctx, policystore.Prefix+policystore.EmptiedKey, store.Encode(time.Now()))
		return err
	})
	standby := placement.Preference{Tier: 1, Weight: 2}
	stored := placement.Placement{Clusters: map[string]*placement.Assignment{"eu": {Preference: standby}}}
	if _, err := etcd.Client.Put(ctx, policystore.Prefix+"placements/default/arena", store.Encode(stored)); err != nil {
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
	if got, _ := snapshot.Preference(arena.Namespace, arena.Name, "eu"); got != standby || len(snapshot.Placements) > 0 {
		t.Errorf("eu has the preference %+v, among %d placements; want %+v, and none to act on", got, len(snapshot.Placements), standby)
	}

	if err := s.Update(ctx, func(draft *policystore.Snapshot) error { draft.Emptied = time.Time{}; return nil }); err != nil {
		t.Fatal(err)
	}
	if got, _ := s.Snapshot().Preference(arena.Namespace, arena.Name, "eu"); got != standby {
		t.Errorf("after an apply of other policies eu has the preference %+v, want %+v", got, standby)
	}

	stored.Clusters["eu"].Tier = 0
	placed, err := etcd.Client.Put(ctx, policystore.Prefix+"placements/default/arena", store.Encode(stored))
	if err == nil {
		err = s.Await(ctx, placed.Header.Revision)
	}
	if got, _ := s.Snapshot().Preference(arena.Namespace, arena.Name, "eu"); err != nil || got.Tier != 0 || len(s.Snapshot().Lost()) > 0 {
		t.Errorf("placed again, eu has the preference %+v, and %v are lost: %v", got, s.Snapshot().Lost(), err)
	}
}
