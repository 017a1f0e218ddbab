package gameserver

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
)

func TestStageOf(t *testing.T) {
	always := restartPolicy(corev1.RestartPolicyAlways)
	marked := func(status corev1.ConditionStatus) option {
		return func(s *snapshot) {
			s.pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.DisruptionTarget, Status: status, Reason: corev1.PodReasonPreemptionByScheduler}}
		}
	}
	for name, tc := range map[string]struct {
		options []option
		want    PodStage
	}{
		"running":                       {nil, PodRunning},
		"not yet reported as running":   {[]option{gameWaiting(""), func(s *snapshot) { s.pod.Status.Phase = corev1.PodPending }}, PodPending},
		"being deleted":                 {[]option{podDeleting}, PodStopping},
		"evicted by the kubelet":        {[]option{podFailed("Evicted")}, PodStopping},
		"its game has exited":           {[]option{gameExited(0)}, PodStopping},
		"about to be preempted":         {[]option{marked(corev1.ConditionTrue)}, PodInterrupted},
		"spared after all":              {[]option{marked(corev1.ConditionFalse)}, PodRunning},
		"its game is to be restarted":   {[]option{always, gameExited(0)}, PodInterrupted},
		"the restart is being held off": {[]option{always, restartedAgo(0), gameWaiting("CrashLoopBackOff")}, PodInterrupted},
		"its game has been restarted":   {[]option{always, restartedAgo(time.Second)}, PodRunning},
	} {
		t.Run(name, func(t *testing.T) {
			pod := server(allocated, tc.options...).pod
			TrimPod(pod)
			if got := StageOf(pod); got != tc.want {
				t.Errorf("StageOf() = %d, want %d", got, tc.want)
			}
		})
	}
}
