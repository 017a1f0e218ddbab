package gameservers_test

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	"github.com/regatta-dev/regatta/test/internal/rig"
)

func TestTheEndOfAGameIsNoticed(t *testing.T) {
	t.Parallel()
	shipper := withPod(func(pod *corev1.PodSpec) {
		pod.Containers = append(pod.Containers, corev1.Container{Name: "log-shipper", Image: "shipper"})
	})
	restarting := withPod(func(pod *corev1.PodSpec) { pod.RestartPolicy = corev1.RestartPolicyAlways })
	for name, tc := range map[string]struct {
		options    []option
		key, value string
		// reason is that of the Unhealthy server; empty if it is to be deleted.
		reason string
	}{
		"a crash":                           {key: rig.Exit, value: "3", reason: "Crashed: container game exited with code 3"},
		"a crash beside a log shipper":      {options: []option{shipper}, key: rig.Exit, value: "1", reason: "Crashed: "},
		"a crash that is restarted":         {options: []option{restarting, behaving(rig.ExitRuns, "1")}, key: rig.Exit, value: "1", reason: "Crashed: "},
		"an eviction":                       {key: rig.Fail, value: "Evicted", reason: "PodFailed: Evicted"},
		"a clean exit":                      {key: rig.Exit, value: "0"},
		"a clean exit beside a log shipper": {options: []option{shipper}, key: rig.Exit, value: "0"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newPlace(t)
			p.server("a", tc.options...)
			p.startMatch("a")
			p.Annotate(t, p.ns, "a", tc.key, tc.value)
			if tc.reason == "" {
				p.awaitGone("a")
			} else {
				p.await("a", agonesv1.StateUnhealthy, tc.reason)
			}
		})
	}
}

func TestAServerWhosePodIsDeletedIsReplaced(t *testing.T) {
	t.Parallel()
	p := newPlace(t)
	p.server("single")
	p.startMatch("single")
	p.must(p.Delete(t.Context(), p.pod("single")))
	p.await("single", agonesv1.StateUnhealthy, "PodDeleted: ")

	p.fleet("arena", 2)
	lost := p.awaitReady(2, anywhere)[0].Name
	p.must(p.Delete(t.Context(), p.pod(lost)))
	p.awaitGone(lost)
	p.awaitReady(2, anywhere)
}

func TestAPodThatFailsBeforeAnyContainerStartsIsReplaced(t *testing.T) {
	t.Parallel()
	p := newPlace(t)
	p.fleet("arena", 1, behaving(rig.Pull, "1h"))
	var first string
	rig.Eventually(t, func() error {
		all := p.servers()
		if len(all) != 1 {
			return fmt.Errorf("there are %d servers", len(all))
		}
		first = all[0].Name
		_, err := p.is(first, agonesv1.StateScheduled)
		return err
	})
	p.Annotate(t, p.ns, first, rig.Fail, "OutOfcpu")
	p.awaitGone(first)
	rig.Eventually(t, func() error {
		if all := p.servers(); len(all) != 1 || !all[0].Live() {
			return fmt.Errorf("there are %d servers, want one replacement", len(all))
		}
		return nil
	})
}

func TestAFleetShowsWhyItsServersDoNotStart(t *testing.T) {
	t.Parallel()
	p := newPlace(t)
	p.fleet("no-account", 1, withPod(func(pod *corev1.PodSpec) { pod.ServiceAccountName = "missing" }))
	p.fleet("no-image", 1, behaving(rig.Pull, "never"))
	for fleet, want := range map[string]string{"no-account": `"missing" not found`, "no-image": agonesv1.CauseImagePullFailed} {
		rig.Eventually(t, func() error {
			if got := p.Kubectl(t, "get", "fleet", fleet, "-n", p.ns, "-o", "jsonpath={.status.conditions[*]['reason','message']}"); !strings.Contains(got, want) {
				return fmt.Errorf("the conditions of %s say %q, want %q", fleet, got, want)
			}
			return nil
		})
	}
}
