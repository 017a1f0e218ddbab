package hub_test

import (
	"net/http"
	"sync"
	"testing"

	"github.com/regatta-dev/regatta/hub"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

func (h *testHub) awaitEtcd(state string, ready int) {
	h.t.Helper()
	eventually(h.t, "etcd to be "+state, func() bool { return h.status().GetEtcd() == state })
	request := must(http.NewRequestWithContext(h.t.Context(), http.MethodGet, "http://"+h.httpAddress+"/ready", nil))
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		h.t.Fatal(err)
	}
	defer response.Body.Close()
	if response.StatusCode != ready {
		h.t.Errorf("while etcd is %s, /ready answers %s, want %d", state, response.Status, ready)
	}
}

func TestAReplicaThatAloneHasLostEtcdGivesNoIDASecondServer(t *testing.T) {
	t.Parallel()
	s := newReplicaSet(t, defaultEtcdTimeout)
	a := s.add()
	path := &testMember{testEtcd: s.etcd}
	endpoint := balancer(t, path)
	s.changes = append(s.changes, func(cfg *hub.Config) { cfg.EtcdEndpoints = []string{endpoint} })
	b := s.add()
	a.join("eu", fleets{"arena": 5})
	awaitEU(5, b)
	first := a.insist("match")

	path.valve.Lock()
	heal := sync.OnceFunc(path.valve.Unlock)
	defer heal()
	b.awaitEtcd("CutOff", http.StatusServiceUnavailable)
	b.mustFail(withID(arena(), "match"), hubv1.Reason_OUTCOME_UNKNOWN)
	b.mustAllocate(arena())

	heal()
	b.awaitEtcd("Up", http.StatusOK)
	if again := b.insist("match"); again != first {
		t.Errorf("the id got %s, and then %s", first, again)
	}

	s.etcd.stop()
	b.awaitEtcd("Away", http.StatusOK)
	b.insist("during the outage")
}
