package backup

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/regatta-dev/regatta/hub/internal/auth"
	"github.com/regatta-dev/regatta/hub/internal/placement"
	"github.com/regatta-dev/regatta/hub/internal/store"
)

// refilledPrefix holds the origins whose policies a replica has written back.
const refilledPrefix = "refilled/"

// Refill writes what this replica holds in memory into an etcd that has lost the
// data of an origin, and replaces nothing newer. Callers and routes so go on working,
// at new replicas too. GlobalFleets are left out: memory may be out of date, and
// only a person may decide what the clusters are to run.
func (m *Manager) Refill(ctx context.Context, lost string) error {
	remembered := m.inMemory()
	for { // until nothing is left to write, since other replicas are at it too
		live, err := m.read(ctx)
		if err != nil {
			return err
		}
		steps := refillSteps(remembered, live, lost, time.Now())
		if len(steps) == 0 {
			break
		}
		_, err = m.commit(ctx, together(live.entries[versionKey].Revision, batches(steps)[0]))
		if err != nil && status.Code(err) != codes.Aborted {
			return err
		}
	}
	m.Log.Error("etcd has lost its data: tokens, clusters, cordons and routes were written back from memory; " +
		"restore a backup, or apply the GlobalFleets again")
	return nil
}

// refillSteps returns what is still to be written. Every replica adds its credentials,
// so that a revocation holds if any has seen it. Only the first adds policies: a
// later one would bring back those that have been deleted since. Nor does any once
// there is a GlobalFleet, which only a restore or an apply can have put there.
func refillSteps(remembered *File, live state, lost string, now time.Time) []step {
	p := &Plan{file: remembered, live: live}
	steps := slices.Concat(p.revocations(), p.tokens(), p.memberships())
	if !live.has(refilledPrefix+lost) && len(keysUnder(live.entries, fleets)) == 0 {
		done := step{ops: []clientv3.Op{clientv3.OpPut(refilledPrefix+lost, ""), clientv3.OpPut(emptiedKey, store.Encode(now.UTC()))}}
		steps = slices.Concat(steps, p.fillIn(clusters, ""), p.fillIn(cordons, ""), p.fillIn(routes, ""), []step{done})
	}
	return slices.DeleteFunc(steps, func(s step) bool { return len(s.ops) == 0 })
}

// inMemory returns a backup of all but the GlobalFleets, made without etcd.
func (m *Manager) inMemory() *File {
	file := &File{Records: map[string]json.RawMessage{}}
	valid, revoked := m.Tokens.All(), m.Tokens.Revocations()
	maps.DeleteFunc(valid, func(_ string, token auth.Token) bool { return revoked[token.Hash].Name != "" }) // each has a watch of its own
	addNamed(file, tokens, valid)
	addNamed(file, revocations, revoked)
	addNamed(file, memberships, m.Registry.Records())
	policies := m.Policies.Snapshot()
	addPolicies(file, clusters, policies.Clusters)
	addPolicies(file, cordons, policies.Cordons)
	addPolicies(file, routes, policies.Routes)
	return file
}

func addNamed[T any](file *File, prefix string, records map[string]T) {
	for name, record := range records {
		file.Records[prefix+name] = json.RawMessage(store.Encode(record))
	}
}

func addPolicies[T any](file *File, prefix string, records placement.Records[T]) {
	for key, record := range records {
		file.Records[prefix+key.Namespace+"/"+key.Name] = json.RawMessage(store.Encode(record))
	}
}
