package gameservers_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	"github.com/regatta-dev/regatta/test/internal/rig"
)

func manifest(kind, spec string) string {
	if kind != "GameServer" {
		spec = "replicas: 0, template: {spec: {" + spec + "}}"
	}
	return "apiVersion: agones.dev/v1\nkind: " + kind + "\nmetadata: {name: a}\nspec: {" + spec + "}\n"
}

func TestBadManifestsAreRefusedWithTheField(t *testing.T) {
	t.Parallel()
	p := newPlace(t)
	const game = "template: {spec: {containers: [{name: game, image: game}]}}"
	for name, tc := range map[string]struct{ kind, spec, want string }{
		"a misspelt Pod field": {
			"GameServer", "template: {spec: {containers: [{name: game, imagee: game}]}}", "spec.template.spec.containers[0].imagee: Forbidden: unknown field",
		},
		"a misspelt Pod field in a Fleet": {
			"Fleet", "template: {spec: {nodeselector: {}, containers: [{name: game}]}}", "spec.template.spec.template.spec.nodeselector",
		},
		"a Pod field of the wrong type": {"GameServer", "template: {spec: {containers: [{name: game, args: run}]}}", "containers.args"},
		"an unknown range":              {"GameServerSet", game + ", ports: [{containerPort: 1, range: lost}]", `spec.template.spec.ports[0].range: Unsupported value: "lost"`},
		"a list above the limit":        {"GameServer", game + ", lists: {players: {capacity: 1001}}", "spec.lists[players].capacity"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := p.TryKubectl(t, manifest(tc.kind, tc.spec), "create", "-n", p.ns, "-f", "-")
			if err == nil || !strings.Contains(err.Error(), tc.want) {
				t.Errorf("kubectl create: %v, want %q", err, tc.want)
			}
		})
	}
}

func TestARejectionIsA422WithEveryCause(t *testing.T) {
	t.Parallel()
	p := newPlace(t)
	spec := template([]option{withPorts(agonesv1.GameServerPort{HostPort: 7000})}).Spec
	err := p.Create(t.Context(), &agonesv1.GameServer{ObjectMeta: p.meta("a"), Spec: spec})
	if !apierrors.IsInvalid(err) || !apierrors.HasStatusCause(err, metav1.CauseTypeFieldValueRequired) || !apierrors.HasStatusCause(err, metav1.CauseTypeForbidden) {
		t.Errorf("Create() = %v, want Invalid with a Required and a Forbidden cause", err)
	}
}

func TestCountersAndListsStartFromTheSpec(t *testing.T) {
	t.Parallel()
	p := newPlace(t)
	p.Apply(t, p.ns, manifest("GameServer", fmt.Sprintf(`template: {spec: {containers: [{name: game, image: game}]}},
  counters: {rooms: {}, huge: {capacity: %d}}, lists: {players: {values: [ana]}}`, math.MaxInt64)))
	status := p.await("a", agonesv1.StateReady).Status
	want := fmt.Sprintf("map[huge:{0 %d} rooms:{0 1000}] map[players:{1000 [ana]}]", math.MaxInt64)
	if got := fmt.Sprint(status.Counters, status.Lists); got != want {
		t.Errorf("the status holds %s, want %s", got, want)
	}
}

func TestUpdatesThatCannotWorkAreRefusedAndOthersAreNot(t *testing.T) {
	t.Parallel()
	p := newPlace(t)
	given := manifest("GameServer", `ports: [{containerPort: 7654, protocol: TCPUDP}], health: {initialDelaySeconds: 0, periodSeconds: 9},
  template: {spec: {containers: [{name: game, image: "game:1", env: [{name: EMPTY, value: ""}], resources: {limits: {cpu: 1000m}}}]}}`)
	p.Apply(t, p.ns, given)
	p.startMatch("a")
	before := p.await("a", agonesv1.StateAllocated)

	for patch, want := range map[string]string{
		`{"status":{"state":"Sleeping"}}`: "status.state",
		`{"status":null}`:                 "status.state",
		`{"spec":{"template":{"spec":{"containers":[{"name":"game","image":"game:2"}]}}}}`: "spec.template",
		`{"spec":{"ports":[{"containerPort":1}]}}`:                                         "spec.ports",
		`{"spec":{"health":{"disabled":true}}}`:                                            "health",
		`{"metadata":{"annotations":{"regatta.dev/ttl-after-failed":"soon"}}}`:             "durations",
		`{"metadata":{"annotations":{"agones.dev/dev-address":"192.0.2.1"}}}`:              "cannot be added",
	} {
		if err := p.patch("a", patch); !apierrors.IsInvalid(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("patch %s: %v, want Invalid with %q", patch, err, want)
		}
	}

	p.Apply(t, p.ns, given)
	rig.Eventually(t, func() error {
		gs := p.await("a", agonesv1.StateAllocated)
		gs.Labels = map[string]string{"mode": "ranked"}
		return p.Update(t.Context(), gs)
	})
	if after := p.await("a", agonesv1.StateAllocated); !slices.Equal(after.Status.Ports, before.Status.Ports) {
		t.Errorf("the ports went from %v to %v", before.Status.Ports, after.Status.Ports)
	}

	p.must(p.patch("a", `{"status":{"state":"Unhealthy"}}`))
	if err := p.patch("a", `{"status":{"state":"Ready"}}`); err == nil || !strings.Contains(err.Error(), "Unhealthy cannot become Ready") {
		t.Errorf("reviving a failed server: %v", err)
	}
	p.must(p.patch("a", `{"status":{"state":"Shutdown"}}`))
	p.awaitGone("a")
}

func TestAnUpdateIsJudgedByTheAnnotationsThatItChanges(t *testing.T) {
	t.Parallel()
	p := newPlace(t)
	p.server("dev", annotated(agonesv1.AnnotationDevAddress, "192.0.2.1"), annotated(agonesv1.AnnotationTTLAfterFailed, ".5h"),
		withPorts(agonesv1.GameServerPort{PortPolicy: agonesv1.PortPolicyStatic, HostPort: 7654}))
	p.must(p.patch("dev", `{"metadata":{"annotations":{"agones.dev/dev-address":"192.0.2.2"}}}`))
	for _, address := range []string{`"laptop"`, "null"} {
		if err := p.patch("dev", `{"metadata":{"annotations":{"agones.dev/dev-address":`+address+`}}}`); !apierrors.IsInvalid(err) {
			t.Errorf("changing the address to %s: %v, want Invalid", address, err)
		}
	}
}

func TestNonsenseInOneServersTemplateStopsNoOther(t *testing.T) {
	t.Parallel()
	p := newPlace(t)
	p.server("a")
	p.await("a", agonesv1.StateReady)
	// Typed clients cannot read the server from here on, so this test uses kubectl.
	p.Kubectl(t, "patch", "gs", "a", "-n", p.ns, "--type=merge", "-p", `{"spec":{"template":{"spec":{"volumes":5}}}}`)
	p.server("b")
	p.await("b", agonesv1.StateReady)
	p.Kubectl(t, "delete", "gs", "a", "-n", p.ns, "--timeout=2m")
}

func TestThePodMeetsTheRestrictedProfileAndHoldsNoAPIToken(t *testing.T) {
	t.Parallel()
	p := newPlace(t)
	p.Kubectl(t, "label", "namespace", p.ns, "pod-security.kubernetes.io/enforce=restricted")
	p.server("a", withPorts(), withPod(func(pod *corev1.PodSpec) { // the profile allows no host port
		pod.Containers[0].SecurityContext = &corev1.SecurityContext{
			RunAsNonRoot:             new(true),
			AllowPrivilegeEscalation: new(false),
			Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
			SeccompProfile:           &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		}
	}))
	p.await("a", agonesv1.StateReady)
	if mounts := p.pod("a").Spec.Containers[0].VolumeMounts; len(mounts) > 0 {
		t.Errorf("the game mounts %v", mounts)
	}
}

func TestOnlyTheGameGetsTheTokenOfANamedAccount(t *testing.T) {
	t.Parallel()
	p := newPlace(t)
	p.server("a", withPod(func(pod *corev1.PodSpec) { pod.ServiceAccountName = "default" }))
	isToken := func(m corev1.VolumeMount) bool { return strings.HasPrefix(m.Name, "kube-api-access") }
	pod := p.pod("a").Spec
	if game, sidecar := pod.Containers[0].VolumeMounts, pod.InitContainers[0].VolumeMounts; !slices.ContainsFunc(game, isToken) || slices.ContainsFunc(sidecar, isToken) {
		t.Errorf("the game mounts %v and the sidecar %v", game, sidecar)
	}
}
