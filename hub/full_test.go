package hub_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3client"

	"github.com/regatta-dev/regatta/hub"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

func smallQuota(cfg *embed.Config) { cfg.QuotaBackendBytes = 2 << 20 }

func (e *testEtcd) fill(t *testing.T) {
	client := v3client.New(e.server.Server)
	defer client.Close()
	eventually(t, "etcd to fill up", func() bool {
		_, err := client.Put(t.Context(), "another's", strings.Repeat("x", 200<<10))
		return errors.Is(err, rpctypes.ErrNoSpace)
	})
}

func TestAServerWhoseAnswerAFullEtcdRefusesIsTakenBack(t *testing.T) {
	t.Parallel()
	etcd := startEtcd(t, smallQuota)
	h := startHub(t, etcd.use)
	eu := h.join("eu", fleets{"arena": 5})
	eu.do(func() { eu.stall = true })
	done := h.begin(t.Context(), withID(arena(), "match"))
	eventually(t, "the attempt", func() bool { return len(eu.live()) == 1 })

	etcd.fill(t)
	eu.do(func() { eu.stall = false })
	got := <-done
	eventually(t, "only the answered server to remain", func() bool { return slices.Equal(eu.live(), []string{got.server.GetGameServerName()}) })
}

func TestDataThatAFullEtcdLeftUnnamedIsRefilledToo(t *testing.T) {
	t.Parallel()
	etcd := startEtcd(t, smallQuota)
	h := startHub(t, etcd.use)
	token := h.newToken("matchmaker", "view", "*")
	h.stop()
	client := v3client.New(etcd.server.Server)
	must(client.Delete(t.Context(), "/regatta/origin")) // as a release before origins left it
	_ = client.Close()
	etcd.fill(t)
	h = h.restart()

	etcd.wipe(t)
	if h.awaitMetric("regatta_etcd_emptied 1"); !h.knows(token) {
		t.Error("the token was lost")
	}
}

func TestAHubStartsOnAFullEtcdAndKeepsItsAnswers(t *testing.T) {
	t.Parallel()
	etcd := startEtcd(t, smallQuota)
	h := startHub(t, etcd.use)
	eu := h.join("eu", fleets{"arena": 5})
	before := h.insist("before")

	etcd.fill(t)
	h.awaitMetric("regatta_etcd_full 1")

	h = h.restart()
	eu.connect(h)
	h.awaitMetric("regatta_request_ids_durable 0")
	if status := h.status(); status.GetEtcd() != "Full" || status.GetEtcdQuotaBytes() != 2<<20 || len(status.GetProblems()) != 1 {
		t.Errorf("the status is %v", status)
	}
	during := h.insist("during")
	if h.insist("before") != before || h.insist("during") != during || len(eu.live()) != 2 {
		t.Errorf("repeats got other servers than %s and %s: eu holds %v", before, during, eu.live())
	}
	if _, err := hubv1.NewTokensClient(h.admin).CreateJoinToken(t.Context(), &hubv1.CreateJoinTokenRequest{Cluster: "us"}); !strings.Contains(fmt.Sprint(err), "etcd is full") {
		t.Errorf("a change got %v", err)
	}
	h.backup()

	client := v3client.New(etcd.server.Server)
	defer client.Close()
	must(client.Compact(t.Context(), must(client.Delete(t.Context(), "another's")).Header.Revision, clientv3.WithCompactPhysical()))
	if err := etcd.server.Server.Defragment(); err != nil {
		t.Fatal(err)
	}
	must(client.AlarmDisarm(t.Context(), &clientv3.AlarmMember{}))
	h.awaitMetric("regatta_etcd_full 0")
	h.insist("after")
	if stored := etcd.dump(t, "requests/"); strings.Count(stored, "\n") != 2 {
		t.Errorf("etcd holds these ids, want those from before and after:\n%s", stored)
	}
}

func TestTheHubCompactsAnExternalEtcd(t *testing.T) {
	t.Parallel()
	etcd := startEtcd(t)
	h := startHub(t, etcd.use, func(cfg *hub.Config) { cfg.EtcdHistory = time.Second })
	client := v3client.New(etcd.server.Server)
	defer client.Close()
	old := must(client.Put(t.Context(), "another's", "")).Header.Revision
	h.newToken("later", "view", "*")
	eventually(t, "the old revision to go", func() bool {
		_, err := client.Get(t.Context(), "another's", clientv3.WithRev(old))
		return errors.Is(err, rpctypes.ErrCompacted)
	})
}
