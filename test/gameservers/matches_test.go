package gameservers_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	"github.com/regatta-dev/regatta/test/internal/rig"
)

const (
	onStop   = "sandbox.regatta.dev/on-stop"
	stopCode = "sandbox.regatta.dev/stop-code"
	held     = "example.com/held"
)

// hold keeps a server readable after its end, for as long as the test runs.
func (p place) hold(name string) {
	p.t.Helper()
	p.must(p.patch(name, fmt.Sprintf(`{"metadata":{"finalizers":[%q,%q]}}`, agonesv1.Finalizer, held)))
	p.t.Cleanup(func() {
		p.Kubectl(p.t, "patch", "gs", name, "-n", p.ns, "--type=merge", `--patch={"metadata":{"finalizers":[]}}`)
	})
}

// awaitEnd waits until a match has ended, and returns its cause, exit code and log tail.
func (p place) awaitEnd(name, id string) (end string) {
	p.t.Helper()
	rig.Eventually(p.t, func() error {
		var gs agonesv1.GameServer
		p.must(p.Get(p.t.Context(), p.key(name), &gs))
		for line := range strings.Lines(gs.Annotations[agonesv1.AnnotationMatchEnds]) {
			var stored struct {
				ID  string
				End struct {
					Cause, LogTail string
					ExitCode       json.Number
				}
			}
			if p.must(json.Unmarshal([]byte(line), &stored)); stored.ID == id {
				end = strings.TrimSpace(fmt.Sprintln(stored.End.Cause, stored.End.ExitCode, stored.End.LogTail))
				return nil
			}
		}
		return fmt.Errorf("match %q has not ended: %v", id, gs.Annotations)
	})
	return end
}

func (p place) awaitEvent(name, message string) {
	p.t.Helper()
	rig.Eventually(p.t, func() error {
		var events corev1.EventList
		p.must(p.List(p.t.Context(), &events, client.InNamespace(p.ns), client.MatchingFields{"involvedObject.name": name, "type": corev1.EventTypeWarning}))
		if !slices.ContainsFunc(events.Items, func(e corev1.Event) bool { return strings.HasSuffix(e.Message, message) }) {
			return fmt.Errorf("%s has no Warning that ends in %q", name, message)
		}
		return nil
	})
}

func TestEachEndHasItsTrueCause(t *testing.T) {
	t.Parallel()
	type deed = func(p place, name string)
	pod := func(key, value string) deed {
		return func(p place, name string) { p.Annotate(p.t, p.ns, name, key, value) }
	}
	deletePod := func(options ...client.DeleteOption) deed {
		return func(p place, name string) { p.must(p.Delete(p.t.Context(), p.pod(name), options...)) }
	}
	evict := func(p place, name string) {
		p.must(p.SubResource("eviction").Create(p.t.Context(), p.pod(name), &policyv1.Eviction{}))
	}
	byHand := func(p place, name string) { p.must(p.patch(name, `{"status":{"state":"Ready"}}`)) }
	evictable := func(_ *metav1.ObjectMeta, spec *agonesv1.GameServerSpec) {
		spec.Eviction = &agonesv1.Eviction{Safe: agonesv1.EvictionSafeAlways}
	}
	quiet := withPod(func(pod *corev1.PodSpec) {
		pod.Containers[0].TerminationMessagePolicy = corev1.TerminationMessageReadFile
	})
	polite := []option{behaving(onStop, "Shutdown"), behaving(rig.StopAfter, "2s")}
	cases := map[string]struct {
		options []option
		deed    deed
		// event ends that of a Warning, if there is to be one.
		want, event string
	}{
		"ready-again":      {deed: pod(rig.Call, "Ready"), want: "FINISHED"},
		"reserved":         {deed: pod(rig.Call, "Reserve 0s"), want: "FINISHED"},
		"shutdown":         {deed: pod(rig.Call, "Shutdown"), want: "FINISHED"},
		"clean-exit":       {deed: pod(rig.Exit, "0"), want: "FINISHED 0"},
		"crash":            {deed: pod(rig.Exit, "3"), want: "CRASHED 3 last words", event: ": CRASHED, exit code 3"},
		"crash-own-policy": {options: []option{quiet}, deed: pod(rig.Exit, "3"), want: "CRASHED 3"},
		"out-of-memory":    {deed: pod(rig.OOMKill, "true"), want: "OUT_OF_MEMORY 137 last words"},
		"hang":             {deed: pod(rig.Unhealthy, "true"), want: "UNHEALTHY", event: "Health check failure: UNHEALTHY"},
		"pod-deleted":      {options: []option{behaving(stopCode, "143")}, deed: deletePod(), want: "OPERATOR 143 last words"},
		"pod-forced":       {options: []option{behaving(rig.StopAfter, "never")}, deed: deletePod(client.GracePeriodSeconds(0)), want: "OPERATOR"},
		"evicted-exits":    {options: []option{evictable}, deed: evict, want: "EVICTED 0"},
		"evicted-calls":    {options: append(polite, evictable), deed: evict, want: "EVICTED"},
		"kubelet-evicts":   {options: []option{behaving(stopCode, "143")}, deed: pod(rig.Fail, "Evicted"), want: "EVICTED 143 last words"},
		"by-hand":          {deed: byHand, want: "OPERATOR"},
		"over-time": {
			deed: func(p place, name string) {
				p.must(p.patch(name, fmt.Sprintf(`{"metadata":{"annotations":{%q:"3s"}}}`, agonesv1.AnnotationMaxMatchDuration)))
			},
			want: "TIMED_OUT", event: "Match timed out: TIMED_OUT",
		},
	}
	p := newPlace(t)
	for name, tc := range cases {
		p.server(name, append(tc.options, behaving(rig.Log, "last words"))...)
	}
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := place{Cluster: p.Cluster, t: t, ns: p.ns}
			p.startMatch(name)
			p.hold(name)
			id := p.await(name, agonesv1.StateAllocated).Annotations[agonesv1.AnnotationMatchID]
			tc.deed(p, name)
			if got := p.awaitEnd(name, id); got != tc.want {
				t.Errorf("the match ended as %q, want %q", got, tc.want)
			}
			if tc.event != "" {
				p.awaitEvent(name, tc.event+", match "+id)
			}
		})
	}
}

func TestTheRecordGivesWayToAnnotationsThatFillTheServer(t *testing.T) {
	t.Parallel()
	p := newPlace(t)
	p.server("full", behaving(rig.Log, strings.Repeat("x", 2000)), annotated("filler", strings.Repeat("x", apivalidation.TotalAnnotationSizeLimitB-1500)))
	p.await("full", agonesv1.StateReady)
	if got := p.allocate(); got != "full" {
		t.Fatalf("the allocation gave %q", got)
	}
	id := p.await("full", agonesv1.StateAllocated).Annotations[agonesv1.AnnotationMatchID]
	p.Annotate(t, p.ns, "full", rig.Exit, "3")
	if got := p.awaitEnd("full", id); got != "CRASHED 3" {
		t.Errorf("the match ended as %.30q, want a crash with no log tail", got)
	}
	if err := p.patch("full", fmt.Sprintf(`{"metadata":{"annotations":{%q:"long"}}}`, agonesv1.AnnotationMaxMatchDuration)); err == nil || !strings.Contains(err.Error(), "must be durations") {
		t.Errorf("a limit that is no duration gave %v", err)
	}
}
