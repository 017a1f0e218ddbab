package store

import (
	"context"
	"log/slog"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"
)

func TestAMirrorOutlivesCompaction(t *testing.T) {
	s, err := Open(t.Context(), Config{Dir: t.TempDir()}, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	do := func(op clientv3.Op) {
		if _, err := s.Client.Do(t.Context(), op); err != nil {
			t.Fatal(err)
		}
	}
	do(clientv3.OpPut("things/old", ""))

	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var batches []Batch
	s.Mirror(ctx, "things/", func(batch Batch) {
		switch batches = append(batches, batch); len(batches) {
		case 1: // the watch has yet to begin, and the history that it needs goes
			do(clientv3.OpDelete("things/old"))
			do(clientv3.OpPut("things/missed", ""))
			if _, err := s.Client.Compact(ctx, batch.Revision+2, clientv3.WithCompactPhysical()); err != nil {
				t.Fatal(err)
			}
		case 2:
			do(clientv3.OpPut("things/later", ""))
		default:
			stop()
		}
	})
	if again := batches[1]; !again.Reset || len(again.Entries) != 1 || again.Entries[0].Key != "missed" {
		t.Errorf("after the compaction came %+v, want all that there is", again)
	}
	if later := batches[2]; later.Reset || len(later.Entries) != 1 || later.Entries[0].Key != "later" {
		t.Errorf("then came %+v, want the one change", later)
	}
}

func TestOverlappingWatchesDoNotShareEvents(t *testing.T) {
	s, ctx := open(t, Config{}), t.Context()
	var watches []clientv3.WatchChan
	for range 2 {
		watch := s.Client.Watch(ctx, "things/", clientv3.WithPrefix(), clientv3.WithCreatedNotify())
		<-watch
		watches = append(watches, watch)
	}
	const key = "things/longer-than-the-root"
	must(s.Client.Put(ctx, key, ""))
	first, second := (<-watches[0]).Events[0].Kv, (<-watches[1]).Events[0].Kv
	if first == second || string(first.Key) != key || string(second.Key) != key {
		t.Errorf("the watches got %q at %p and %q at %p, want a copy of %q each", first.Key, first, second.Key, second, key)
	}
}
