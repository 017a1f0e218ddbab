package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/regatta-dev/regatta/internal/wait"
)

const (
	// rewindCheck is how often a mirror looks whether etcd has gone back in time.
	rewindCheck = 10 * time.Second
	// rereadPause is the least time from the start of one reading to the next.
	rereadPause = time.Second
)

var errOtherData = errors.New("etcd holds other data than before")

// Batch is a set of changes that took effect together.
type Batch struct {
	// Reset says that Entries is everything under the prefix.
	Reset bool
	// Origin names the data that Revision counts in.
	Origin   string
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
// ends. It rides out outages, compaction and restores by starting afresh. What
// an etcd that has lost its data holds is passed on only once it is refilled.
func (s *Store) Mirror(ctx context.Context, prefix string, apply func(Batch)) {
	for {
		began := time.Now()
		err := s.follow(ctx, prefix, apply)
		if !wait.Sleep(ctx, rereadPause-time.Since(began)) {
			return
		}
		s.log.Warn("reading etcd afresh", "prefix", prefix, "error", err)
	}
}

// List returns everything under prefix.
func (s *Store) List(ctx context.Context, prefix string) (Batch, error) {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	replies, err := s.Read(ctx, Range{Key: OriginKey}, Range{Key: prefix, Prefix: true})
	if err != nil {
		return Batch{}, fmt.Errorf("list %s: %w", prefix, err)
	}
	batch := Batch{Reset: true, Origin: valueIn(replies[0]), Revision: replies[0].Header.Revision}
	for _, kv := range replies[1].Kvs {
		batch.Entries = append(batch.Entries, entryOf(prefix, kv))
	}
	return batch, nil
}

// listRecognised is List, of data that this replica has accepted. The channel is closed when it accepts other data.
func (s *Store) listRecognised(ctx context.Context, prefix string) (Batch, <-chan struct{}, error) {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	if err := s.Recognise(ctx); err != nil {
		return Batch{}, nil, err
	}
	known := s.origin.Load()
	listed, err := s.List(ctx, prefix)
	if err == nil && listed.Origin != known.origin {
		err = errOtherData
	}
	return listed, known.replaced, err
}

// continues returns etcd's revision, if its data goes on from what was seen of an origin.
func (s *Store) continues(ctx context.Context, origin string, seen int64) (int64, error) {
	switch now, _, err := s.listRecognised(ctx, formatKey); {
	case err != nil:
		return 0, err
	case now.Origin != origin || now.Revision < seen:
		return 0, errOtherData
	default:
		return now.Revision, nil
	}
}

func (s *Store) follow(ctx context.Context, prefix string, apply func(Batch)) error {
	listed, replaced, err := s.listRecognised(ctx, prefix)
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
		case <-replaced:
			return errOtherData
		case <-check.C:
			// Behind a proxy, a watch can outlive a restore, and wait for a revision in etcd's future.
			if seen, err = s.continues(ctx, listed.Origin, seen); err != nil {
				return err
			}
		case change, open := <-changes:
			if !open || change.Err() != nil {
				return errors.Join(errors.New("the watch ended"), change.Err())
			}
			if len(change.Events) == 0 {
				continue
			}
			batch := batchOf(prefix, change.Events)
			batch.Origin = listed.Origin
			seen = max(seen, batch.Revision)
			if slices.ContainsFunc(batch.Entries, func(e Entry) bool { return e.Deleted }) { // perhaps with all the rest
				if _, err := s.continues(ctx, listed.Origin, seen); err != nil {
					return err
				}
			}
			apply(batch)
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
