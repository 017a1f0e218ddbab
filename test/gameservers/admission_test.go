package gameservers_test

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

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

// heard collects the API server's warnings.
type heard []string

func (h *heard) HandleWarningHeader(_ int, _, text string) { *h = append(*h, text) }

// warningsOf makes a request that must succeed, and returns its warnings.
func (p place) warningsOf(request func(client.Client) error) string {
	p.t.Helper()
	var warnings heard
	config := rest.CopyConfig(p.Config)
	config.WarningHandler, config.WarningHandlerWithContext = &warnings, nil
	c, err := client.New(config, client.Options{Scheme: p.Scheme(), Mapper: p.RESTMapper()})
	p.must(err)
	p.must(request(c))
	return strings.Join(warnings, "\n")
}

func (p place) parse(manifest string) *unstructured.Unstructured {
	p.t.Helper()
	obj := &unstructured.Unstructured{}
	p.must(yaml.Unmarshal([]byte(manifest), obj))
	obj.SetNamespace(p.ns)
	return obj
}

func TestMistakesThatAgonesAcceptsAreStoredWithAWarning(t *testing.T) {
	t.Parallel()
	const game = "template: {spec: {containers: [{name: game, image: game}]}}"
	p := newPlace(t)
	for name, tc := range map[string]struct{ spec, want string }{
		"static":  {game + ", ports: [{portPolicy: Static, containerPort: 7654}]", "spec.ports[0].hostPort"},
		"full":    {game + ", counters: {rooms: {count: 2, capacity: 1}}", "spec.counters[rooms].count"},
		"unknown": {"template: {spec: {containers: [{name: game, image: game, imagee: game}]}}", "imagee"},
	} {
		obj := p.parse(manifest("GameServer", tc.spec))
		obj.SetName(name)
		if got := p.warningsOf(func(c client.Client) error { return c.Create(t.Context(), obj) }); !strings.Contains(got, tc.want) {
			t.Errorf("%s: the warnings are %q, want one of %s", name, got, tc.want)
		}
		p.await(name, agonesv1.StateReady)
	}
	if ports := p.await("static", agonesv1.StateReady).Status.Ports; ports[0].Port != 7654 {
		t.Errorf("a Static port with no host port is published as %v, want its container port", ports)
	}
}

func TestWhatIsStoredAlreadyStaysEditable(t *testing.T) {
	t.Parallel()
	p := newPlace(t)
	fleet := func(image, more string) string {
		return manifest("Fleet", "players: {initialCapacity: 4}, ports: [{containerPort: 1, range: lost}], "+
			"template: {spec: {containers: [{name: game, novel: true, image: "+image+more+"}]}}")
	}
	// Admission passes over the agent's account, so this is stored as Agones might have left it.
	_, err := p.TryKubectl(t, fleet("v1", ""), "create", "-n", p.ns, "--as=system:serviceaccount:regatta-system:regatta-agent", "-f", "-")
	p.must(err)
	p.Apply(t, p.ns, fleet("v2", ""))
	_, err = p.TryKubectl(t, fleet("v2", ", imagee: v3"), "apply", "-n", p.ns, "-f", "-")
	if err == nil || !strings.Contains(err.Error(), "imagee: Forbidden") {
		t.Errorf("an edit that adds a fault: %v, want it refused", err)
	}
}

// missingFrom names each part of written that stored lacks, or has otherwise.
func missingFrom(stored, written any, path string) error {
	switch written := written.(type) {
	case map[string]any:
		if fields, ok := stored.(map[string]any); ok {
			var errs error
			for key, value := range written {
				errs = errors.Join(errs, missingFrom(fields[key], value, path+"."+key))
			}
			return errs
		}
	case []any:
		if items, ok := stored.([]any); ok && len(items) == len(written) {
			var errs error
			for i, item := range written {
				errs = errors.Join(errs, missingFrom(items[i], item, fmt.Sprintf("%s[%d]", path, i)))
			}
			return errs
		}
	default:
		if stored == written {
			return nil
		}
	}
	return fmt.Errorf("%s was written as %#v and is stored as %#v", path, written, stored)
}

func TestWhatWasWrittenIsStoredAsWritten(t *testing.T) {
	t.Parallel()
	const server = `health: {disabled: false, initialDelaySeconds: 0, failureThreshold: 0}, sdkServer: {}, counters: {}, lists: {players: {values: []}},
  template: {metadata: {labels: {}}, spec: {hostNetwork: false, tolerations: [], nodeSelector: {}, containers: [
    {name: game, image: game, args: [], env: [{name: EMPTY, value: ""}], resources: {limits: {cpu: 1000m, memory: 1024Mi}, requests: {cpu: 0.01}}}]}}`
	const template = `template: {metadata: {annotations: {}}, spec: {ports: [{containerPort: 7654, hostPort: 0, protocol: ""}], ` + server + `}}`
	manifests := []string{
		`{apiVersion: agones.dev/v1, kind: GameServer, metadata: {name: a}, spec: {ports: [{containerPort: 7654}], ` + server + `}}`,
		`{apiVersion: agones.dev/v1, kind: GameServerSet, metadata: {name: a}, spec: {replicas: 1, priorities: [], ` + template + `}}`,
		`{apiVersion: agones.dev/v1, kind: Fleet, metadata: {name: a}, spec: {priorities: [{type: List, key: players}], allocationOverflow: {labels: {}}, ` + template + `}}`,
		`{apiVersion: autoscaling.agones.dev/v1, kind: FleetAutoscaler, metadata: {name: a}, spec: {fleetName: a, sync: {fixedInterval: {seconds: 0}}, policy: {type: Chain, chain: [
  {type: Schedule, schedule: {between: {start: "2100-01-01T09:00:00+09:00"}, activePeriod: {timezone: ""}, policy: {type: Webhook, webhook: {url: "http://127.0.0.1:1", caBundle: ""}}}},
  {type: Buffer, buffer: {bufferSize: 1, minReplicas: 0, maxReplicas: 2}}]}}}`,
	}
	for name, flags := range map[string][]string{"client-side": nil, "server-side": {"--server-side", "--force-conflicts"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newPlace(t)
			for range 2 { // a create, and then an update
				_, err := p.TryKubectl(t, "---\n"+strings.Join(manifests, "\n---\n"), append([]string{"apply", "-n", p.ns, "-f", "-"}, flags...)...)
				p.must(err)
				p.awaitReady(3, anywhere) // by now the agent has drawn ports, scaled and written status
				for _, manifest := range manifests {
					written := p.parse(manifest)
					stored := written.DeepCopy()
					p.must(p.Get(t.Context(), p.key("a"), stored))
					p.must(missingFrom(stored.Object["spec"], written.Object["spec"], written.GetKind()))
				}
			}
			if sets := p.Kubectl(t, "get", "gss", "-n", p.ns, "-o", "name"); strings.Count(sets, "\n") != 2 {
				t.Errorf("the sets are %q, want the lone one and one of the Fleet", sets)
			}
			if delay := p.pod("a").Spec.Containers[0].LivenessProbe.InitialDelaySeconds; delay != 5 {
				t.Errorf("a delay of 0 became %d in the Pod, want the default of 5", delay)
			}
		})
	}
}

func TestAnEditOfARunningServerIsStoredWithAWarningAndDisturbsNothing(t *testing.T) {
	t.Parallel()
	p := newPlace(t)
	given := manifest("GameServer", `ports: [{containerPort: 7654, protocol: TCPUDP}], health: {initialDelaySeconds: 0, periodSeconds: 9},
  template: {spec: {containers: [{name: game, image: "game:1", env: [{name: EMPTY, value: ""}], resources: {limits: {cpu: 1000m}}}]}}`)
	p.Apply(t, p.ns, given)
	p.startMatch("a")
	before, pod := p.await("a", agonesv1.StateAllocated), p.pod("a")

	_, err := p.TryKubectl(t, given, "apply", "-n", p.ns, "--warnings-as-errors", "-f", "-")
	p.must(err)
	for _, spec := range []string{
		`{"template":{"spec":{"containers":[{"name":"renamed","image":"game:2"}]}}}`,
		`{"template":{"spec":{"nodeSelector":{"pool":"new"}}}}`,
		`{"template":{"metadata":{"labels":{"build":"2"}}}}`,
		`{"ports":[{"containerPort":1,"portPolicy":"Static","hostPort":2}]}`,
		`{"ports":null}`,
		`{"health":{"disabled":true}}`,
		`{"health":{"disabled":false}}`,
		`{"sdkServer":{"grpcPort":1234}}`,
		`{"eviction":{"safe":"Always"}}`,
		`{"container":"renamed"}`,
		`{"counters":{"rooms":{}}}`,
	} {
		warnings := p.warningsOf(func(c client.Client) error {
			return c.Patch(t.Context(), &agonesv1.GameServer{ObjectMeta: p.meta("a")}, client.RawPatch(types.MergePatchType, []byte(`{"spec":`+spec+`}`)))
		})
		if !strings.Contains(warnings, "the running Pod is unchanged") {
			t.Errorf("edit %s: the warnings are %q", spec, warnings)
		}
	}

	p.AwaitAgent(t)
	after := p.await("a", agonesv1.StateAllocated)
	if diff := cmp.Diff(before.Status, after.Status); diff != "" || p.pod("a").UID != pod.UID {
		t.Errorf("the Pod was %s and is %s; the status (-before +after):\n%s", pod.UID, p.pod("a").UID, diff)
	}
	if image := after.Spec.Template.Spec.Containers[0].Image; image != "game:2" {
		t.Errorf("the stored image is %s, want game:2", image)
	}
	// The game is still known by the name that its Pod has for it.
	p.Annotate(t, p.ns, "a", rig.Exit, "3")
	p.await("a", agonesv1.StateUnhealthy, agonesv1.CauseCrashed)
}

func TestUpdatesThatWouldLoseOrReviveAServerAreRefused(t *testing.T) {
	t.Parallel()
	p := newPlace(t)
	p.server("a")
	p.startMatch("a")
	for patch, want := range map[string]string{
		`{"status":{"state":"Sleeping"}}`: "status.state",
		`{"status":null}`:                 "status.state",
		`{"metadata":{"annotations":{"regatta.dev/ttl-after-failed":"soon"}}}`: "durations",
		`{"metadata":{"annotations":{"agones.dev/dev-address":"192.0.2.1"}}}`:  "cannot be added",
	} {
		if err := p.patch("a", patch); !apierrors.IsInvalid(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("patch %s: %v, want Invalid with %q", patch, err, want)
		}
	}

	p.must(p.patch("a", `{"status":{"state":"Error"}}`))
	p.must(p.patch("a", `{"status":{"state":"Unhealthy"}}`))
	if err := p.patch("a", `{"status":{"state":"Ready"}}`); err == nil || !strings.Contains(err.Error(), "Unhealthy cannot become Ready") {
		t.Errorf("reviving a failed server: %v", err)
	}
	p.must(p.patch("a", `{"status":{"state":"Shutdown"}}`))
	p.awaitGone("a")
}

func TestADevelopmentServerCanComeBackFromAFailure(t *testing.T) {
	t.Parallel()
	p := newPlace(t)
	p.server("dev", annotated(agonesv1.AnnotationDevAddress, "192.0.2.1"), withPorts())
	p.await("dev", agonesv1.StateReady)
	p.must(p.patch("dev", `{"status":{"state":"Unhealthy"}}`))
	p.must(p.patch("dev", `{"status":{"state":"RequestReady"}}`))
	p.await("dev", agonesv1.StateReady)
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
