package policystore_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/regatta-dev/regatta/hub/internal/placement"
	"github.com/regatta-dev/regatta/hub/internal/policystore"
	"github.com/regatta-dev/regatta/hub/internal/store"
	"github.com/regatta-dev/regatta/hub/internal/view"
)

type placements = placement.Records[placement.Placement]

var elected = store.Absent("another placer")

// addFleets stores a GlobalFleet for each of the placements.
func addFleets(t *testing.T, s *policystore.Store, decided placements) {
	t.Helper()
	err := s.Update(t.Context(), func(draft *policystore.Snapshot) error {
		for key := range decided {
			draft.Fleets[key] = &placement.Fleet{}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestAPlacementIsSavedOnlyBehindItsFenceAndOnFreshGrounds(t *testing.T) {
	const fleet, placementKey = policystore.Prefix + "fleets/default/arena", policystore.Prefix + "placements/default/arena"
	lobby := view.Key{Namespace: "default", Name: "lobby"}
	etcd := openEtcd(t)
	s := replicaOf(t, etcd)
	for name, tc := range map[string]struct {
		meanwhile clientv3.Op
		want      []view.Key
	}{
		"another policy changed":    {clientv3.OpPut(policystore.Prefix+policystore.VersionKey, ""), []view.Key{arena, lobby}},
		"its policy changed":        {clientv3.OpPut(fleet, "{}"), []view.Key{lobby}},
		"its policy went":           {clientv3.OpDelete(fleet), []view.Key{lobby}},
		"its placement changed":     {clientv3.OpPut(placementKey, "{}"), []view.Key{lobby}},
		"its placement went":        {clientv3.OpDelete(placementKey), []view.Key{lobby}},
		"the placer was deposed":    {clientv3.OpPut("another placer", ""), nil},
		"a restore began":           {clientv3.OpPut(policystore.Prefix+policystore.RestoringKey, ""), nil},
		"etcd lost the last change": {clientv3.OpDelete(policystore.Prefix + policystore.VersionKey), nil},
	} {
		t.Run(name, func(t *testing.T) {
			ctx, decided := t.Context(), placements{arena: {}, lobby: {}}
			reset, err := etcd.Client.Txn(ctx).Then(clientv3.OpDelete("another placer"), clientv3.OpDelete(policystore.Prefix+policystore.RestoringKey),
				clientv3.OpPut(placementKey, "{}"), clientv3.OpPut(policystore.Prefix+policystore.VersionKey, "")).Commit()
			if err == nil {
				err = s.Await(ctx, reset.Header.Revision)
			}
			if err != nil {
				t.Fatal(err)
			}
			addFleets(t, s, decided)

			seen := s.Snapshot()
			if _, err := etcd.Client.Do(ctx, tc.meanwhile); err != nil {
				t.Fatal(err)
			}
			if saved, err := s.SavePlacements(ctx, elected, seen, decided); err != nil || !slices.Equal(saved, tc.want) {
				t.Errorf("saved %v with the error %v, want %v", saved, err, tc.want)
			}
		})
	}
}

func TestAPlacementThatIsTooLargeFailsAlone(t *testing.T) {
	s, decided := replicaOf(t, openEtcd(t)), placements{}
	for i, size := range []int{900 << 10, 900 << 10, 4 << 20, 10} {
		decided[view.Key{Namespace: "default", Name: fmt.Sprint("f", i)}] = &placement.Placement{PolicyUID: strings.Repeat("x", size)}
	}
	addFleets(t, s, decided)
	saved, err := s.SavePlacements(t.Context(), elected, s.Snapshot(), decided)
	if len(saved) != 3 || len(s.Snapshot().Placements) != 3 || err == nil || !strings.Contains(err.Error(), "default/f2") {
		t.Errorf("saved %v with the error %v, want all but f2, and an error that names it", saved, err)
	}
}
