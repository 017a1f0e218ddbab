package backup

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/regatta-dev/regatta/hub/internal/auth"
	"github.com/regatta-dev/regatta/hub/internal/placement"
	"github.com/regatta-dev/regatta/hub/internal/policies"
	"github.com/regatta-dev/regatta/hub/internal/policystore"
	"github.com/regatta-dev/regatta/hub/internal/registry"
)

// What a backup holds. Request ids and attempts are left out on purpose: an
// attempt that was open then may have been answered since, and a hub that
// found it again would take back a server that has players on it.
const (
	tokens      = auth.TokenPrefix
	revocations = auth.RevokedPrefix
	memberships = registry.Prefix
	clusters    = policystore.Prefix + "clusters/"
	cordons     = policystore.Prefix + "cordons/"
	fleets      = policystore.Prefix + "fleets/"
	routes      = policystore.Prefix + "routes/"
	placements  = policystore.Prefix + "placements/"
)

// maxRecordBytes leaves room in one request to etcd for what goes with a record.
const maxRecordBytes = 1500 << 10

func prefixes() []string {
	return []string{tokens, revocations, memberships, clusters, cordons, fleets, routes, placements}
}

// check refuses a record that the hub could not use.
func check(key string, value json.RawMessage) error {
	if len(key)+len(value) > maxRecordBytes {
		return fmt.Errorf("it is over the limit of %d KiB", maxRecordBytes>>10)
	}
	switch under := func(prefix string) bool { return strings.HasPrefix(key, prefix) && key != prefix }; {
	case under(tokens):
		return readable(value, func(t auth.Token) bool { return t.Hash != "" })
	case under(revocations):
		return readable(value, func(r auth.Revocation) bool { return r.Name != "" })
	case under(memberships):
		return readable(value, func(r registry.Record) bool { return !r.Since.IsZero() })
	case under(clusters):
		return readable(value, func(a placement.Applied[policies.Cluster]) bool { return a.Policy != nil })
	case under(cordons):
		return readable(value, func(c *placement.Cordon) bool { return c != nil })
	case under(fleets):
		return readable(value, func(f placement.Fleet) bool { return f.Policy != nil })
	case under(routes):
		return readable(value, func(a placement.Applied[policies.AllocationRoute]) bool { return a.Policy != nil })
	case under(placements):
		return readable(value, func(p placement.Placement) bool {
			return p.PolicyUID != "" && !slices.Contains(slices.Collect(maps.Values(p.Clusters)), nil)
		})
	}
	return errors.New("this hub restores no such key")
}

func readable[T any](value json.RawMessage, whole func(T) bool) error {
	var record T
	if err := json.Unmarshal(value, &record); err != nil {
		return err
	}
	if !whole(record) {
		return errors.New("its value is incomplete")
	}
	return nil
}

// decoded returns what can be read of a value: all of one that has been checked.
func decoded[T any](value []byte) (record T) {
	_ = json.Unmarshal(value, &record)
	return record
}
