package gameservers_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	"github.com/regatta-dev/regatta/test/internal/rig"
)

func TestAServerStartsServesAndGoesWithItsPod(t *testing.T) {
	t.Parallel()
	p := newPlace(t)
	watch, err := p.Watch(t.Context(), &agonesv1.GameServerList{}, client.InNamespace(p.ns))
	p.must(err)
	defer watch.Stop()

	p.server("a", behaving(rig.ReadyAfter, "never"))
	p.await("a", agonesv1.StateScheduled)
	p.Annotate(t, p.ns, "a", rig.Call, "Ready")
	gs := p.await("a", agonesv1.StateReady)
	pod := p.pod("a")
	port := pod.Spec.Containers[0].Ports[0].HostPort
	if gs.Status.NodeName != pod.Spec.NodeName || gs.Status.Address != pod.Status.HostIP || gs.Status.Ports[0].Port != port {
		t.Errorf("status = %+v, want port %d of %s at %s", gs.Status, port, pod.Spec.NodeName, pod.Status.HostIP)
	}
	if gs.Labels != nil {
		t.Errorf("a single server has the labels %v", gs.Labels)
	}
	table := strings.Fields(p.Kubectl(t, "get", "gs", "-n", p.ns, "--field-selector=status.state=Ready"))
	want := []string{"NAME", "STATE", "ADDRESS", "PORT", "NODE", "AGE", "a", "Ready", gs.Status.Address, fmt.Sprint(port), gs.Status.NodeName}
	if !slices.Equal(table[:len(table)-1], want) {
		t.Errorf("kubectl printed %v, want %v", table, want)
	}

	p.startMatch("a")
	p.Annotate(t, p.ns, "a", rig.Call, "Shutdown")
	p.awaitGone("a")

	var states []agonesv1.GameServerState
	for event := range watch.ResultChan() {
		if states = append(states, event.Object.(*agonesv1.GameServer).Status.State); event.Type == "DELETED" {
			break
		}
	}
	// Starting is passed over if the Pod has its node before the agent looks again.
	states = slices.DeleteFunc(slices.Compact(states), func(s agonesv1.GameServerState) bool { return s == agonesv1.StateStarting })
	if got := fmt.Sprint(states); got != "[PortAllocation Creating Scheduled Ready Allocated Shutdown]" {
		t.Errorf("the server went through %s", got)
	}
	rig.Eventually(t, func() error {
		events := p.Kubectl(t, "get", "events", "-n", p.ns, "-o", `jsonpath={range .items[*]}{.reason}: {.message}{"\n"}{end}`)
		for _, want := range []string{"PortAllocation: Port allocated", "Creating: Pod a created", "Scheduled: Address and port populated", "Shutdown: Deleting Pod a"} {
			if !strings.Contains(events, want) {
				return fmt.Errorf("no event %q in:\n%s", want, events)
			}
		}
		return nil
	})
}

func TestASettledServerIsNotWritten(t *testing.T) {
	t.Parallel()
	p := newPlace(t)
	p.server("a")
	var settled *agonesv1.GameServer
	rig.Eventually(t, func() (err error) {
		if settled, err = p.is("a", agonesv1.StateReady); err == nil && !strings.Contains(fmt.Sprint(settled.Status.Addresses), "PodIP") {
			return fmt.Errorf("no Pod address among %v", settled.Status.Addresses)
		}
		return err
	})
	rig.Consistently(t, 12*time.Second, func() error {
		gs, err := p.is("a", agonesv1.StateReady)
		if err == nil && gs.ResourceVersion != settled.ResourceVersion {
			return fmt.Errorf("it was written again: %+v", gs)
		}
		return err
	})
}

func TestAStateThatAClientWritesIsObeyed(t *testing.T) {
	t.Parallel()
	p := newPlace(t)
	p.server("a", behaving(rig.ReadyAfter, "never"))
	p.must(p.patch("a", `{"status":{"state":"RequestReady"}}`))
	if gs := p.await("a", agonesv1.StateReady); gs.Status.Address == "" || gs.Status.Ports[0].Port == 0 {
		t.Errorf("Ready with the status %+v", gs.Status)
	}

	until := time.Now().Add(2 * time.Second).UTC().Truncate(time.Second)
	p.must(p.patch("a", `{"status":{"state":"Reserved","reservedUntil":"`+until.Format(time.RFC3339)+`"}}`))
	if gs := p.await("a", agonesv1.StateReady); time.Now().Before(until) || gs.Status.ReservedUntil != nil {
		t.Errorf("a reservation until %s ended at %s, leaving %v", until, time.Now(), gs.Status.ReservedUntil)
	}

	p.must(p.patch("a", `{"status":{"state":"Shutdown"}}`))
	p.awaitGone("a")
}

func TestADevelopmentServerIsReadyWithoutAPod(t *testing.T) {
	t.Parallel()
	p := newPlace(t)
	gs := p.server("a", annotated(agonesv1.AnnotationDevAddress, "192.0.2.7"),
		withPorts(agonesv1.GameServerPort{Name: "game", PortPolicy: agonesv1.PortPolicyStatic, HostPort: 17654, ContainerPort: 7654}))
	status := p.await("a", agonesv1.StateReady).Status
	if got := fmt.Sprint(status.Address, " ", status.NodeName, " ", status.Addresses, status.Ports); got != "192.0.2.7 192.0.2.7 [{InternalIP 192.0.2.7}] [{game 17654}]" {
		t.Errorf("the server is at %s", got)
	}
	if got := p.allocate(); got != "a" {
		t.Errorf("allocated %q, want a", got)
	}
	if pods := p.Kubectl(t, "get", "pods", "-n", p.ns, "-o", "name"); pods != "" {
		t.Errorf("there are Pods: %s", pods)
	}
	p.must(p.Delete(t.Context(), gs))
	p.awaitGone("a")
}

func TestAWaitingServerSaysWhy(t *testing.T) {
	t.Parallel()
	p := newPlace(t)
	p.server("slow-pull", behaving(rig.Pull, "1h"))
	p.server("no-image", behaving(rig.Pull, "never"))
	p.server("silent", behaving(rig.ReadyAfter, "never"))
	p.server("no-node", withPod(func(pod *corev1.PodSpec) { pod.NodeSelector = map[string]string{"pool": "none"} }))
	p.server("no-account", withPod(func(pod *corev1.PodSpec) { pod.ServiceAccountName = "missing" }))

	p.await("no-image", agonesv1.StateScheduled, "ImagePullFailed: container game")
	p.await("no-node", agonesv1.StateStarting, "Unschedulable: ", "node affinity/selector")
	p.await("slow-pull", agonesv1.StateScheduled, "WaitingForContainer: ")
	p.await("silent", agonesv1.StateScheduled, "WaitingForReady: ")
	if gs := p.await("no-account", agonesv1.StateError, "PodRefused: ", `"missing" not found`); gs.Annotations[agonesv1.AnnotationErroredAt] == "" {
		t.Error("the Error server does not say since when")
	}
	if wide := p.Kubectl(t, "get", "gs", "silent", "-n", p.ns, "-o", "wide"); !strings.Contains(wide, "has not called Ready") {
		t.Errorf("kubectl -o wide printed:\n%s", wide)
	}

	p.Annotate(t, p.ns, "no-image", rig.Pull, "")
	if gs := p.await("no-image", agonesv1.StateReady); gs.Reason() != (agonesv1.Reason{}) {
		t.Errorf("a Ready server still says %q", gs.Reason())
	}
}

func TestAServerWaitsOutAQuota(t *testing.T) {
	t.Parallel()
	p := newPlace(t)
	quota := &corev1.ResourceQuota{ObjectMeta: p.meta("pods"), Spec: corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{"pods": resource.MustParse("0")}}}
	p.must(p.Create(t.Context(), quota))
	p.Kubectl(t, "wait", "quota/pods", "-n", p.ns, "--for=jsonpath={.status.hard.pods}=0", "--timeout=2m")
	p.server("a")
	p.await("a", agonesv1.StateCreating, "QuotaExceeded: ")
	// This is what applying the manifest again does to the ports.
	p.must(p.patch("a", `{"spec":{"ports":[{"name":"default","containerPort":7654}]}}`))
	p.must(p.Delete(t.Context(), quota))
	published := p.await("a", agonesv1.StateReady).Status.Ports[0].Port
	if opened := p.pod("a").Spec.Containers[0].Ports[0].HostPort; published == 0 || published != opened {
		t.Errorf("the server publishes port %d, and its Pod opens %d", published, opened)
	}
}

func TestOneOffServersCleanUpAfterThemselvesOnlyWhenAskedTo(t *testing.T) {
	t.Parallel()
	p := newPlace(t)
	ttl := annotated(agonesv1.AnnotationTTLAfterFailed, "1s")
	deadline := annotated(agonesv1.AnnotationStartDeadline, "2s")
	p.server("kept-waiting", behaving(rig.Pull, "never"))
	p.server("kept-failed", behaving(rig.Exit, "1"))
	p.server("kept-late", behaving(rig.Pull, "never"), deadline)
	p.server("never-starts", behaving(rig.Pull, "never"), deadline, ttl)
	p.server("crashes", behaving(rig.Exit, "1"), ttl)
	p.server("refused", withPod(func(pod *corev1.PodSpec) { pod.ServiceAccountName = "missing" }), ttl)
	p.server("healthy", ttl)

	for _, name := range []string{"never-starts", "crashes", "refused"} {
		p.awaitGone(name)
	}
	p.await("kept-late", agonesv1.StateUnhealthy, "StartDeadlineExceeded: ")
	p.await("kept-failed", agonesv1.StateUnhealthy, "Crashed: ")
	p.await("kept-waiting", agonesv1.StateScheduled)
	p.await("healthy", agonesv1.StateReady)

	p.Kubectl(t, "annotate", "gs", "kept-failed", "-n", p.ns, agonesv1.AnnotationTTLAfterFailed+"=0")
	p.awaitGone("kept-failed")
}
