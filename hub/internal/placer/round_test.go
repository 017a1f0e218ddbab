package placer

import (
	"fmt"
	"log/slog"
	"sync"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/regatta-dev/regatta/hub/internal/policystore"
	"github.com/regatta-dev/regatta/hub/internal/registry"
	"github.com/regatta-dev/regatta/hub/internal/store"
	"github.com/regatta-dev/regatta/hub/internal/view"
)

var elected = store.Absent("another placer")

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// placerOf returns a placer with an empty view, on an etcd that holds the script's GlobalFleet.
func placerOf(t *testing.T, s *script) *Placer {
	t.Helper()
	ctx, log, empty := t.Context(), slog.New(slog.DiscardHandler), view.New()
	etcd, err := store.Open(ctx, store.Config{Dir: t.TempDir()}, log)
	check(t, err)
	t.Cleanup(func() { etcd.Close() })
	// It does not run, and so stands for a watch that is behind.
	clusters, err := registry.Load(ctx, registry.Options{Store: etcd, View: empty, Log: log})
	check(t, err)

	_, err = etcd.Client.Txn(ctx).Then(
		clientv3.OpPut(policystore.Prefix+"fleets/default/arena", store.Encode(s.stored.Fleets[arena])),
		clientv3.OpPut(policystore.Prefix+"placements/default/arena", store.Encode(s.stored.Placements[arena])),
	).Commit()
	check(t, err)
	stored, err := policystore.Load(ctx, etcd, log)
	check(t, err)
	var following sync.WaitGroup
	following.Go(func() { stored.Run(ctx) })
	t.Cleanup(following.Wait)
	return &Placer{Etcd: etcd, Policies: stored, View: empty, Enrolled: clusters.Enrolled, Log: log}
}

func TestAClusterThatTheViewLacksLosesItsShareOnlyIfItWasRemoved(t *testing.T) {
	p := placerOf(t, settled(t, sixSpare, "eu"))
	for _, step := range []struct {
		key  string
		want int
	}{{"a key", 1}, {"", 0}} {
		_, err := p.Etcd.Client.Put(t.Context(), registry.Prefix+"eu", store.Encode(registry.Record{Key: step.key}))
		check(t, err)
		p.round(t.Context(), Observe(p.Policies, p.View), elected)
		if got := p.Policies.Snapshot().Placements[arena].Clusters; len(got) != step.want {
			t.Errorf("while eu has the key %q, the assignments are %v, want %d", step.key, got, step.want)
		}
	}
}

func TestOneRoundEndsManyDeletionsAndMovesADrainedShareWhileAppliesGoOn(t *testing.T) {
	ctx, s := t.Context(), settled(t, sixSpare, "eu", "us")
	p := placerOf(t, s)
	revision := func() int64 {
		reply, err := p.Etcd.Client.Get(ctx, "any key")
		check(t, err)
		return reply.Header.Revision
	}
	check(t, p.Policies.Update(ctx, func(draft *policystore.Snapshot) error {
		for i := range 150 { // their keys come before arena's
			deleted := *draft.Fleets[arena]
			deleted.Deletion = policystore.Remove
			draft.Fleets[view.Key{Namespace: "builds", Name: fmt.Sprint("pr-", i)}] = &deleted
		}
		draft.Cordons[view.Key{Name: "eu"}] = &policystore.Cordon{Drain: true}
		return nil
	}))
	w := s.world()
	w.Policies = p.Policies.Snapshot()
	check(t, p.Policies.Update(ctx, func(draft *policystore.Snapshot) error {
		draft.Fleets[view.Key{Namespace: "default", Name: "lobby"}] = draft.Fleets[arena]
		return nil
	}))

	before := revision()
	p.round(ctx, w, elected)
	after := p.Policies.Snapshot()
	if buffer := after.Placements[arena].Clusters["us"].Order.Sizes[""].Buffer; buffer != 6 || len(after.Fleets) != 2 {
		t.Errorf("us has a buffer of %d and %d GlobalFleets are left, want 6 and 2", buffer, len(after.Fleets))
	}
	if writes := revision() - before; writes > 3 {
		t.Errorf("the round took %d transactions, want at most 3", writes)
	}
}
