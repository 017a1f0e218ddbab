package hub_test

import (
	"os"
	"strings"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3client"
	"google.golang.org/grpc/codes"

	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
	uplinkv1 "github.com/regatta-dev/regatta/proto/regatta/uplink/v1"
)

func (h *testHub) status() *hubv1.HubStatus {
	return must(hubv1.NewStatusClient(h.admin).GetStatus(h.t.Context(), &hubv1.GetStatusRequest{}))
}

func (h *testHub) revoke(name string) {
	must(hubv1.NewTokensClient(h.admin).RevokeToken(h.t.Context(), &hubv1.RevokeTokenRequest{Name: name}))
}

func (e *testEtcd) wipe(t *testing.T) {
	e.stop()
	if err := os.RemoveAll(e.cfg.Dir); err != nil {
		t.Fatal(err)
	}
	e.start()
}

func (e *testEtcd) deleteAll(t *testing.T) {
	client := v3client.New(e.server.Server)
	defer client.Close()
	must(client.Delete(t.Context(), "/regatta/", clientv3.WithPrefix()))
}

func TestCallersAndRoutesOutliveEtcdsData(t *testing.T) {
	t.Parallel()
	for name, empty := range map[string]func(*testEtcd, *testing.T){"a new disk": (*testEtcd).wipe, "deleted keys": (*testEtcd).deleteAll} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			etcd := startEtcd(t)
			h := startHub(t, etcd.use)
			eu, us, gone := h.join("eu", fleets{"arena": 9}), h.join("us", fleets{"arena": 9}), h.join("gone", fleets{})
			h.applyRoute("fleets: [{name: arena}]", "eu", "us")
			matchmaker, leaked, later := h.newToken("matchmaker", "allocate", namespace), h.newToken("leaked", "view", "*"), h.newToken("later", "view", "*")
			h.control(hubv1.ControlClustersRequest_ACTION_CORDON, "us")
			older := h.backup()
			h.control(hubv1.ControlClustersRequest_ACTION_UNCORDON, "us")
			h.revoke("leaked")
			h.control(hubv1.ControlClustersRequest_ACTION_CORDON, "eu")
			h.control(hubv1.ControlClustersRequest_ACTION_REMOVE, "gone")

			empty(etcd, t)
			since := h.newToken("since", "view", "*")
			h.revoke("later")
			asBefore := func() {
				t.Helper()
				server, err := hubv1.NewAllocatorClient(h.dial(matchmaker)).Allocate(t.Context(), nearEU())
				if server.GetCluster() != "us" || h.eu().GetLabels()["region"] != "eu" {
					t.Errorf("the route gave %v, %v, and eu is %v; want us, and eu cordoned and labelled", server, err, h.eu())
				}
				if h.knows(leaked) || h.knows(later) || !h.knows(since) {
					t.Errorf("the revoked tokens work: %t, %t; the new one works: %t", h.knows(leaked), h.knows(later), h.knows(since))
				}
				wantCode(t, h.speak(gone.cert, &uplinkv1.AgentMessage{Sequence: 1}), codes.Unauthenticated)
			}
			h.awaitMetric("regatta_etcd_emptied 1")
			asBefore()
			_, err := must(hubv1.NewBackupsClient(h.admin).Backup(t.Context(), &hubv1.BackupRequest{})).Recv()
			wantCode(t, err, codes.FailedPrecondition)

			h = h.restart()
			eu.connect(h)
			us.connect(h)
			asBefore()
			if status := h.status(); status.GetEtcdEmptied() == nil || len(status.GetProblems()) != 1 {
				t.Errorf("the status is %v, want it to say that etcd came back empty", status)
			}

			must(h.restore(older, false))
			asBefore()
			if status := h.status(); status.GetEtcdEmptied() != nil || len(status.GetProblems()) > 0 {
				t.Errorf("after a restore the status is %v", status)
			}
		})
	}
}

func TestGlobalFleetsWaitForAnApplyAfterEtcdLostItsData(t *testing.T) {
	t.Parallel()
	etcd := startEtcd(t)
	h := startHub(t, etcd.use)
	h.joinSwarm(1)
	reads := func(state string) func() bool {
		return func() bool {
			all := must(hubv1.NewPolicyServiceClient(h.admin).ListGlobalFleets(t.Context(), &hubv1.ListGlobalFleetsRequest{})).GetGlobalFleets()
			return len(all) == 1 && all[0].GetState() == state
		}
	}
	h.apply(arenaPolicy)
	eventually(t, "the fleet to be placed", reads("Ready"))

	etcd.wipe(t)
	eventually(t, "the fleet to wait", reads("Diverged"))
	h.awaitMetric("regatta_etcd_emptied 1")
	h.mustAllocate(arena())

	team := hubv1.NewPolicyServiceClient(h.dial(h.newToken("team", "apply", namespace)))
	apply := func(policy string) {
		must(team.Apply(t.Context(), &hubv1.ApplyRequest{Files: []*hubv1.PolicyFile{{Name: "test.yaml", Text: policy}}}))
	}
	if apply(routePolicy("ranked", "arena")); h.status().GetEtcdEmptied() == nil {
		t.Error("a team's route ended the report, though a GlobalFleet is still missing")
	}
	apply(arenaPolicy)
	eventually(t, "the fleet to be placed again", reads("Ready"))
	h.awaitMetric("regatta_etcd_emptied 0")
}

func TestAReplicaThatStartsOnTheEmptyEtcdFirstHidesNothing(t *testing.T) {
	t.Parallel()
	etcd := startEtcd(t)
	member := &testMember{testEtcd: etcd}
	running := startHub(t, eachEndpoint(t, []*testMember{member}))
	kept := running.newToken("kept", "view", "*")
	running.apply(routePolicy("ranked", "arena"))

	member.valve.Lock()
	etcd.wipe(t)
	cfg := running.cfg
	etcd.use(&cfg)
	fresh := runHub(t, cfg)
	since := fresh.newToken("since", "view", "*")
	member.valve.Unlock()

	eventually(t, "each replica to know both tokens", func() bool {
		if !running.knows(kept) {
			t.Fatal("the running replica has lost a token")
		}
		return running.knows(since) && fresh.knows(kept)
	})
	fresh.awaitMetric("regatta_etcd_emptied 1")
	if stored := etcd.dump(t, "policies/routes/"); !strings.Contains(stored, "ranked") {
		t.Errorf("the stored routes are %q", stored)
	}
}

// No watch of tokens sees a delete here, since there were none.
func TestTheFirstTokenCanBeMadeRightAfterEtcdsKeysWereDeleted(t *testing.T) {
	t.Parallel()
	etcd := startEtcd(t)
	h := startHub(t, etcd.use)
	h.apply(routePolicy("ranked", "arena"))
	etcd.deleteAll(t)
	if !h.knows(h.newToken("first", "view", "*")) {
		t.Error("the token does not work")
	}
	if h.apply(routePolicy("ranked", "arena")); h.status().GetEtcdEmptied() != nil {
		t.Error("an admin's apply did not end the report")
	}
}

func TestAReplicaThatNoticesLateAddsOnlyItsCredentials(t *testing.T) {
	t.Parallel()
	etcd := startEtcd(t)
	member := &testMember{testEtcd: etcd}
	late := startHub(t, eachEndpoint(t, []*testMember{member}))
	kept := late.newToken("kept", "view", "*")
	late.apply(routePolicy("stale", "arena"))

	member.valve.Lock()
	etcd.wipe(t)
	cfg := late.cfg
	etcd.use(&cfg)
	fresh := runHub(t, cfg)
	fresh.apply(arenaPolicy)
	member.valve.Unlock()

	late.newToken("since", "view", "*") // which waits for its refill
	eventually(t, "its token", func() bool { return fresh.knows(kept) })
	if stored := etcd.dump(t, "policies/routes/") + etcd.dump(t, "policies/emptied"); stored != "" {
		t.Errorf("it wrote this over a hub that had been set up again:\n%s", stored)
	}
}
