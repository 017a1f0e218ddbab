package hub_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3client"

	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
	uplinkv1 "github.com/regatta-dev/regatta/proto/regatta/uplink/v1"
)

// testdata/format1 is what a hub of the first format stored, and its backup.
// Every later release must pass these tests on those files, so never edit or
// remake them. These are two secrets whose hashes they hold, and a revoked hash.
const (
	format1Token     = "regatta.matchmaker.UUATC34BM3VFEWUNWNYFF4OTQY"
	format1Revoked   = "b1263fc2be4fbf122722a9e8a438575e3d6512b700a32e1a544ae522387de6d3"
	format1JoinToken = "regatta-join.us.a5e4ae5dc1c0a26507729e19e455f0135a409f19b8be634b059b76b936016415.GZBM24SM4FBED3MVB6SSE3SLHH"
)

func format1(name string) []byte {
	return must(os.ReadFile(filepath.Join("testdata", "format1", name)))
}

func TestEtcdDataOfFormat1StillOpens(t *testing.T) {
	t.Parallel()
	etcd := startEtcd(t)
	client := v3client.New(etcd.server.Server)
	defer client.Close()
	lease := must(client.Grant(t.Context(), 3600)).ID
	for line := range strings.Lines(string(format1("etcd.txt"))) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		var options []clientv3.OpOption
		if strings.Contains(key, "/election/") || strings.Contains(key, "/authorities/") {
			options = append(options, clientv3.WithLease(lease))
		}
		must(client.Put(t.Context(), key, value, options...))
	}
	h := startHub(t, etcd.use)
	if eu := h.eu(); eu.GetCounts().GetReady() != 6 {
		t.Errorf("eu is %v, want its stored 6 Ready", eu)
	}
	if report := h.rotation().String(); !strings.Contains(report, `"hub-1"`) {
		t.Errorf("the replica that wrote the data is not in %s", report)
	}
	must(client.Revoke(t.Context(), lease))
	must(h.enrol(format1JoinToken, newKey()))
	eu := h.holdsFormat1(etcd)

	eu.do(func() { eu.attempts["SKNDVSY5M3YVCB5AYGF7L27UQL"] = &testServer{name: "first-answer", fleet: "lobby"} })
	if server := h.mustAllocate(&hubv1.AllocateRequest{Namespace: namespace, Route: "ranked", RequestId: "answered"}); server.GetGameServerName() != "first-answer" {
		t.Errorf("a stored request id got %s", server.GetGameServerName())
	}
	eventually(t, "the open attempt to be settled", func() bool { return etcd.dump(t, "attempts/") == "" })
}

func TestABackupOfFormat1StillRestores(t *testing.T) {
	t.Parallel()
	etcd := startEtcd(t)
	h := startHub(t, etcd.use)
	must(h.restore(format1("hub.backup"), false))
	h.holdsFormat1(etcd)
}

// holdsFormat1 checks what the data and its backup have in common, and returns eu's agent.
func (h *testHub) holdsFormat1(etcd *testEtcd) *testAgent {
	t := h.t
	listed := must(hubv1.NewViewsClient(h.admin).ListClusters(t.Context(), &hubv1.ListClustersRequest{})).String()
	if eu := h.eu(); !eu.GetCordoned() || eu.GetLabels()["region"] != "eu" || !strings.Contains(listed, "sim-1") || strings.Contains(listed, "gone") {
		t.Errorf("the clusters are %s", listed)
	}
	tokens := must(hubv1.NewTokensClient(h.admin).ListTokens(t.Context(), &hubv1.ListTokensRequest{})).GetTokens()
	if len(tokens) != 2 || tokens[0].GetSubject() != "spiffe://example.com/lobby" || tokens[0].GetExpires().AsTime().Year() != 2173 {
		t.Errorf("the tokens are %v", tokens)
	}
	revived := resealed(format1("hub.backup"), `"tokens/lobby","value":{"hash":"`, `"tokens/leaked","value":{"hash":"`+format1Revoked+`","was":"`)
	if leaked := must(h.restore(revived, true)).GetChanges()[0]; leaked.GetName() != "leaked" || leaked.GetResult() != "revoked" {
		t.Errorf("restoring the revoked token would give %v", leaked)
	}

	eu := h.join("eu", fleets{"lobby": 2})
	h.control(hubv1.ControlClustersRequest_ACTION_UNCORDON, "eu")
	must(hubv1.NewAllocatorClient(h.dial(format1Token)).Allocate(t.Context(), &hubv1.AllocateRequest{Namespace: namespace, Route: "ranked"}))

	// Clusters that run what that hub placed must not be given anything else.
	for cluster, revision := range map[string]string{"sim-0": "QCIQ4HSTM4TOMX4BUNPD76X3X2", "sim-1": "3AZLSSDB6ATA5JG33JUNEPBQBG"} {
		h.holding(cluster, &uplinkv1.PlacementStatus{Namespace: namespace, Name: "arena", Revision: revision, Replicas: 1, Ready: 1, Updated: 1})
	}
	h.apply(strings.Replace(arenaPolicy, "name: arena", "name: later", 1))
	eventually(t, "a round of the placer", func() bool { return etcd.dump(t, "policies/placements/games/later") != "" })
	fleet := must(hubv1.NewPolicyServiceClient(h.admin).ListGlobalFleets(t.Context(), &hubv1.ListGlobalFleetsRequest{Name: "arena"})).GetGlobalFleets()[0]
	if fleet.GetState() != "Ready" {
		t.Errorf("the GlobalFleet is %v, want Ready", fleet)
	}
	return eu
}

// holding connects a cluster that reports one placement, and nothing but heartbeats after.
func (h *testHub) holding(cluster string, placement *uplinkv1.PlacementStatus) {
	stream := must(uplinkv1.NewUplinkClient(h.dial("", must(h.enrol(h.joinToken(cluster), newKey())))).Connect(h.t.Context()))
	go func() {
		message := &uplinkv1.AgentMessage{Sequence: 1, Placements: []*uplinkv1.PlacementStatus{placement}}
		for ; stream.Send(message) == nil; time.Sleep(time.Second) {
			message = &uplinkv1.AgentMessage{Sequence: message.GetSequence() + 1}
		}
	}()
	must(stream.Recv())
}
