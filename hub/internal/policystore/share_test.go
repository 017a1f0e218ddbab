package policystore

import (
	"reflect"
	"testing"

	"pgregory.net/rapid"

	"github.com/regatta-dev/regatta/hub/internal/division"
	"github.com/regatta-dev/regatta/hub/internal/placement"
	"github.com/regatta-dev/regatta/hub/internal/store"
	"github.com/regatta-dev/regatta/hub/internal/view"
)

func readBack(t rapid.TB, stored string) *placement.Placement {
	s := (&Snapshot{}).Draft()
	if err := s.read(store.Entry{Key: "placements/games/arena", Value: []byte(stored)}); err != nil {
		t.Fatal(err)
	}
	return s.Placements[view.Key{Namespace: "games", Name: "arena"}]
}

func TestSharingChangesNothingInAPlacement(t *testing.T) {
	text := rapid.SampledFrom([]string{"", "a", "b"})
	sizes := rapid.MapOf(text, rapid.SampledFrom([]division.Size{{}, {Max: 1}}))
	assignment := rapid.Custom(func(t *rapid.T) *placement.Assignment {
		order := placement.Order{Spec: text.Draw(t, "spec"), Template: text.Draw(t, "template"), Sizes: sizes.Draw(t, "sizes")}
		return &placement.Assignment{Order: order, Reason: text.Draw(t, "reason"), Confirmed: text.Draw(t, "confirmed")}
	})
	rapid.Check(t, func(t *rapid.T) {
		stored := store.Encode(placement.Placement{Clusters: rapid.MapOf(rapid.StringMatching("[a-h]"), assignment).Draw(t, "clusters")})
		if got := store.Encode(readBack(t, stored)); got != stored {
			t.Fatalf("read %s, want %s", got, stored)
		}
	})
}

func TestClustersOfOneSizeShareItInMemory(t *testing.T) {
	p := readBack(t, `{"clusters": {"eu": {"order": {"sizes": {"": {"max": 5}}}}, "us": {"order": {"sizes": {"": {"max": 5}}}}}}`)
	if reflect.ValueOf(p.Clusters["eu"].Order.Sizes).Pointer() != reflect.ValueOf(p.Clusters["us"].Order.Sizes).Pointer() {
		t.Error("each has a map of its own")
	}
}
