package sidecars

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	"github.com/regatta-dev/regatta/agent/internal/allocator/ledger"
)

func TestAGameSeesNoPrivateRecord(t *testing.T) {
	gs := serverIn(agonesv1.StateReady)
	batchOf(1, allocateCall(), annotationCall("map", "harbour")).applyTo(gs)
	gs.Annotations[ledger.Annotation] = "hashes of request ids"
	gs.Annotations[agonesv1.AnnotationTTLAfterFailed] = "1h"

	want := map[string]string{
		"agones.dev/last-allocated":    "2030-01-01T12:00:00Z",
		"agones.dev/sdk-map":           "harbour",
		"regatta.dev/allocated-at":     "2030-01-01T12:00:00Z",
		"regatta.dev/match-id":         "m-h6t4381xfv1t95t4",
		"regatta.dev/ttl-after-failed": "1h",
	}
	if diff := cmp.Diff(want, visible(gs).GetObjectMeta().GetAnnotations()); diff != "" {
		t.Errorf("annotations (-want +got):\n%s", diff)
	}
	if gs.Annotations[ledger.Annotation] == "" {
		t.Error("hiding the record removed it from the shared server")
	}
}

func TestAGameSeesTheHealthSettingsThatAZeroStandsFor(t *testing.T) {
	gs := serverIn(agonesv1.StateReady)
	gs.Spec.Health = agonesv1.Health{}
	if health := visible(gs).GetSpec().GetHealth(); health.GetPeriodSeconds() != 5 || health.GetFailureThreshold() != 3 {
		t.Errorf("health = %v, want the defaults", health)
	}
}

func TestGameStarted(t *testing.T) {
	running := corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}
	waiting := corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{}}
	for name, tc := range map[string]struct {
		container corev1.ContainerStatus
		want      bool
	}{
		"not while its image is pulled":   {container: corev1.ContainerStatus{Name: "game", State: waiting}},
		"not when only a neighbour runs":  {container: corev1.ContainerStatus{Name: "logs", State: running}},
		"once it runs":                    {container: corev1.ContainerStatus{Name: "game", State: running}, want: true},
		"also while it waits for restart": {container: corev1.ContainerStatus{Name: "game", State: waiting, RestartCount: 1}, want: true},
	} {
		t.Run(name, func(t *testing.T) {
			pod := &corev1.Pod{Status: corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{tc.container}}}
			pod.Annotations = map[string]string{agonesv1.AnnotationContainer: "game"}
			if got := gameStarted(pod); got != tc.want {
				t.Errorf("gameStarted = %t, want %t", got, tc.want)
			}
		})
	}
}
