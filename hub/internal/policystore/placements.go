package policystore

import (
	"context"
	"errors"
	"fmt"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/regatta-dev/regatta/hub/internal/placement"
	"github.com/regatta-dev/regatta/hub/internal/store"
	"github.com/regatta-dev/regatta/hub/internal/view"
)

// batch is the placements that share one request to etcd. Each is a nested
// transaction with conditions of its own, so one that is stale holds up no other.
type batch struct {
	keys  []view.Key
	saves []clientv3.Op // by the index of the key
	bytes int
	// endsFleet says that a save deletes a GlobalFleet, which is a change of policy.
	endsFleet bool
}

// SavePlacements stores what was decided on seen, provided that fence holds, and returns
// the keys that it stored. It leaves out a placement if that or its GlobalFleet has changed
// since. Other changes of policy do not count, or a stream of applies would stop all placing.
// A nil placement ends a deleted GlobalFleet.
func (s *Store) SavePlacements(
	ctx context.Context, fence clientv3.Cmp, seen *Snapshot, decided placement.Records[placement.Placement],
) ([]view.Key, error) {
	conditions := []clientv3.Cmp{
		fence, store.Absent(Prefix + RestoringKey),
		// An etcd that has gone back in time must not get placements that are newer than its policies.
		clientv3.Compare(clientv3.ModRevision(Prefix+VersionKey), ">", seen.version-1),
	}
	var saved []view.Key
	var errs []error
	for _, b := range seen.batches(decided) {
		keys, err := s.saveBatch(ctx, conditions, b)
		saved = append(saved, keys...)
		if err != nil {
			errs = append(errs, fmt.Errorf("save the placement of %s/%s and %d more: %w",
				b.keys[0].Namespace, b.keys[0].Name, len(b.keys)-1, err))
		}
	}
	return saved, errors.Join(errs...)
}

// saveBatch returns once the snapshot shows what was saved.
func (s *Store) saveBatch(ctx context.Context, conditions []clientv3.Cmp, b *batch) (saved []view.Key, err error) {
	ctx, cancel := context.WithTimeout(ctx, store.Timeout)
	defer cancel()
	ops := b.saves
	if b.endsFleet {
		ops = append(ops, bumpVersion())
	}
	reply, err := s.etcd.Client.Txn(ctx).If(conditions...).Then(ops...).Commit()
	if err != nil || !reply.Succeeded {
		return nil, err
	}
	for i, key := range b.keys {
		if reply.Responses[i].GetResponseTxn().GetSucceeded() {
			saved = append(saved, key)
		}
	}
	if len(saved) == 0 {
		return nil, nil
	}
	return saved, s.Await(ctx, reply.Header.Revision)
}

// batches packs the placements into as few requests as etcd allows. One that is too
// large for etcd gets a request to itself, and fails alone.
func (s *Snapshot) batches(decided placement.Records[placement.Placement]) (all []*batch) {
	var last *batch
	for _, key := range decided.Keys() {
		fleetKey, placementKey := storedKey("fleets", key), storedKey("placements", key)
		writes := []clientv3.Op{clientv3.OpDelete(placementKey), clientv3.OpDelete(fleetKey)}
		if decided[key] != nil {
			writes = []clientv3.Op{clientv3.OpPut(placementKey, store.Encode(decided[key]))}
		}
		conditions := append(s.asSeen(fleetKey, s.Fleets[key] != nil), s.asSeen(placementKey, s.Placements[key] != nil)...)

		if last == nil || len(last.keys) == opsPerGroup || last.bytes+store.SizeOf(writes) > maxWriteBytes {
			last = &batch{}
			all = append(all, last)
		}
		last.keys = append(last.keys, key)
		last.saves = append(last.saves, clientv3.OpTxn(conditions, writes, nil))
		last.bytes += store.SizeOf(writes)
		last.endsFleet = last.endsFleet || decided[key] == nil
	}
	return all
}

// asSeen holds if a key has been neither written nor deleted since the snapshot.
func (s *Snapshot) asSeen(key string, exists bool) []clientv3.Cmp {
	conditions := []clientv3.Cmp{clientv3.Compare(clientv3.ModRevision(key), "<", s.revision+1)}
	if exists {
		conditions = append(conditions, clientv3.Compare(clientv3.ModRevision(key), ">", 0))
	}
	return conditions
}
