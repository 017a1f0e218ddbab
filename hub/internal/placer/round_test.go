package placer

import (
	"log/slog"
	"sync"
	"testing"

	"github.com/regatta-dev/regatta/hub/internal/policystore"
	"github.com/regatta-dev/regatta/hub/internal/registry"
	"github.com/regatta-dev/regatta/hub/internal/store"
	"github.com/regatta-dev/regatta/hub/internal/view"
)

func TestAClusterThatTheViewLacksLosesItsShareOnlyIfItWasRemoved(t *testing.T) {
	ctx, log, empty := t.Context(), slog.New(slog.DiscardHandler), view.New()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	etcd, err := store.Open(ctx, store.Config{Dir: t.TempDir()}, log)
	check(err)
	t.Cleanup(func() { etcd.Close() })
	put := func(key, value string) {
		_, err := etcd.Client.Put(ctx, key, value)
		check(err)
	}
	// It does not run, and so stands for a watch that is behind.
	clusters, err := registry.Load(ctx, registry.Options{Store: etcd, View: empty, Log: log})
	check(err)

	backup := settled(t, sixSpare, "eu").stored
	put(policystore.Prefix+"fleets/default/arena", store.Encode(backup.Fleets[arena]))
	put(policystore.Prefix+"placements/default/arena", store.Encode(backup.Placements[arena]))
	stored, err := policystore.Load(ctx, etcd, log)
	check(err)
	var following sync.WaitGroup
	following.Go(func() { stored.Run(ctx) })
	t.Cleanup(following.Wait)

	p := &Placer{Etcd: etcd, Policies: stored, View: empty, Enrolled: clusters.Enrolled, Log: log}
	for _, step := range []struct {
		key  string
		want int
	}{{"a key", 1}, {"", 0}} {
		put(registry.Prefix+"eu", store.Encode(registry.Record{Key: step.key}))
		p.round(ctx, Observe(stored, empty), store.Absent("another placer"))
		if got := stored.Snapshot().Placements[arena].Clusters; len(got) != step.want {
			t.Errorf("while eu has the key %q, the assignments are %v, want %d", step.key, got, step.want)
		}
	}
}
