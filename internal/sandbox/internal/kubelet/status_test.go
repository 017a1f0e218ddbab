package kubelet

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func podWithSidecar() *corev1.Pod {
	return &corev1.Pod{Spec: corev1.PodSpec{
		InitContainers: []corev1.Container{{Name: "sidecar", RestartPolicy: new(corev1.ContainerRestartPolicyAlways)}},
		Containers:     []corev1.Container{{Name: "game"}},
	}}
}

type event func(*podState)

func runs(name string) event {
	return func(s *podState) {
		markRunning(s.containers[name], "id", 1, metav1.Time{})
		s.containers[name].Ready = true
	}
}

func exits(name string, code int32) event {
	return func(s *podState) {
		markExited(s.containers[name], corev1.ContainerStateTerminated{ExitCode: code}, metav1.Time{})
	}
}

func finishes(s *podState) { s.finished = true }
func evicted(s *podState)  { s.failure = &ReasonError{Reason: "Evicted"} }

func TestPhaseAndReadiness(t *testing.T) {
	type outcome struct {
		Phase     corev1.PodPhase
		Ready     bool
		Disrupted bool
		Reason    string
	}
	sidecar, game := runs("sidecar"), runs("game")
	for name, tc := range map[string]struct {
		events []event
		want   outcome
	}{
		"a sidecar alone leaves the Pod pending":     {[]event{sidecar}, outcome{Phase: corev1.PodPending}},
		"it is ready when every container is":        {[]event{sidecar, game}, outcome{Phase: corev1.PodRunning, Ready: true}},
		"a crashed sidecar makes it unready":         {[]event{sidecar, game, exits("sidecar", 1)}, outcome{Phase: corev1.PodRunning}},
		"it runs until the sidecar has stopped":      {[]event{sidecar, game, exits("game", 0)}, outcome{Phase: corev1.PodRunning}},
		"the sidecar's exit code does not count":     {[]event{sidecar, game, exits("game", 0), exits("sidecar", 137), finishes}, outcome{Phase: corev1.PodSucceeded}},
		"the game's exit code does":                  {[]event{sidecar, game, exits("game", 3), exits("sidecar", 0), finishes}, outcome{Phase: corev1.PodFailed}},
		"stopped before the game ran, it has failed": {[]event{sidecar, exits("sidecar", 0), finishes}, outcome{Phase: corev1.PodFailed}},
		"an eviction fails a game that is killed":    {[]event{sidecar, game, evicted, exits("game", 137), finishes}, outcome{Phase: corev1.PodFailed, Reason: "Evicted", Disrupted: true}},
		"and only marks one that exits cleanly":      {[]event{sidecar, game, evicted, exits("game", 0), finishes}, outcome{Phase: corev1.PodSucceeded, Disrupted: true}},
	} {
		t.Run(name, func(t *testing.T) {
			pod := podWithSidecar()
			state := newPodState(pod, "127.0.0.1")
			for _, happen := range tc.events {
				happen(&state)
			}
			status := state.status(pod, now())
			got := outcome{Phase: status.Phase, Reason: status.Reason}
			for _, c := range status.Conditions {
				got.Ready = got.Ready || c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
				got.Disrupted = got.Disrupted || c.Reason == corev1.PodReasonTerminationByKubelet
			}
			if diff := cmp.Diff(tc.want, got); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func TestTimeAloneChangesNoStatus(t *testing.T) {
	pod := podWithSidecar()
	state := newPodState(pod, "127.0.0.1")
	runs("sidecar")(&state)
	pod.Status = state.status(pod, now())
	if diff := cmp.Diff(pod.Status, state.status(pod, metav1.NewTime(time.Now().Add(time.Hour)))); diff != "" {
		t.Errorf("an idle Pod would be written again (-first +later):\n%s", diff)
	}
}

func TestRestartsBackOffUpToABound(t *testing.T) {
	for runs, want := range map[int]time.Duration{1: 0, 2: time.Second, 3: 2 * time.Second, 7: 30 * time.Second, 1000: 30 * time.Second} {
		if got := restartDelay(runs); got != want {
			t.Errorf("restartDelay(%d) = %s, want %s", runs, got, want)
		}
	}
}

func TestATerminationMessageIsTheEndOfTheLog(t *testing.T) {
	for name, tc := range map[string]struct{ log, want string }{
		"a short log":   {"a\nb", "a\nb"},
		"many lines":    {"first\n" + strings.Repeat("x\n", 80), strings.Repeat("x\n", 80)},
		"one long line": {"first" + strings.Repeat("x", 2048), strings.Repeat("x", 2048)},
	} {
		if got := terminationMessage(tc.log); got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}
