package policystore

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/regatta-dev/regatta/hub/internal/store"
	"github.com/regatta-dev/regatta/hub/internal/view"
	"github.com/regatta-dev/regatta/policies"
)

// Snapshot is every policy and placement at one moment. Nothing in it may be
// modified; an update replaces the entries of a Draft. A cluster's key has no namespace.
type Snapshot struct {
	Clusters   Table[Applied[policies.Cluster]]
	Cordons    Table[Cordon]
	Fleets     Table[Fleet]
	Routes     Table[Applied[policies.AllocationRoute]]
	Placements Table[Placement]
	// Restoring says that the tables hold part of a backup, and must not be acted on.
	Restoring bool
	// Emptied is when etcd was found to have lost its data, or zero. It then has no
	// GlobalFleets. A restore sets it to zero, and so may an update.
	Emptied time.Time

	// lost holds the placements from before that, by which requests are
	// routed until their GlobalFleets are placed again, or deleted.
	lost Table[Placement]

	origin   string // of etcd's data
	revision int64  // etcd's
	version  int64  // the revision of the last change to anything but a placement
}

// Cluster is what the hub has been told about a cluster.
type Cluster struct {
	policies.ClusterMetadata

	Cost float64
	// Cordoned is also set if Drained is.
	Cordoned, Drained bool
	Reason            string
}

// Cluster describes any cluster: one that no policy names has no labels.
func (s *Snapshot) Cluster(name string) Cluster {
	cluster := Cluster{ClusterMetadata: policies.ClusterMetadata{Name: name}}
	if applied, ok := s.Clusters[view.Key{Name: name}]; ok {
		cluster.Labels, cluster.Cost = applied.Policy.Metadata.Labels, applied.Policy.Spec.Cost
	}
	if cordon, ok := s.Cordons[view.Key{Name: name}]; ok {
		cluster.Cordoned, cluster.Drained, cluster.Reason = true, cordon.Drain, cordon.Reason
	}
	return cluster
}

// Route returns an AllocationRoute.
func (s *Snapshot) Route(namespace, name string) (*policies.AllocationRoute, bool) {
	if applied, ok := s.Routes[view.Key{Namespace: namespace, Name: name}]; ok {
		return applied.Policy, true
	}
	return nil, false
}

// Standing returns a fleet's weight and tier in a cluster, if it was placed there.
func (s *Snapshot) Standing(namespace, fleet, cluster string) (Standing, bool) {
	key := view.Key{Namespace: namespace, Name: fleet}
	if placement := s.routedBy(key); placement != nil {
		if assignment, ok := placement.Clusters[cluster]; ok && assignment.Weight > 0 {
			return assignment.Standing, true
		}
	}
	return Standing{}, false
}

// routedBy returns the placement that a fleet's requests follow, or nil. One that
// is made afresh has no clusters for as long as it is diverged.
func (s *Snapshot) routedBy(key view.Key) *Placement {
	if placement := s.Placements[key]; placement != nil && len(placement.Clusters) > 0 {
		return placement
	}
	return s.lost[key]
}

// standings returns every placement that requests follow.
func (s *Snapshot) standings() Table[Placement] {
	all := s.lost.clone()
	for key := range s.Placements {
		all[key] = s.routedBy(key)
	}
	return all
}

func (s *Snapshot) stillLost() Table[Placement] {
	lost := maps.Clone(s.lost)
	maps.DeleteFunc(lost, func(key view.Key, placement *Placement) bool {
		fleet := s.Fleets[key]
		return placement == nil || s.routedBy(key) != placement || (fleet != nil && fleet.Deletion != "")
	})
	return lost
}

// Lost returns the GlobalFleets that went with etcd's data, as far as this replica knows, and are not placed again.
func (s *Snapshot) Lost() []view.Key { return s.lost.Keys() }

// Draft returns a copy whose tables may be changed, though not the records in them.
func (s *Snapshot) Draft() *Snapshot {
	return &Snapshot{
		Clusters: s.Clusters.clone(), Cordons: s.Cordons.clone(), Fleets: s.Fleets.clone(),
		Routes: s.Routes.clone(), Placements: s.Placements.clone(),
		Restoring: s.Restoring, Emptied: s.Emptied, lost: s.lost, origin: s.origin, revision: s.revision, version: s.version,
	}
}

// read takes in one key, which is "table/namespace/name" or the version's.
func (s *Snapshot) read(entry store.Entry) error {
	table, rest, _ := strings.Cut(entry.Key, "/")
	namespace, name, _ := strings.Cut(rest, "/")
	key := view.Key{Namespace: namespace, Name: name}
	switch table {
	case VersionKey:
		s.version = entry.Revision
		if entry.Deleted {
			s.version = 0
		}
	case RestoringKey:
		s.Restoring = !entry.Deleted
	case EmptiedKey:
		if s.Emptied = (time.Time{}); !entry.Deleted {
			return json.Unmarshal(entry.Value, &s.Emptied)
		}
	case "clusters":
		return s.Clusters.read(key, entry)
	case "cordons":
		return s.Cordons.read(key, entry)
	case "fleets":
		return s.Fleets.read(key, entry)
	case "routes":
		return s.Routes.read(key, entry)
	case "placements":
		if err := s.Placements.read(key, entry); err != nil || entry.Deleted {
			return err
		}
		s.Placements[key].shareRepeats()
	}
	return nil
}

// writesSince returns what turns before into s.
func (s *Snapshot) writesSince(before *Snapshot) []clientv3.Op {
	var ended []clientv3.Op
	if s.Emptied.IsZero() && !before.Emptied.IsZero() {
		ended = append(ended, clientv3.OpDelete(Prefix+EmptiedKey))
	}
	return slices.Concat(
		ended,
		s.Clusters.writesSince(before.Clusters, "clusters"),
		s.Cordons.writesSince(before.Cordons, "cordons"),
		s.Fleets.writesSince(before.Fleets, "fleets"),
		s.Routes.writesSince(before.Routes, "routes"),
	)
}

// Table holds the records of one kind.
type Table[T any] map[view.Key]*T

// Keys returns the keys in order.
func (t Table[T]) Keys() []view.Key { return slices.SortedFunc(maps.Keys(t), view.Key.Compare) }

func (t Table[T]) clone() Table[T] {
	if t == nil {
		return Table[T]{}
	}
	return maps.Clone(t)
}

func (t Table[T]) read(key view.Key, entry store.Entry) error {
	if entry.Deleted {
		delete(t, key)
		return nil
	}
	record := new(T)
	if err := json.Unmarshal(entry.Value, record); err != nil {
		return err
	}
	t[key] = record
	return nil
}

func (t Table[T]) writesSince(before Table[T], table string) (ops []clientv3.Op) {
	for key, record := range t {
		if before[key] != record {
			ops = append(ops, clientv3.OpPut(storedKey(table, key), store.Encode(record)))
		}
	}
	for key := range before {
		if t[key] == nil {
			ops = append(ops, clientv3.OpDelete(storedKey(table, key)))
		}
	}
	return ops
}

func storedKey(table string, key view.Key) string {
	return Prefix + table + "/" + key.Namespace + "/" + key.Name
}
