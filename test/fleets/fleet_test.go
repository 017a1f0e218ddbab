package fleets_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	allocationv1 "github.com/regatta-dev/regatta/agent/api/allocation/v1"
	"github.com/regatta-dev/regatta/test/internal/rig"
)

const (
	fleetName  = "arena"
	buildLabel = "build"
)

type (
	counts = agonesv1.StateCounts
	edit   = func(*agonesv1.Fleet)
)

// fleet is a test's one Fleet, in a namespace of its own.
type fleet struct {
	t         *testing.T
	namespace string
	history   *history
}

// newFleet creates a Fleet of the build "v0".
func newFleet(t *testing.T, size int32, edits ...edit) *fleet {
	t.Helper()
	f := noFleetYet(t)
	f.create(size, edits...)
	return f
}

func noFleetYet(t *testing.T) *fleet {
	t.Helper()
	namespace := sandbox.Namespace(t)
	return &fleet{t: t, namespace: namespace, history: record(t, namespace)}
}

func (f *fleet) create(size int32, edits ...edit) {
	f.t.Helper()
	obj := &agonesv1.Fleet{ObjectMeta: metav1.ObjectMeta{Namespace: f.namespace, Name: fleetName}}
	obj.Spec.Template.Spec.Ports = []agonesv1.GameServerPort{{Name: "default", ContainerPort: 7654}}
	obj.Spec.Template.Spec.Template.Spec.Containers = []corev1.Container{{Name: "game"}}
	for _, change := range append([]edit{replicas(size), build("v0")}, edits...) {
		change(obj)
	}
	must(f.t, cluster().Create(f.t.Context(), obj))
}

func replicas(n int32) edit { return func(f *agonesv1.Fleet) { f.Spec.Replicas = n } }

// build sets the image, and the pairs of Pod annotations that say how it behaves.
func build(name string, behaviour ...string) edit {
	return func(f *agonesv1.Fleet) {
		f.Spec.Template.Labels = map[string]string{buildLabel: name}
		pod := &f.Spec.Template.Spec.Template
		pod.Spec.Containers[0].Image = "registry.example/game:" + name
		pod.Annotations = map[string]string{}
		for pair := range slices.Chunk(behaviour, 2) {
			pod.Annotations[pair[0]] = pair[1]
		}
	}
}

func onNodes(nodes ...string) edit {
	return func(f *agonesv1.Fleet) { rig.PinTo(&f.Spec.Template.Spec.Template.Spec, nodes...) }
}

func withRooms(capacity int64) edit {
	return func(f *agonesv1.Fleet) {
		f.Spec.Template.Spec.Counters = map[string]agonesv1.CounterStatus{"rooms": {Capacity: capacity}}
	}
}

func (f *fleet) key(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: f.namespace, Name: name}
}

func (f *fleet) get() *agonesv1.Fleet {
	f.t.Helper()
	obj := &agonesv1.Fleet{}
	must(f.t, cluster().Get(f.t.Context(), f.key(fleetName), obj))
	return obj
}

func (f *fleet) edit(edits ...edit) {
	f.t.Helper()
	before := f.get()
	after := before.DeepCopy()
	for _, change := range edits {
		change(after)
	}
	must(f.t, cluster().Patch(f.t.Context(), after, client.MergeFrom(before)))
}

func (f *fleet) kubectl(args ...string) string {
	f.t.Helper()
	return cluster().Kubectl(f.t, append([]string{"--namespace", f.namespace}, args...)...)
}

func (f *fleet) sets() []agonesv1.GameServerSet {
	f.t.Helper()
	var list agonesv1.GameServerSetList
	must(f.t, cluster().List(f.t.Context(), &list, client.InNamespace(f.namespace)))
	return list.Items
}

func (f *fleet) pods() []corev1.Pod {
	f.t.Helper()
	var list corev1.PodList
	must(f.t, cluster().List(f.t.Context(), &list, client.InNamespace(f.namespace)))
	return list.Items
}

func (f *fleet) servers(filters ...filter) []*agonesv1.GameServer {
	f.t.Helper()
	var list agonesv1.GameServerList
	must(f.t, cluster().List(f.t.Context(), &list, client.InNamespace(f.namespace)))
	all := population{}
	for i := range list.Items {
		all[list.Items[i].Name] = &list.Items[i]
	}
	return all.where(filters...)
}

func (f *fleet) names(filters ...filter) []string {
	f.t.Helper()
	var names []string
	for _, gs := range f.servers(filters...) {
		names = append(names, gs.Name)
	}
	return names
}

// has checks the Fleet's status, which must be of its latest spec.
func (f *fleet) has(want counts) error {
	obj := f.get()
	if obj.Status.States != want || obj.Status.ObservedGeneration != obj.Generation {
		return fmt.Errorf("generation %d of %d has %+v, want %+v", obj.Status.ObservedGeneration, obj.Generation, obj.Status.States, want)
	}
	return nil
}

func (f *fleet) await(want counts) {
	f.t.Helper()
	rig.Eventually(f.t, func() error { return f.has(want) })
}

func (f *fleet) count(want int, filters ...filter) error {
	if got := f.names(filters...); len(got) != want {
		return fmt.Errorf("%d servers match, want %d: %v", len(got), want, got[:min(len(got), 10)])
	}
	return nil
}

func (f *fleet) awaitCount(want int, filters ...filter) {
	f.t.Helper()
	rig.Eventually(f.t, func() error { return f.count(want, filters...) })
}

func (f *fleet) sized(want int32) error {
	if got := f.get().Spec.Replicas; got != want {
		return fmt.Errorf("spec.replicas is %d, want %d", got, want)
	}
	return nil
}

// awaitCondition waits for "Type=Status" or "Type=Status/Reason", and returns the message.
func (f *fleet) awaitCondition(want string) (message string) {
	f.t.Helper()
	rig.Eventually(f.t, func() (err error) {
		obj := f.get()
		message, err = holds(obj.Status.Conditions, obj.Generation, want)
		return err
	})
	return message
}

func holds(conditions []metav1.Condition, generation int64, want string) (message string, err error) {
	kind, _, _ := strings.Cut(want, "=")
	c := meta.FindStatusCondition(conditions, kind)
	if c == nil || c.ObservedGeneration != generation || !strings.HasPrefix(fmt.Sprintf("%s=%s/%s", c.Type, c.Status, c.Reason), want) {
		return "", fmt.Errorf("the condition is %+v, want %s of generation %d", c, want, generation)
	}
	return c.Message, nil
}

// awaitEvent waits for an event in the namespace whose message holds text.
func (f *fleet) awaitEvent(reason, text string) {
	f.t.Helper()
	rig.Eventually(f.t, func() error {
		if !slices.ContainsFunc(f.events(reason), func(e corev1.Event) bool { return strings.Contains(e.Message, text) }) {
			return fmt.Errorf("no %s event says %q", reason, text)
		}
		return nil
	})
}

func (f *fleet) events(reason string) []corev1.Event {
	f.t.Helper()
	var list corev1.EventList
	must(f.t, cluster().List(f.t.Context(), &list, client.InNamespace(f.namespace), client.MatchingFields{"reason": reason}))
	return list.Items
}

func (f *fleet) request() *allocationv1.GameServerAllocation {
	request := &allocationv1.GameServerAllocation{ObjectMeta: metav1.ObjectMeta{Namespace: f.namespace}}
	request.Spec.Selectors = []allocationv1.GameServerSelector{{}}
	request.Spec.Selectors[0].MatchLabels = map[string]string{agonesv1.LabelFleet: fleetName}
	return request
}

// allocate takes n servers, waiting for each, and returns their names in order.
func (f *fleet) allocate(n int, edits ...func(*allocationv1.GameServerAllocation)) []string {
	f.t.Helper()
	names := map[string]bool{}
	for range n {
		rig.Eventually(f.t, func() error {
			request := f.request()
			for _, change := range edits {
				change(request)
			}
			must(f.t, cluster().Create(f.t.Context(), request))
			if request.Status.GameServerName == "" {
				return fmt.Errorf("the allocation is %s", request.Status.State)
			}
			names[request.Status.GameServerName] = true
			return nil
		})
	}
	return slices.Sorted(maps.Keys(names))
}

func takingRooms(n int64) func(*allocationv1.GameServerAllocation) {
	return func(request *allocationv1.GameServerAllocation) {
		request.Spec.Counters = map[string]allocationv1.CounterAction{"rooms": {Action: new("Increment"), Amount: &n}}
	}
}

// direct sets one of the simulated nodes' annotations on the Pods of servers.
func (f *fleet) direct(key, value string, servers ...string) {
	f.t.Helper()
	for _, name := range servers {
		cluster().Annotate(f.t, f.namespace, name, key, value)
	}
}

// end has games call Shutdown.
func (f *fleet) end(servers ...string) {
	f.t.Helper()
	f.direct(rig.Call, "Shutdown", servers...)
}
