package sdk_test

import (
	"fmt"
	"math"
	"net"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	"github.com/regatta-dev/regatta/test/internal/rig"
)

func exampleGame(env ...corev1.EnvVar) func(*agonesv1.GameServerSpec) {
	return func(spec *agonesv1.GameServerSpec) {
		spec.Ports = []agonesv1.GameServerPort{{Name: "default", ContainerPort: 7654}}
		spec.Template.Spec.Containers = []corev1.Container{{Name: "game", Image: "regatta-example-game", Env: env}}
	}
}

func addressOf(gs *agonesv1.GameServer) string {
	return net.JoinHostPort(gs.Status.Address, strconv.Itoa(int(gs.Status.Ports[0].Port)))
}

func TestTheExampleGamePlaysTwoMatches(t *testing.T) {
	t.Parallel()
	s := launch(t, sandbox.Namespace(t), "arena", exampleGame(corev1.EnvVar{Name: "CONFIRM_ALLOCATION", Value: "true"}))
	address := addressOf(s.await(inState(agonesv1.StateReady)))
	for match, farewell := range []string{"READY", "EXIT"} {
		s.await(inState(agonesv1.StateReady))
		allocate(t, s.Namespace, "metadata: {labels: {map: harbour}}")
		s.awaitLog("game", `The server is Allocated.*map:harbour`, match+1)
		s.await(func(gs *agonesv1.GameServer) error {
			if gs.Annotations["regatta.dev/sdk-allocation"] == "" {
				return fmt.Errorf("the game has not confirmed: %v", gs.Annotations)
			}
			return nil
		})
		for _, text := range []string{"hello", farewell} {
			if got := rig.Exchange(t, address, text); got != "ACK: "+text {
				t.Fatalf("the game answered %q to %q", got, text)
			}
		}
	}
	s.awaitGone()
}

func TestReadyCostsOneWrite(t *testing.T) {
	t.Parallel()
	s := launch(t, sandbox.Namespace(t), "arena")
	game := s.connect()
	scheduled := s.await(inState(agonesv1.StateScheduled))
	versions, err := cluster().Watch(t.Context(), &agonesv1.GameServerList{}, client.InNamespace(s.Namespace),
		&client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: scheduled.ResourceVersion}})
	must(t, err)
	defer versions.Stop()
	rig.Eventually(t, func() error {
		var pod corev1.Pod
		if err := cluster().Get(t.Context(), s.ObjectKey, &pod); err != nil || pod.Status.Phase != corev1.PodRunning {
			return fmt.Errorf("the Pod is %s: %w", pod.Status.Phase, err)
		}
		return nil
	})

	must(t, game.Ready(t.Context()))
	s.await(inState(agonesv1.StateReady))
	must(t, game.Ready(t.Context()), game.SetLabel(t.Context(), "last", "true"))

	var states []agonesv1.GameServerState
	for event := range versions.ResultChan() {
		gs := event.Object.(*agonesv1.GameServer)
		if labelled("last", "true")(gs) == nil {
			break
		}
		if gs.Status.State != agonesv1.StateScheduled {
			states = append(states, gs.Status.State)
		}
	}
	if !slices.Equal(states, []agonesv1.GameServerState{agonesv1.StateReady}) {
		t.Errorf("two Ready calls wrote %v, want Ready once", states)
	}
}

func TestAllocateAndReserveAreStoredWhenTheyReturn(t *testing.T) {
	t.Parallel()
	s := launch(t, sandbox.Namespace(t), "arena")
	game, ctx := s.connect(), t.Context()

	must(t, game.Allocate(ctx))
	must(t, inState(agonesv1.StateAllocated)(s.get()))
	must(t, game.Reserve(ctx, time.Hour))
	if gs := s.get(); gs.Status.State != agonesv1.StateReserved || gs.Status.ReservedUntil == nil {
		t.Fatalf("the server is %s until %v", gs.Status.State, gs.Status.ReservedUntil)
	}
	must(t, game.Reserve(ctx, time.Second))
	awaitSeen(t, game, agonesv1.StateReady)
}

func TestTheGameAndAllocationsShareCountersAndLists(t *testing.T) {
	t.Parallel()
	s := launch(t, sandbox.Namespace(t), "arena")
	game, ctx := s.connect(), t.Context()
	must(t, game.Ready(ctx), game.SetLabel(ctx, "mode", "duel"), failure(game.AddToList(ctx, "players", "host")))
	s.await(labelled("mode", "duel"))
	cluster().Kubectl(t, "label", "gameserver", s.Name, "--namespace="+s.Namespace, "--overwrite", "agones.dev/sdk-mode=edited")

	must(t, failure(game.AddToCounter(ctx, "rooms", 1)))
	allocate(t, s.Namespace, "counters: {rooms: {action: Increment, amount: 10}}, lists: {players: {addValues: [guest]}}")
	must(t,
		failure(game.AddToCounter(ctx, "rooms", 1)),
		failure(game.SetCounterCapacity(ctx, "rooms", math.MaxInt64-1)),
		failure(game.SetListCapacity(ctx, "players", 2000)), // This cluster's limit.
		game.SetLabel(ctx, "last", "true"),
	)
	gs := s.await(labelled("last", "true"))
	if got, want := fmt.Sprint(gs.Status.Counters, gs.Status.Lists), "map[rooms:{12 9223372036854775806}] map[players:{2000 [host guest]}]"; got != want {
		t.Errorf("stored %s, want %s", got, want)
	}
	must(t, labelled("mode", "edited")(gs))
	if _, err := game.SetListCapacity(ctx, "players", 2001); err == nil || !strings.Contains(err.Error(), "[0,2000]") {
		t.Errorf("a capacity past the limit gave %v", err)
	}
	for key := range awaitSeen(t, game, agonesv1.StateAllocated).GetObjectMeta().GetAnnotations() {
		if key == "regatta.dev/allocations" || strings.HasPrefix(key, "regatta.dev/sdk-") {
			t.Errorf("the game sees the annotation %s", key)
		}
	}
}

func TestACallThatCannotBeStoredBlocksNoOther(t *testing.T) {
	t.Parallel()
	s := launch(t, sandbox.Namespace(t), "arena")
	game, ctx := s.connect(), t.Context()
	if err := game.SetLabel(ctx, "has/slash", "x"); status.Code(err) != codes.InvalidArgument {
		t.Errorf("a bad key gave %v, want InvalidArgument", err)
	}

	forbidLabel(t, s, "agones.dev/sdk-forbidden")
	must(t, game.SetLabel(ctx, "before", "true"), game.SetLabel(ctx, "forbidden", "true"), game.SetLabel(ctx, "after", "true"))
	gs := s.await(labelled("after", "true"))
	must(t, labelled("before", "true")(gs), labelled("forbidden", "")(gs))
	s.awaitLog(agonesv1.SidecarContainer, "did not take full effect.*the API server refused", 1)
	awaitMatches(t, func() string { return cluster().Kubectl(t, "get", "events", "--namespace="+s.Namespace) }, "Warning +SDKCallRefused", 1)
}

// forbidLabel has the API server reject the label in the server's namespace, as a cluster's own policy might.
func forbidLabel(t *testing.T, s server, key string) {
	name := metav1.ObjectMeta{Name: s.Namespace}
	rule := admissionv1.RuleWithOperations{
		Operations: []admissionv1.OperationType{admissionv1.Update},
		Rule:       admissionv1.Rule{APIGroups: []string{"agones.dev"}, APIVersions: []string{"v1"}, Resources: []string{"gameservers"}},
	}
	must(t, cluster().Create(t.Context(), &admissionv1.ValidatingAdmissionPolicy{ObjectMeta: name, Spec: admissionv1.ValidatingAdmissionPolicySpec{
		MatchConstraints: &admissionv1.MatchResources{
			NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: s.Namespace}},
			ResourceRules:     []admissionv1.NamedRuleWithOperations{{RuleWithOperations: rule}},
		},
		Validations: []admissionv1.Validation{{
			Expression: fmt.Sprintf("!has(object.metadata.labels) || !(%q in object.metadata.labels)", key),
			Reason:     new(metav1.StatusReasonForbidden),
		}},
	}}), cluster().Create(t.Context(), &admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: name, Spec: admissionv1.ValidatingAdmissionPolicyBindingSpec{
		PolicyName: name.Name, ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny},
	}}))
	rig.Eventually(t, func() error {
		_, err := cluster().TryKubectl(t, "", "label", "gameserver", s.Name, "--namespace="+s.Namespace, "--dry-run=server", key+"=true")
		if err == nil || !strings.Contains(err.Error(), "ValidatingAdmissionPolicy") {
			return fmt.Errorf("the policy is not in force: %w", err)
		}
		return nil
	})
}
