package history

import (
	"maps"
	"os"
	"strings"
	"testing"
)

// An excuse is tried with its cause, and then with a near miss of that, which must be a breach.
var excuses = map[string]struct {
	limit             Limit
	what, cause, miss func(*script)
}{
	"an id gets two servers across an outage of etcd, but not of another hub's": {
		limit: SpansOutage,
		what:  func(h *script) { h.serves(s, withID("a"), "x"); h.serves(5*s, withID("a"), "y") },
		cause: func(h *script) { h.suffers(2*s, 6*s, Kill, Etcd); h.suffers(4*s, 6*s, EtcdAway, "hub-1") },
		miss: func(h *script) {
			h.suffers(2*s, 10*s, Kill, Etcd)
			h.suffers(4*s, 6*s, EtcdAway, "hub-2")
			h.suffers(9*s, 10*s, EtcdAway, "hub-1")
		},
	},
	"a hub does without etcd when two members are lost together, but not one after the other": {
		limit: SpansOutage,
		what:  twoServersWhileEtcdIsSaidToBeAway,
		cause: func(h *script) { h.suffers(s, 3*s, Pause, "etcd-1"); h.suffers(2*s, 6*s, Kill, "etcd-2") },
		miss:  func(h *script) { h.suffers(s, 2*s, Pause, "etcd-1"); h.suffers(3*s, 6*s, Kill, "etcd-2") },
	},
	"a hub does without etcd when it is cut off, but not when one member is": {
		limit: SpansOutage,
		what:  twoServersWhileEtcdIsSaidToBeAway,
		cause: func(h *script) { h.suffers(2*s, 6*s, Cut, "hub-1") },
		miss:  func(h *script) { h.suffers(2*s, 6*s, Cut, "etcd-1"); h.suffers(2*s, 6*s, Cut, "hub-2") },
	},
	"an id is forgotten when two members are wiped, but not when one is": {
		limit: EtcdLostData,
		what: func(h *script) {
			h.serves(s, withID("a"), "x")
			h.serves(5*s, withID("a"), "y")
			h.suffers(2*s, 4*s, Wipe, "etcd-1")
		},
		cause: func(h *script) { h.suffers(3*s, 4*s, Wipe, "etcd-2") },
		miss:  func(h *script) { h.suffers(3*s, 4*s, Kill, "etcd-2") },
	},
	"a refused re-allocation stands after a broken link, but not after a fault of a node or of one member": {
		limit: JoinUndecided,
		what: func(h *script) {
			h.writes(2*s, h.serves(s, joiner("a"), "x"), "a", "b")
			h.calls(2*s, joiner("b"), Refused)
		},
		cause: func(h *script) { h.suffers(s, 3*s, Cut, "agent-eu-1") },
		miss:  func(h *script) { h.suffers(s, 3*s, Disrupt, "node-eu-1"); h.suffers(s, 3*s, Pause, "etcd-1") },
	},
	"an id is forgotten when etcd is wiped, but not when it is killed": {
		limit: EtcdLostData,
		what:  func(h *script) { h.serves(s, withID("a"), "x"); h.serves(5*s, withID("a"), "y") },
		cause: func(h *script) { h.suffers(2*s, 3*s, Wipe, "etcd") },
		miss:  func(h *script) { h.suffers(2*s, 3*s, Kill, "etcd") },
	},
	"a new leader forgets the id of a deleted server, but not of one that is there": {
		limit: AgentForgot,
		what: func(h *script) {
			h.gameEnds(2*s, h.serves(s, direct("a"), "x"), Shutdown)
			h.suffers(3*s, 4*s, Kill, "agent-eu-1")
			h.serves(5*s, direct("a"), "y")
		},
		cause: func(h *script) { h.stores(2*s, "x", Deleted) },
		miss:  func(*script) {},
	},
	"a lost reply strands a server, but not once a retry has been refused": {
		limit: ReplyLost,
		what:  func(h *script) { h.calls(s, withID("a"), Lost); h.allocates(s, "x", "a") },
		cause: func(h *script) { h.calls(2*s, withID("a"), Undecided) },
		miss:  func(h *script) { h.calls(2*s, withID("a"), Refused) },
	},
	"a hub's death loses the take-back of a request with no id, but not of one with": {
		limit: HubForgot,
		what:  func(h *script) { h.allocates(s, "x", "a"); h.suffers(2*s, 3*s, Kill, "hub-1") },
		cause: func(h *script) { h.calls(s, noID("a"), Undecided) },
		miss:  func(h *script) { h.calls(s, withID("a"), Undecided) },
	},
	"an agent's death loses a take-back of its own, but not one of the hub's": {
		limit: AgentLostProof,
		what:  func(h *script) { h.allocates(s, "x", "a"); h.suffers(2*s, 3*s, Kill, "agent-eu-1") },
		cause: func(h *script) { h.calls(s, direct("a"), Undecided) },
		miss:  func(h *script) { h.calls(s, withID("a"), Undecided) },
	},
	"a write starts late after a pause of the hub, but not of the agent": {
		limit: ReadLate,
		what:  func(h *script) { h.calls(s, noID("a"), Lost); h.takesBack(31*s, h.allocates(30*s, "x", "a")) },
		cause: func(h *script) { h.suffers(0, 30*s, Pause, "hub-1") },
		miss:  func(h *script) { h.suffers(0, 30*s, Pause, "agent-eu-1") },
	},
	"a re-allocation stands unannounced after an unknown outcome, but not after a prompt refusal": {
		limit: JoinUndecided,
		what:  func(h *script) { h.writes(2*s, h.serves(s, joiner("a"), "x"), "a", "b") },
		cause: func(h *script) { h.calls(2*s, joiner("b"), Undecided) },
		miss:  func(h *script) { h.calls(2*s, joiner("b"), Refused) },
	},
}

func twoServersWhileEtcdIsSaidToBeAway(h *script) {
	h.serves(s, withID("a"), "x")
	h.suffers(4*s, 6*s, EtcdAway, "hub-1")
	h.serves(5*s, withID("a"), "y")
}

func TestALimitExcusesOnlyWhatItNames(t *testing.T) {
	for name, tc := range excuses {
		t.Run(name, func(t *testing.T) {
			excused, missed := newScript(), newScript()
			tc.what(excused)
			tc.cause(excused)
			if r := excused.check(); len(r.Breaches) > 0 || !maps.Equal(r.Excused, map[Limit]int{tc.limit: 1}) {
				t.Errorf("with the cause, the verdicts are %q and the excuses %v", verdicts(r), r.Excused)
			}
			tc.what(missed)
			tc.miss(missed)
			if r := missed.check(); len(r.Breaches) != 1 || len(r.Excused) > 0 {
				t.Errorf("with a near miss, the verdicts are %q and the excuses %v", verdicts(r), r.Excused)
			}
		})
	}
}

func TestTheManualStatesEveryLimit(t *testing.T) {
	page, err := os.ReadFile("../../../docs/reference/guarantees.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, tc := range excuses {
		if !strings.Contains(string(page), string(tc.limit)) {
			t.Errorf("docs/reference/guarantees.md does not say %q", tc.limit)
		}
	}
}
