package allocation_test

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	allocationv1 "github.com/regatta-dev/regatta/agent/api/allocation/v1"
	"github.com/regatta-dev/regatta/test/internal/rig"
)

func TestKubectlAllocatesAndADryRunDoesNot(t *testing.T) {
	t.Parallel()
	s := newStudio(t)
	s.add("arena", 1, podServer())
	kubectl := func(flags ...string) *allocationv1.GameServerAllocation {
		output, err := s.TryKubectl(t, `
apiVersion: allocation.agones.dev/v1
kind: GameServerAllocation
spec:
  required: {matchLabels: {game: arena}, players: {minAvailable: 1}}
  metadata: {labels: {mode: duel}}
status: {address: made-up}`, append([]string{"create", "-n", s.namespace, "-o", "yaml", "-f", "-"}, flags...)...)
		must(t, err)
		return parse[*allocationv1.GameServerAllocation](output)
	}

	if got := kubectl("--dry-run=server"); got.Status.GameServerName != "arena-0" {
		t.Errorf("the dry run got %+v", got.Status)
	}
	must(t, s.count(agonesv1.StateReady, 1))

	got, stored := kubectl(), s.server("arena-0")
	if stored.Status.State != agonesv1.StateAllocated || stored.Labels["mode"] != "duel" {
		t.Errorf("the server is %s with labels %v", stored.Status.State, stored.Labels)
	}
	if got.Name != "arena-0" || got.Status.State != allocationv1.Allocated || got.Status.Source != "local" || len(got.Spec.Selectors) != 1 ||
		got.Status.Address != stored.Status.Address || got.Status.Ports[0] != stored.Status.Ports[0] || got.Status.NodeName != stored.Status.NodeName {
		t.Errorf("the reply is %+v, for the server %+v", got, stored.Status)
	}
	if got := kubectl(); got.Status.State != allocationv1.UnAllocated || got.Status.Address != "" {
		t.Errorf("with no server left: %+v", got.Status)
	}
}

func TestSelectorsPrioritiesAndActions(t *testing.T) {
	t.Parallel()
	s := newStudio(t)
	s.add("small", 1, devServer(`counters: {rooms: {capacity: 2}}`))
	s.add("large", 1, devServer(`counters: {rooms: {capacity: 9}}`))
	s.add("lobby", 1, devServer(`lists: {players: {capacity: 2, values: [ann]}}`))

	s.wantServer("", `spec: {selectors: [{counters: {rooms: {minAvailable: 10}}}, {lists: {players: {containsValue: bob}}}]}`)
	s.wantServer("small-0", `spec: {priorities: [{type: Counter, key: rooms}]}`)
	gsa := s.wantServer("lobby-0", `
spec:
  selectors: [{matchLabels: {game: none}}, {matchExpressions: [{key: game, operator: NotIn, values: [large]}]}, {}]
  lists: {players: {addValues: [bob, cy], deleteValues: [ann]}}
  counters: {rooms: {action: Increment, amount: 1}}`)
	for _, players := range []agonesv1.ListStatus{gsa.Status.Lists["players"], s.server("lobby-0").Status.Lists["players"]} {
		if got := fmt.Sprint(players.Values); got != "[bob]" {
			t.Errorf("players = %s, want [bob]", got)
		}
	}
	s.awaitEvent("lobby-0", corev1.EventTypeNormal, "Allocated")
	s.awaitEvent("lobby-0", corev1.EventTypeWarning, "CounterActionError")
}

func (s *studio) awaitEvent(server, kind, reason string) {
	s.t.Helper()
	rig.Eventually(s.t, func() error {
		var events corev1.EventList
		err := s.List(s.t.Context(), &events, client.InNamespace(s.namespace),
			client.MatchingFields{"involvedObject.name": server, "type": kind, "reason": reason})
		if err == nil && len(events.Items) == 0 {
			return fmt.Errorf("%s has no %s event %s", server, kind, reason)
		}
		return err
	})
}

func TestAnInvalidAllocationListsItsFaults(t *testing.T) {
	t.Parallel()
	_, err := newStudio(t).create(`{metadata: {name: bad}, spec: {scheduling: Tight, metadata: {labels: {regatta.dev/mine: x}}}}`)
	if !apierrors.IsInvalid(err) || !strings.HasPrefix(err.Error(), `GameServerAllocation.allocation.agones.dev "bad" is invalid`) ||
		!strings.Contains(err.Error(), "spec.scheduling") || !strings.Contains(err.Error(), "spec.metadata.labels[regatta.dev/mine]") {
		t.Errorf("got %v", err)
	}
}

func TestARequestIDGetsOneServerUntilItsMatchEnds(t *testing.T) {
	t.Parallel()
	s := newStudio(t)
	s.add("arena", 2, devServer(""))
	const manifest = `metadata: {annotations: {regatta.dev/request-id: match-1}}`
	s.wantServer("arena-0", manifest)
	s.wantServer("arena-0", manifest)
	if got, err := s.call(t.Context(), `{}`, "idempotency-key", "match-1"); got.GetGameServerName() != "arena-0" {
		t.Errorf("the same id through gRPC: %v, %v", got, err)
	}
	if _, err := s.create(manifest + "\nspec: {scheduling: Distributed}"); !apierrors.IsAlreadyExists(err) {
		t.Errorf("the id with another spec: %v", err)
	}

	must(t, s.Delete(t.Context(), s.server("arena-0")))
	s.awaitCount(anyState, 1)
	if _, err := s.create(manifest); !apierrors.HasStatusCause(err, "ALLOCATION_ENDED") {
		t.Errorf("the id after its match: %v", err)
	}
	must(t, s.count(agonesv1.StateReady, 1))
}

func TestACordonedNodeGetsNoNewPlayers(t *testing.T) {
	t.Parallel()
	s := newStudio(t)
	node, gs := s.PrivateNode(t, rig.Node{}), podServer()
	rig.PinTo(&gs.Spec.Template.Spec, node)
	s.add("arena", 1, gs)
	s.wantServer("arena-0", `{}`)

	awaitAnswer := func(want allocationv1.State) {
		rig.Eventually(t, func() error {
			gsa, err := s.create(`spec: {selectors: [{gameServerState: Allocated}]}`, client.DryRunAll)
			if err == nil && gsa.Status.State != want {
				return fmt.Errorf("a re-allocation is %s, want %s", gsa.Status.State, want)
			}
			return err
		})
	}
	s.Cordon(t, node)
	awaitAnswer(allocationv1.UnAllocated)
	s.Uncordon(t, node)
	awaitAnswer(allocationv1.Allocated)
}

func TestTheAPIHindersNeitherKubectlNorTheDeletionOfANamespace(t *testing.T) {
	t.Parallel()
	cluster := sandbox.Cluster("eu")
	if got := cluster.Kubectl(t, "api-resources", "--api-group=allocation.agones.dev"); !strings.Contains(got, " gsa ") {
		t.Errorf("api-resources printed:\n%s", got)
	}
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "brief-"}}
	must(t, cluster.Create(t.Context(), namespace))
	cluster.Kubectl(t, "delete", "namespace", namespace.Name, "--timeout=2m")
}

func TestOnlyTheAPIServerMayUseTheAggregatedAPI(t *testing.T) {
	t.Parallel()
	s := newStudio(t)
	s.add("arena", 1, devServer(""))
	url := "https://" + sandbox.Address(t, agent, "api") + "/apis/allocation.agones.dev/v1/namespaces/" + s.namespace + "/gameserverallocations"
	for name, certificates := range map[string][]tls.Certificate{"no certificate": nil, "another authority's": {keys.client.pair}} {
		// It is the agent's check that is under test, not the client's.
		config := &tls.Config{InsecureSkipVerify: true, Certificates: certificates}
		if code, body := post(t, config, url, `{}`); code != http.StatusUnauthorized {
			t.Errorf("%s: %d %s", name, code, body)
		}
	}
	must(t, s.count(agonesv1.StateReady, 1))
}
