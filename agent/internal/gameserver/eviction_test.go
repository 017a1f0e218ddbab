package gameserver

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
)

func TestKarpenterIsToldToSpareWhatTheClusterAutoscalerIs(t *testing.T) {
	for name, tc := range map[string]struct {
		safe  agonesv1.EvictionSafe
		given map[string]string
		want  string
	}{
		"Never":                          {safe: agonesv1.EvictionSafeNever, want: "true"},
		"OnUpgrade":                      {safe: agonesv1.EvictionSafeOnUpgrade, want: "true"},
		"Always":                         {safe: agonesv1.EvictionSafeAlways},
		"the template spares it":         {agonesv1.EvictionSafeAlways, map[string]string{agonesv1.PodAnnotationSafeToEvict: "false"}, "true"},
		"the template gives it up":       {agonesv1.EvictionSafeNever, map[string]string{agonesv1.PodAnnotationSafeToEvict: "true"}, ""},
		"the template's own value stays": {agonesv1.EvictionSafeNever, map[string]string{agonesv1.PodAnnotationDoNotDisrupt: "30m"}, "30m"},
	} {
		t.Run(name, func(t *testing.T) {
			pod := podFor(func(gs *agonesv1.GameServer) { gs.Spec.Eviction.Safe, gs.Spec.Template.Annotations = tc.safe, tc.given })
			if got := pod.Annotations[agonesv1.PodAnnotationDoNotDisrupt]; got != tc.want {
				t.Errorf("%s = %q, want %q", agonesv1.PodAnnotationDoNotDisrupt, got, tc.want)
			}
		})
	}
}

func TestARunningPodHoldsUpADrainOnlyForAGame(t *testing.T) {
	type settings struct{ budget, autoscaler, karpenter string }
	spared, released := settings{"false", "false", "true"}, settings{"true", "true", ""}
	for name, tc := range map[string]struct {
		given snapshot
		want  settings
	}{
		"a match from before a takeover": {server(allocated), spared},
		"a failed game that still runs":  {server(unhealthyState), spared},
		"one that is to be restarted":    {server(unhealthyState, gameExited(1), restartPolicy(corev1.RestartPolicyAlways)), spared},
		"one that has exited for good":   {server(unhealthyState, gameExited(1)), released},
		"a deleted Pod is left alone":    {server(allocated, podDeleting), settings{"false", "false", ""}},
	} {
		t.Run(name, func(t *testing.T) {
			pod := tc.given.pod
			pod.Labels = map[string]string{agonesv1.LabelSafeToEvict: "false"}
			pod.Annotations[agonesv1.PodAnnotationSafeToEvict] = "false"
			TrimPod(pod)
			pod = reviseEviction(tc.given.server, pod)
			got := settings{pod.Labels[agonesv1.LabelSafeToEvict], pod.Annotations[agonesv1.PodAnnotationSafeToEvict], pod.Annotations[agonesv1.PodAnnotationDoNotDisrupt]}
			if got != tc.want {
				t.Errorf("got %+v, want %+v", got, tc.want)
			}
		})
	}
}
