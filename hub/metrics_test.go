package hub_test

import (
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

func (h *testHub) federate(selectors ...string) (status int, body string) {
	address := "http://" + h.httpAddress + "/federate?" + url.Values{"match[]": selectors}.Encode()
	response, err := http.DefaultClient.Do(must(http.NewRequestWithContext(h.t.Context(), http.MethodGet, address, nil)))
	if err != nil {
		h.t.Fatal(err)
	}
	defer response.Body.Close()
	return response.StatusCode, string(must(io.ReadAll(response.Body)))
}

func TestFederateServesOnlyWhatIsAskedFor(t *testing.T) {
	t.Parallel()
	h := startHub(t)
	h.join("eu", fleets{"arena": 3})
	h.join("us", fleets{"arena": 4})
	const want = `# HELP regatta_gameservers Game servers in each state.
# TYPE regatta_gameservers gauge
regatta_gameservers{clustername="us",fleet_name="arena",namespace="games",status="Ready"} 4
`
	if status, got := h.federate(`{clustername=~"u.",status="Ready"}`); status != http.StatusOK || got != want {
		t.Errorf("got %d:\n%s", status, got)
	}
	if status, got := h.federate(`{clustername=us}`); status != http.StatusBadRequest {
		t.Errorf("a malformed selector got %d:\n%s", status, got)
	}
}

func TestOnlyARequestsFirstClusterCountsAsItsChoice(t *testing.T) {
	t.Parallel()
	h := startHub(t)
	eu, _ := h.join("eu", fleets{"arena": 0}), h.join("us", fleets{"arena": 1})
	eu.do(func() { eu.claims = fleets{"arena": 9} })
	h.awaitMetric(`regatta_gameservers{clustername="eu",fleet_name="arena",namespace="games",status="Ready"} 9`)
	h.applyRoute("fleets: [{name: arena}], rankBy: [MostReady]", "eu", "us")
	request := &hubv1.AllocateRequest{Namespace: namespace, Route: "ranked"}
	h.mustAllocate(request)
	eu.do(func() { eu.ready["arena"] = 1 })
	h.mustAllocate(request)
	h.awaitMetric(`regatta_first_choices_total{clustername="eu",result="miss"} 1`)
	h.awaitMetric(`regatta_first_choices_total{clustername="eu",result="hit"} 1`)
	h.awaitMetric(`regatta_first_choices_total{clustername="us",result="hit"} 0`)
}

func TestAGlobalFleetShowsWhatItCannotPlace(t *testing.T) {
	t.Parallel()
	h := startHub(t)
	h.joinSwarm(2)
	h.applyRoute("fleets: [{name: arena}]", "sim-0")
	h.apply(`{apiVersion: regatta.dev/v1, kind: GlobalFleet, metadata: {name: arena, namespace: games}, spec: {
		fleet: {template: {spec: {ports: [{name: default, containerPort: 7654}], template: {spec: {containers: [{name: game, image: game}]}}}}},
		capacity: {buffer: 10, maxReplicas: 60}, placement: {targets: [{clusterSelector: {}, maxReplicas: 3}]}}}`)
	h.awaitMetric(`regatta_globalfleet_unplaced{fleet_name="arena",namespace="games"} 4`)
	h.awaitMetric(`regatta_globalfleet_condition{fleet_name="arena",namespace="games",condition="Unplaced"} 1`)
	h.awaitMetric(`regatta_globalfleet_rollout_state{fleet_name="arena",namespace="games",state="Complete"} 1`)
	h.awaitMetric(`regatta_cluster_info{clustername="sim-0",region="sim-0",version="simulated"} 1`)
	h.awaitMetric("regatta_placer_elected 1")

	h.control(hubv1.ControlClustersRequest_ACTION_DRAIN, "sim-1")
	h.awaitMetric(`regatta_cluster_cordoned{clustername="sim-1"} 1`)
	h.awaitMetric(`regatta_globalfleet_unplaced{fleet_name="arena",namespace="games"} 7`)
}

func TestAScrapeShowsThatEtcdIsAway(t *testing.T) {
	t.Parallel()
	etcd := startEtcd(t)
	h := startHub(t, etcd.use)
	etcd.stop()
	h.awaitMetric("regatta_etcd_up 0")
	etcd.start()
	h.awaitMetric("regatta_etcd_up 1")
}

func TestARemovedClusterLeavesNoSeries(t *testing.T) {
	t.Parallel()
	h := startHub(t)
	h.join("eu", fleets{"arena": 1})
	h.mustAllocate(arena())
	h.awaitMetric(`regatta_first_choices_total{clustername="eu",result="hit"} 1`)
	h.control(hubv1.ControlClustersRequest_ACTION_REMOVE, "eu")
	eventually(t, "its series to go", func() bool { return !strings.Contains(h.metrics(), `"eu"`) })
}
