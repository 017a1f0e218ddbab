package backup

import (
	"bytes"
	"maps"
	"slices"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/regatta-dev/regatta/hub/internal/auth"
	"github.com/regatta-dev/regatta/hub/internal/placement"
	"github.com/regatta-dev/regatta/hub/internal/policies"
	"github.com/regatta-dev/regatta/hub/internal/registry"
	"github.com/regatta-dev/regatta/hub/internal/store"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

// The results of a restore.
const (
	restored  = "restored"
	unchanged = "unchanged"
	kept      = "kept"
	held      = "held"
	revoked   = "revoked"
)

// Plan is what a restore would do to the state that it was made from.
type Plan struct {
	file *File
	live state
	// steps are in an order in which a repeat of an interrupted restore plans the rest.
	steps []step
}

// step is what must be written together. One with no ops is only reported.
type step struct {
	change     *hubv1.PolicyChange // nil if it is not reported
	conditions []clientv3.Cmp
	ops        []clientv3.Op
}

// newPlan lays a backup over the hub's state. It deletes no policy, and never
// lets an older credential replace a newer one.
func newPlan(file *File, live state) *Plan {
	p := &Plan{file: file, live: live}
	surroundings := p.overlay(clusters, policies.KindCluster)
	// An etcd that has never lost its data, or was refilled, knows better which cordons have been lifted.
	if file.Origin != live.origin && !live.has(refilledPrefix+file.Origin) {
		surroundings = append(surroundings, p.fillIn(cordons, "Cordon")...)
	}
	moved := slices.ContainsFunc(surroundings, func(s step) bool { return len(s.ops) > 0 })
	p.steps = slices.Concat(p.tokens(), p.revocations(), p.memberships(), p.fleets(moved),
		surroundings, p.overlay(routes, policies.KindAllocationRoute))
	return p
}

// Changes reports on each policy and credential of the backup, and on what else the restore touches.
func (p *Plan) Changes() (changes []*hubv1.PolicyChange) {
	for _, s := range p.steps {
		if s.change != nil {
			changes = append(changes, s.change)
		}
	}
	return changes
}

func (p *Plan) overlay(prefix, kind string) (steps []step) {
	for _, key := range keysUnder(p.file.Records, prefix) {
		if p.same(key) {
			steps = append(steps, step{change: change(kind, prefix, key, unchanged)})
		} else {
			steps = append(steps, p.put(key, change(kind, prefix, key, restored)))
		}
	}
	return steps
}

func (p *Plan) fillIn(prefix, kind string) (steps []step) {
	for _, key := range keysUnder(p.file.Records, prefix) {
		steps = append(steps, p.putIfAbsent(kind, prefix, key))
	}
	return steps
}

func (p *Plan) tokens() (steps []step) {
	for _, key := range keysUnder(p.file.Records, tokens) {
		revocation := revocations + decoded[auth.Token](p.file.Records[key]).Hash
		if p.live.has(revocation) {
			steps = append(steps, step{change: change("Token", tokens, key, revoked)})
			continue
		}
		s := p.putIfAbsent("Token", tokens, key)
		s.conditions = append(s.conditions, store.Absent(revocation))
		if subject := decoded[auth.Token](p.file.Records[key]).Subject; len(s.ops) > 0 && p.isBound(subject) {
			s = step{change: change("Token", tokens, key, kept)}
		}
		steps = append(steps, s)
	}
	return steps
}

func (p *Plan) isBound(subject string) bool {
	return subject != "" && slices.ContainsFunc(keysUnder(p.live.entries, tokens), func(key string) bool {
		return decoded[auth.Token](p.live.entries[key].Value).Subject == subject
	})
}

// revocations also ends the tokens that an older backup has brought back.
func (p *Plan) revocations() (steps []step) {
	for _, key := range keysUnder(p.file.Records, revocations) {
		if p.live.has(key) {
			continue
		}
		s, token := p.put(key, nil), tokens+decoded[auth.Revocation](p.file.Records[key]).Name
		if revocations+decoded[auth.Token](p.live.entries[token].Value).Hash == key {
			s.change = change("Token", tokens, token, revoked)
			s.conditions, s.ops = append(s.conditions, p.live.unchanged(token)), append(s.ops, clientv3.OpDelete(token))
		}
		steps = append(steps, s)
	}
	return steps
}

// memberships goes by the later enrolment or removal. So a removed cluster that
// has registered itself with an empty hub is removed again.
func (p *Plan) memberships() (steps []step) {
	for _, key := range keysUnder(p.file.Records, memberships) {
		theirs, ours := decoded[registry.Record](p.file.Records[key]), decoded[registry.Record](p.live.entries[key].Value)
		s := p.put(key, change("Membership", memberships, key, restored))
		s.conditions = append(s.conditions, p.live.unchanged(key))
		switch known := p.live.has(key); {
		case known && theirs.Key == ours.Key:
			s = step{change: change("Membership", memberships, key, unchanged)}
		case known && !theirs.Since.After(ours.Since):
			s = step{change: change("Membership", memberships, key, kept)}
		case theirs.Key == "":
			s.change.Result = revoked
		}
		steps = append(steps, s)
	}
	return steps
}

// fleets sees to it that no placement is acted on under labels or cordons other
// than those that it was decided under, which is what moved would mean.
func (p *Plan) fleets(moved bool) (steps []step) {
	for _, key := range keysUnder(p.file.Records, fleets) {
		switch {
		case p.appliedAgain(key) && moved && p.live.has(placementOf(key)):
			steps = append(steps, hold(key))
		case p.appliedAgain(key):
			steps = append(steps, step{change: change(policies.KindGlobalFleet, fleets, key, kept)})
		case p.same(key) && !moved:
			steps = append(steps, step{change: change(policies.KindGlobalFleet, fleets, key, unchanged)})
		default:
			steps = append(steps, p.restoreFleet(key))
		}
	}
	for _, key := range keysUnder(p.live.entries, fleets) {
		if p.file.Records[key] == nil && moved && p.live.has(placementOf(key)) {
			steps = append(steps, hold(key))
		}
	}
	return steps
}

// appliedAgain reports whether the hub runs a GlobalFleet that the backup has as deleted.
func (p *Plan) appliedAgain(key string) bool {
	return p.live.has(key) && decoded[placement.Fleet](p.file.Records[key]).Deletion != "" &&
		decoded[placement.Fleet](p.live.entries[key].Value).Deletion == ""
}

// hold drops a GlobalFleet's placement. What the clusters run is then foreign to the hub.
func hold(key string) step {
	return step{change: change(policies.KindGlobalFleet, fleets, key, held), ops: []clientv3.Op{clientv3.OpDelete(placementOf(key))}}
}

func (p *Plan) restoreFleet(key string) step {
	fleet := decoded[placement.Fleet](p.file.Records[key])
	fleet.Reclaimed = nil // a user's leave to overrule a cluster does not come back with a backup
	placementOp := clientv3.OpDelete(placementOf(key))
	if stored, ok := p.file.Records[placementOf(key)]; ok {
		placed := decoded[placement.Placement](stored)
		placed.MarkRestored()
		placementOp = clientv3.OpPut(placementOf(key), store.Encode(placed))
	}
	ops := []clientv3.Op{clientv3.OpPut(key, store.Encode(fleet)), placementOp}
	return step{change: change(policies.KindGlobalFleet, fleets, key, restored), ops: ops}
}

func (p *Plan) putIfAbsent(kind, prefix, key string) step {
	switch {
	case p.same(key):
		return step{change: change(kind, prefix, key, unchanged)}
	case p.live.has(key):
		return step{change: change(kind, prefix, key, kept)}
	}
	s := p.put(key, change(kind, prefix, key, restored))
	s.conditions = append(s.conditions, store.Absent(key))
	return s
}

func (p *Plan) put(key string, c *hubv1.PolicyChange) step {
	return step{change: c, ops: []clientv3.Op{clientv3.OpPut(key, string(p.file.Records[key]))}}
}

func (p *Plan) same(key string) bool {
	return bytes.Equal(p.file.Records[key], p.live.entries[key].Value)
}

func placementOf(fleetKey string) string { return placements + strings.TrimPrefix(fleetKey, fleets) }

// change names what is under prefix, as NAME or NAMESPACE/NAME.
func change(kind, prefix, key, result string) *hubv1.PolicyChange {
	c := &hubv1.PolicyChange{Kind: kind, Name: strings.TrimPrefix(key, prefix), Result: result}
	if namespace, name, ok := strings.Cut(c.GetName(), "/"); ok {
		c.Namespace, c.Name = namespace, name
	}
	return c
}

func keysUnder[V any](all map[string]V, prefix string) []string {
	keys := slices.DeleteFunc(slices.Collect(maps.Keys(all)), func(key string) bool { return !strings.HasPrefix(key, prefix) })
	slices.Sort(keys)
	return keys
}
