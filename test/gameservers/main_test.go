// Package gameservers_test follows single servers through their lives, on simulated nodes.
package gameservers_test

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	allocationv1 "github.com/regatta-dev/regatta/agent/api/allocation/v1"
	"github.com/regatta-dev/regatta/test/internal/rig"
)

var sandbox *rig.Sandbox

const ownDrainTaint = "example.com/retiring"

func TestMain(m *testing.M) {
	rig.Main(m, &sandbox, rig.Options{AgentArgs: []string{"--port-range=ten=1100-1109", "--port-range=pair=1200-1201", "--drain-taints=" + ownDrainTaint}})
}

// place is one test's namespace.
type place struct {
	*rig.Cluster
	t  *testing.T
	ns string
}

func newPlace(t *testing.T) place {
	t.Helper()
	return place{Cluster: sandbox.Cluster("eu"), t: t, ns: sandbox.Namespace(t)}
}

// option changes a server, or the template of a Fleet.
type option func(*metav1.ObjectMeta, *agonesv1.GameServerSpec)

func annotated(key, value string) option {
	return func(meta *metav1.ObjectMeta, _ *agonesv1.GameServerSpec) {
		metav1.SetMetaDataAnnotation(meta, key, value)
	}
}

// behaving scripts the simulated Pod.
func behaving(key, value string) option {
	return func(_ *metav1.ObjectMeta, spec *agonesv1.GameServerSpec) {
		metav1.SetMetaDataAnnotation(&spec.Template.ObjectMeta, key, value)
	}
}

func withPod(change func(*corev1.PodSpec)) option {
	return func(_ *metav1.ObjectMeta, spec *agonesv1.GameServerSpec) { change(&spec.Template.Spec) }
}

func withPorts(ports ...agonesv1.GameServerPort) option {
	return func(_ *metav1.ObjectMeta, spec *agonesv1.GameServerSpec) { spec.Ports = ports }
}

func on(node string) option { return withPod(func(pod *corev1.PodSpec) { rig.PinTo(pod, node) }) }

func template(options []option) agonesv1.GameServerTemplateSpec {
	tmpl := agonesv1.GameServerTemplateSpec{Spec: agonesv1.GameServerSpec{
		Container: "game",
		Ports:     []agonesv1.GameServerPort{{Name: "default", ContainerPort: 7654}},
		Template:  corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "game", Image: "game"}}}},
	}}
	for _, change := range options {
		change(&tmpl.ObjectMeta, &tmpl.Spec)
	}
	return tmpl
}

func (p place) must(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}

func (p place) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: p.ns, Name: name}
}

func (p place) key(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: p.ns, Name: name}
}

func (p place) server(name string, options ...option) *agonesv1.GameServer {
	p.t.Helper()
	tmpl := template(options)
	gs := &agonesv1.GameServer{ObjectMeta: p.meta(name), Spec: tmpl.Spec}
	gs.Annotations = tmpl.Annotations
	p.must(p.Create(p.t.Context(), gs))
	return gs
}

func (p place) fleet(name string, replicas int32, options ...option) {
	p.t.Helper()
	p.must(p.Create(p.t.Context(), &agonesv1.Fleet{ObjectMeta: p.meta(name), Spec: agonesv1.FleetSpec{Replicas: replicas, Template: template(options)}}))
}

func (p place) servers() []agonesv1.GameServer {
	p.t.Helper()
	var list agonesv1.GameServerList
	p.must(p.List(p.t.Context(), &list, client.InNamespace(p.ns)))
	return list.Items
}

func (p place) pod(name string) *corev1.Pod {
	p.t.Helper()
	var pod corev1.Pod
	rig.Eventually(p.t, func() error { return p.Get(p.t.Context(), p.key(name), &pod) })
	return &pod
}

func (p place) patch(name, patch string) error {
	return p.Patch(p.t.Context(), &agonesv1.GameServer{ObjectMeta: p.meta(name)}, client.RawPatch(types.MergePatchType, []byte(patch)))
}

// is checks a server's state, and that its reason holds each of the texts.
func (p place) is(name string, state agonesv1.GameServerState, reason ...string) (*agonesv1.GameServer, error) {
	var gs agonesv1.GameServer
	if err := p.Get(p.t.Context(), p.key(name), &gs); err != nil {
		return nil, err
	}
	got := gs.Annotations[agonesv1.AnnotationReason]
	ok := gs.Status.State == state
	for _, text := range reason {
		ok = ok && strings.Contains(got, text)
	}
	if !ok {
		return nil, fmt.Errorf("%s is %s (%q), want %s %q", name, gs.Status.State, got, state, reason)
	}
	return &gs, nil
}

func (p place) await(name string, state agonesv1.GameServerState, reason ...string) (gs *agonesv1.GameServer) {
	p.t.Helper()
	rig.Eventually(p.t, func() (err error) {
		gs, err = p.is(name, state, reason...)
		return err
	})
	return gs
}

// awaitReady waits until exactly n servers are Ready, and each passes the check.
func (p place) awaitReady(n int, check func(*agonesv1.GameServer) bool) (ready []agonesv1.GameServer) {
	p.t.Helper()
	rig.Eventually(p.t, func() error {
		ready = nil
		for _, gs := range p.servers() {
			if gs.Status.State != agonesv1.StateReady || gs.Terminating() {
				continue
			}
			if !check(&gs) {
				return fmt.Errorf("%s is Ready on %s", gs.Name, gs.Status.NodeName)
			}
			ready = append(ready, gs)
		}
		if len(ready) != n {
			return fmt.Errorf("%d servers are Ready, want %d", len(ready), n)
		}
		return nil
	})
	return ready
}

func anywhere(*agonesv1.GameServer) bool { return true }

// awaitGone waits until a server is gone, and checks that its Pod went first.
func (p place) awaitGone(name string) {
	p.t.Helper()
	rig.Eventually(p.t, func() error {
		var gs agonesv1.GameServer
		if err := p.Get(p.t.Context(), p.key(name), &gs); !apierrors.IsNotFound(err) {
			return fmt.Errorf("%s is still there, %s (%w)", name, gs.Status.State, err)
		}
		return nil
	})
	if err := p.Get(p.t.Context(), p.key(name), &corev1.Pod{}); !apierrors.IsNotFound(err) {
		p.t.Fatalf("the Pod of %s outlived it: %v", name, err)
	}
}

// startMatch has a Ready server's game allocate itself.
func (p place) startMatch(name string) {
	p.t.Helper()
	p.await(name, agonesv1.StateReady)
	p.Annotate(p.t, p.ns, name, rig.Call, "Allocate")
	p.await(name, agonesv1.StateAllocated)
}

// allocate asks for any Ready server, and returns its name, or "" if there is none.
func (p place) allocate() string {
	p.t.Helper()
	p.AwaitAgent(p.t)
	request := &allocationv1.GameServerAllocation{ObjectMeta: p.meta("")}
	p.must(p.Create(p.t.Context(), request))
	return request.Status.GameServerName
}
