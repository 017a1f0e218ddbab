package store

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
)

// rewindCheck is how often a mirror looks whether etcd has gone back in time.
const rewindCheck = 10 * time.Second

// Batch is a set of changes that took effect together.
type Batch struct {
	// Reset says that Entries is everything under the prefix.
	Reset    bool
	Revision int64
	Entries  []Entry
}

// Entry is one key.
type Entry struct {
	// Key lacks the prefix.
	Key      string
	Value    []byte
	Revision int64
	Deleted  bool
}

// Mirror passes apply everything under prefix, then each change, until ctx
// ends. It rides out outages, compaction and restores by starting afresh.
func (s *Store) Mirror(ctx context.Context, prefix string, apply func(Batch)) {
	for {
		err := s.follow(ctx, prefix, apply)
		if !pause(ctx) {
			return
		}
		s.log.Warn("reading etcd afresh", "prefix", prefix, "error", err)
	}
}

// List returns everything under prefix.
func (s *Store) List(ctx context.Context, prefix string) (Batch, error) {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	reply, err := s.Client.Get(ctx, prefix, clientv3.WithPrefix())
	if err != nil {
		return Batch{}, fmt.Errorf("list %s: %w", prefix, err)
	}
	batch := Batch{Reset: true, Revision: reply.Header.Revision}
	for _, kv := range reply.Kvs {
		batch.Entries = append(batch.Entries, entryOf(prefix, kv))
	}
	return batch, nil
}

func (s *Store) follow(ctx context.Context, prefix string, apply func(Batch)) error {
	listed, err := s.List(ctx, prefix)
	if err != nil {
		return err
	}
	apply(listed)

	ctx, cancel := context.WithCancel(clientv3.WithRequireLeader(ctx))
	defer cancel()
	changes := s.Client.Watch(ctx, prefix, clientv3.WithPrefix(), clientv3.WithRev(listed.Revision+1))
	check := time.NewTicker(rewindCheck)
	defer check.Stop()
	for seen := listed.Revision; ; {
		select {
		case <-check.C:
			// A watch on a restored etcd waits silently for a revision in its future.
			now, err := s.List(ctx, formatKey)
			if err != nil {
				return err
			}
			if now.Revision < seen {
				return errors.New("etcd has gone back to an earlier revision")
			}
			seen = now.Revision
		case change, open := <-changes:
			if !open || change.Err() != nil {
				return errors.Join(errors.New("the watch ended"), change.Err())
			}
			if len(change.Events) > 0 {
				batch := batchOf(prefix, change.Events)
				seen = max(seen, batch.Revision)
				apply(batch)
			}
		}
	}
}

func batchOf(prefix string, events []*clientv3.Event) Batch {
	var batch Batch
	for _, event := range events {
		entry := entryOf(prefix, event.Kv)
		entry.Deleted = event.Type == clientv3.EventTypeDelete
		batch.Entries = append(batch.Entries, entry)
		batch.Revision = entry.Revision
	}
	return batch
}

func entryOf(prefix string, kv *mvccpb.KeyValue) Entry {
	return Entry{Key: strings.TrimPrefix(string(kv.Key), prefix), Value: kv.Value, Revision: kv.ModRevision}
}
