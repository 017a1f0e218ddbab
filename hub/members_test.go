package hub_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/regatta-dev/regatta/hub"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

func defaultEtcdTimeout(cfg *hub.Config) { cfg.EtcdTimeout = hub.DefaultConfig().EtcdTimeout }

// insist repeats a request for as long as the hub says to, and returns its server.
func (h *testHub) insist(id string) (server string) {
	h.t.Helper()
	eventually(h.t, "an answer to "+id, func() bool {
		reply, err := h.allocate(h.t.Context(), withID(arena(), id))
		if err != nil && hubv1.ReasonOf(err) != hubv1.Reason_OUTCOME_UNKNOWN {
			h.t.Fatalf("%s: %v", id, err)
		}
		server = reply.GetGameServerName()
		return err == nil
	})
	return server
}

// The member that is lost is the one that the hub talks to, unless the case says otherwise.
func TestTheLossOfOneEtcdMemberGivesNoIDASecondServer(t *testing.T) {
	t.Parallel()
	const leader, follower = 0, 1
	for name, tc := range map[string]struct {
		inUse, lost int
		fault       func(*testMember, *testing.T)
		reach       func(*testing.T, []*testMember) func(*hub.Config)
	}{
		"a frozen follower":                      {follower, follower, (*testMember).freeze, eachEndpoint},
		"a partitioned follower":                 {follower, follower, (*testMember).partition, eachEndpoint},
		"a dead leader":                          {leader, leader, (*testMember).kill, eachEndpoint},
		"a frozen leader that was not in use":    {follower, leader, (*testMember).freeze, eachEndpoint},
		"a frozen leader behind a balancer":      {leader, leader, (*testMember).freeze, oneEndpoint},
		"a partitioned leader behind a balancer": {leader, leader, (*testMember).partition, oneEndpoint},
	} {
		t.Run(name, func(t *testing.T) {
			members := startMembers(t)
			h := startHub(t, tc.reach(t, slices.Concat(members[tc.inUse:], members[:tc.inUse])), defaultEtcdTimeout)
			eu := h.join("eu", fleets{"arena": 20})
			var answers []string
			for i := range 3 {
				answers = append(answers, h.insist(fmt.Sprint("match-", i)))
			}

			tc.fault(members[tc.lost], t)
			for i, first := range answers {
				if again := h.insist(fmt.Sprint("match-", i)); again != first {
					t.Errorf("match-%d got %s, and then %s", i, first, again)
				}
			}
			during := h.insist("during")
			// These need a write, a watch and the placer's lease.
			if !h.knows(h.newToken("since", "view", "*")) {
				t.Error("a new token does not work")
			}
			h.apply(arenaPolicy)
			eventually(t, "a placement", func() bool { return members[2].dump(t, "policies/placements/") != "" })

			h = h.restart()
			eu.connect(h)
			if again := h.insist("during"); again != during {
				t.Errorf("an id got %s during the fault, and %s from a hub that started during it", during, again)
			}
		})
	}
}

func TestIDsAreRefusedUntilEtcdIsKnownToHaveNoQuorum(t *testing.T) {
	t.Parallel()
	members := startMembers(t)
	h := startHub(t, eachEndpoint(t, members), func(cfg *hub.Config) { cfg.EtcdTimeout = 100 * time.Millisecond })
	eu := h.join("eu", fleets{"arena": 5})

	members[1].stop()
	members[2].stop()
	h.mustFail(withID(arena(), "match"), hubv1.Reason_OUTCOME_UNKNOWN)
	h.mustAllocate(arena())
	h.insist("match")
	if live := eu.live(); len(live) != 2 || !strings.Contains(h.metrics(), "\nregatta_request_ids_durable 0\n") || h.status().GetEtcd() != "Away" {
		t.Errorf("eu holds %v, and the status is %v; want two servers, and etcd away", live, h.status())
	}
}
