package matches_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
	"github.com/regatta-dev/regatta/test/internal/rig"
)

// route begins a match on the one server of a fleet in us. The fleet's name is
// also the request's id, if the route has any, and that of a player.
type route struct {
	origin hubv1.Match_Origin
	// begin returns the reply, if the route has one.
	begin func(s studio, fleet, server string) (string, error)
}

func (r route) hasRequest() bool {
	return r.origin == hubv1.Match_HUB || r.origin == hubv1.Match_CLUSTER
}

var routes = map[string]route{
	"hub": {hubv1.Match_HUB, func(s studio, fleet, _ string) (string, error) {
		return s.request(http.MethodPost, s.atHub("/v1/allocate"), fmt.Sprintf(`{"namespace": %q, "fleet": %q, "requestId": %[2]q, "wait": "60s",
			"players": [{"id": "ada", "latencies": {"us": "0.020s"}}]}`, s.ns, fleet))
	}},
	"agones-at-the-hub": {hubv1.Match_HUB, func(s studio, fleet, _ string) (string, error) {
		return s.allocateAsAgones("https://"+sandbox.Address(s.t, hub, "api"), fleet), nil
	}},
	"allocator-service": {hubv1.Match_CLUSTER, func(s studio, fleet, _ string) (string, error) {
		return s.allocateAsAgones("http://"+sandbox.Address(s.t, "agent-us", "allocator"), fleet), nil
	}},
	"kubectl": {hubv1.Match_CLUSTER, func(s studio, fleet, _ string) (string, error) {
		return sandbox.Cluster("us").TryKubectl(s.t, fmt.Sprintf(`{apiVersion: allocation.agones.dev/v1, kind: GameServerAllocation,
  metadata: {annotations: {regatta.dev/request-id: %s, regatta.dev/wait: 30s}}, spec: {selectors: [{matchLabels: {agones.dev/fleet: %[1]s}}]}}`, fleet),
			"create", "-n", s.ns, "-f", "-", "-o", "json")
	}},
	"the-game": {hubv1.Match_GAME, func(s studio, _, server string) (string, error) {
		sandbox.Cluster("us").Annotate(s.t, s.ns, server, rig.Call, "Allocate")
		return "", nil
	}},
	"by-hand": {hubv1.Match_ORIGIN_UNSPECIFIED, func(s studio, _, server string) (string, error) {
		s.setState("us", server, agonesv1.StateAllocated)
		return "", nil
	}},
}

// allocateAsAgones asks until there is a server, as Agones's callers do.
func (s studio) allocateAsAgones(service, fleet string) (reply string) {
	s.t.Helper()
	body := fmt.Sprintf(`{"namespace": %q, "gameServerSelectors": [{"matchLabels": {"agones.dev/fleet": %q}}]}`, s.ns, fleet)
	rig.Eventually(s.t, func() (err error) {
		reply, err = s.request(http.MethodPost, service+"/gameserverallocation", body, "Idempotency-Key", fleet)
		return err
	})
	return reply
}

func (s studio) setState(cluster, server string, state agonesv1.GameServerState) {
	s.t.Helper()
	s.kubectl(cluster, "patch", "gameserver", server, "--type=merge", fmt.Sprintf(`--patch={"status": {"state": %q}}`, state))
}

func seating(player string) option {
	return func(template *agonesv1.GameServerTemplateSpec) {
		template.Spec.Lists = map[string]agonesv1.ListStatus{"players": {Capacity: 4, Values: []string{player}}}
	}
}

func TestAMatchByEachRouteIsFoundWhileItRunsAndAfter(t *testing.T) {
	t.Parallel()
	ns, node := sandbox.Namespace(t), sandbox.Cluster("us").PrivateNode(t, rig.Node{})
	for name, route := range routes {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			studio{t, ns}.follow(name, route, node)
		})
	}
}

// follow plays one match on a simulated node, and looks for it in every way.
func (s studio) follow(name string, route route, node string) {
	t := s.t
	s.fleet("us", name, 1, on(node), seating(name))
	server := s.ready("us", name)
	reply, err := route.begin(s, name, server)
	s.must(err)

	m := s.find([]string{"--fleet", name}, isRunning)
	if m.GetOrigin() != route.origin || m.GetCluster() != "us" || m.GetGameServerName() != server || m.GetNodeName() != node ||
		m.GetBuild() == "" || m.GetAddress() == "" || len(m.GetPorts()) != 1 {
		t.Errorf("the match of %s on %s is {%v}", server, node, m)
	}
	isIt := func(found *hubv1.Match) bool { return found.GetId() == m.GetId() }
	searches := [][]string{{m.GetId()}, {"--player", name}, {"-l", agonesv1.LabelFleet + "=" + name, "--cluster", "us", "--since", "1h"}}
	if route.hasRequest() {
		says(t, reply, m.GetId())
		searches = append(searches, []string{"--request-id", name})
	}
	if name == "hub" {
		says(t, reply, `"matchId": ?"`+m.GetId())
		searches = append(searches, []string{"--player", "ada"})
	}
	for _, search := range searches {
		s.find(search, isIt, isRunning)
	}

	sandbox.Cluster("us").Annotate(t, s.ns, server, rig.Call, "Shutdown")
	if m = s.ended(m.GetId()); m.GetEnd().GetCause() != hubv1.End_FINISHED || m.GetOrigin() != route.origin {
		t.Errorf("after its game's Shutdown the match is {%v}", m)
	}
	for _, search := range searches {
		s.find(append(search, "--ended"), isIt)
	}
	if name == "hub" {
		s.checkPlayerOverREST(m.GetId())
	}
}

func (s studio) checkPlayerOverREST(id string) {
	s.t.Helper()
	reply := &hubv1.GetMatchResponse{}
	s.must(decode(reply)(s.request(http.MethodGet, s.atHub("/v1/matches/"+id), "")))
	if players := reply.GetMatch().GetPlayers(); len(players) != 1 || players[0].GetLatencies()["us"].AsDuration() != 20*time.Millisecond {
		s.t.Errorf("the players are %v", players)
	}
}

// Allocated by hand, a server still has the stamp and the request of its last match.
func TestAStateWrittenByHandEndsOneMatchAndBeginsAnother(t *testing.T) {
	t.Parallel()
	s := newStudio(t)
	s.fleet("eu", "arena", 1)
	first := s.allocate("arena", "--request-id", "first")
	s.setState("eu", first.GetGameServerName(), agonesv1.StateReady)
	if m := s.ended(first.GetMatchId()); m.GetEnd().GetCause() != hubv1.End_OPERATOR {
		t.Errorf("the first match is {%v}", m)
	}

	s.setState("eu", first.GetGameServerName(), agonesv1.StateAllocated)
	second := s.find([]string{"--fleet", "arena"}, isRunning)
	if second.GetId() == first.GetMatchId() || second.GetRequestId() != "" {
		t.Errorf("after %s, the second match is {%v}", first.GetMatchId(), second)
	}
	if story := sandbox.CLI(t, "match", "describe", "first", "-n", s.ns); !strings.Contains(story, first.GetMatchId()) {
		t.Errorf("the first request's story is:\n%s", story)
	}
}

func TestAGlobalFleetHasOneBuildInEveryCluster(t *testing.T) {
	t.Parallel()
	s := newStudio(t)
	apply := sandbox.Command(t, "apply", "-f", "-")
	apply.Stdin = strings.NewReader(fmt.Sprintf(`{apiVersion: regatta.dev/v1, kind: GlobalFleet, metadata: {name: arena, namespace: %s}, spec: {
  capacity: {buffer: 2, maxReplicas: 4},
  fleet: {template: {spec: {health: {disabled: true}, template: {spec: {containers: [{name: game, image: %s}]}}}}}}}`, s.ns, exampleGame))
	_, err := rig.Output(apply)
	s.must(err)

	var builds []string
	for _, cluster := range sandbox.Clusters() {
		s.allocateAsAgones("http://"+sandbox.Address(t, "agent-"+cluster.Name, "allocator"), "arena")
		builds = append(builds, s.find([]string{"--cluster", cluster.Name}).GetBuild())
	}
	if builds[0] == "" || builds[0] != builds[1] {
		t.Errorf("the builds are %q", builds)
	}
}
