package alloc_test

import (
	"testing"
	"time"

	"github.com/regatta-dev/regatta/internal/alloc"
)

// The hashes in this file are stored, and compared by other releases: never change an expected value.

// everyField is a spec that leaves no field out.
const everyField = `
multiClusterSetting: {enabled: true, policySelector: {matchLabels: {region: eu}}}
selectors:
- matchLabels: {game: arena, agones.dev/fleet: arena}
  matchExpressions: [{key: tier, operator: NotIn, values: [test, canary]}]
  gameServerState: Allocated
  counters: {rooms: {minCount: 1, maxCount: 2, minAvailable: 3, maxAvailable: 4}}
  lists: {players: {containsValue: c, minAvailable: 5, maxAvailable: 6}}
- {}
preferred: [{matchLabels: {a: b}}]
required: {matchLabels: {c: d}}
scheduling: Distributed
priorities: [{type: List, key: players, order: Descending}, {type: Counter, key: rooms}]
metadata: {labels: {mode: duel}, annotations: {map: "<docks & é>"}}
counters: {rooms: {action: Increment, amount: 1, capacity: 0}}
lists: {players: {addValues: [a], deleteValues: [b], capacity: 8}}
`

// olderFields is a spec whose selectors come from preferred and required.
const olderFields = `{preferred: [{matchLabels: {a: b}}], required: {matchLabels: {c: d}}}`

func TestTheHubsDigestIsStable(t *testing.T) {
	players := []alloc.Player{{ID: "bo", Latencies: map[string]time.Duration{"eu": time.Millisecond}}, {ID: "ada"}}
	for name, tc := range map[string]struct {
		request    alloc.Request
		spec, want string
	}{
		"all defaults": {alloc.Request{}, `{}`, "aa19acba5abfeb5499c1f2bd1869c4bb"},
		"what a retry may change": {
			alloc.Request{Caller: "c", ID: "i", Wait: time.Second, Waited: time.Minute}, `{}`, "aa19acba5abfeb5499c1f2bd1869c4bb",
		},
		"the older fields": {alloc.Request{}, olderFields, "9dcc79a75be00b050cc1db4700ba66a9"},
		"a route": {
			alloc.Request{Route: "ranked", Players: players, ConfirmWithin: time.Second}, everyField, "b293961b830140d4754a0ff23b5756c5",
		},
		"a fleet": {alloc.Request{Fleet: "arena", ClaimDeadline: time.Minute}, everyField, "ae047b04462b5f303067d86df1d43b9c"},
	} {
		r := tc.request
		r.Namespace, r.Spec = "games", spec(t, tc.spec)
		if err := r.PrepareForHub(); err != nil || r.HubDigest() != tc.want {
			t.Errorf("%s: got %q, %v; want %q", name, r.HubDigest(), err, tc.want)
		}
	}
}

func TestTheAgentsDigestIsStable(t *testing.T) {
	for text, want := range map[string]string{`{}`: "ubc7DUik", olderFields: "MO3Y5mH9", everyField: "v1x6LRD_"} {
		r := alloc.Request{Namespace: "games", Spec: spec(t, text), ID: "i", Attempt: "a", Wait: 1, ConfirmWithin: 1}
		if err := r.PrepareForAgent(); err != nil || r.AgentDigest() != want {
			t.Errorf("%s: got %q, %v; want %q", text, r.AgentDigest(), err, want)
		}
	}
}

func TestTheHashOfAKeyIsStable(t *testing.T) {
	for key, want := range map[alloc.Key]string{
		{Namespace: "games", ID: "match"}:                     "hre4MH8BbM6sGujX",
		{Namespace: "games", Attempt: "match"}:                "FlGp1fcPltDLubdP",
		{Namespace: "games", ID: "\"é\x00\xff", Attempt: "a"}: "_kVLoGhI3EgE2gyd",
	} {
		if got := key.Hash(); got != want {
			t.Errorf("%q: got %q, want %q", key, got, want)
		}
	}
}
