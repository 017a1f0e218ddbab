package gameserver

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
)

func TestTheSidecarLeavesItsUserToThePlatformUnlessThatIsRoot(t *testing.T) {
	for name, tc := range map[string]struct {
		pod  *corev1.PodSecurityContext
		want *int64
	}{
		"the Pod has no security context": {},
		"the Pod names no user":           {pod: &corev1.PodSecurityContext{}},
		"the Pod names a user":            {pod: &corev1.PodSecurityContext{RunAsUser: new(int64(1000680000))}},
		"the Pod runs as root":            {pod: &corev1.PodSecurityContext{RunAsUser: new(int64(0))}, want: new(int64(65532))},
	} {
		t.Run(name, func(t *testing.T) {
			pod := podFor(func(gs *agonesv1.GameServer) { gs.Spec.Template.Spec.SecurityContext = tc.pod })
			if diff := cmp.Diff(tc.want, pod.Spec.InitContainers[0].SecurityContext.RunAsUser); diff != "" {
				t.Errorf("the sidecar's user (-want +got):\n%s", diff)
			}
		})
	}
}

// Istio rewrites every other kind of probe to pass through a proxy that may not have started.
func TestTheSidecarsProbesNeedNoOtherContainer(t *testing.T) {
	sidecar := podFor(func(*agonesv1.GameServer) {}).Spec.InitContainers[0]
	if sidecar.StartupProbe.Exec == nil || sidecar.LivenessProbe.Exec == nil {
		t.Errorf("the probes are %v and %v, want exec probes", sidecar.StartupProbe, sidecar.LivenessProbe)
	}
}

func TestAProbeOfAgonesSidecarReachesThisOne(t *testing.T) {
	for path, want := range map[string]int32{"/gshealthz": agonesv1.SidecarHealthPort, "/the-games-own": 8080} {
		pod := podFor(func(gs *agonesv1.GameServer) {
			gs.Spec.Template.Spec.Containers[0].LivenessProbe = &corev1.Probe{
				ProbeHandler: corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: path, Port: intstr.FromInt32(8080)}},
			}
		})
		if got := pod.Spec.Containers[0].LivenessProbe.HTTPGet.Port.IntVal; got != want {
			t.Errorf("%s is probed on port %d, want %d", path, got, want)
		}
	}
}

func TestTheSidecarsStreamBypassesIstio(t *testing.T) {
	sidecar := Sidecar{AgentAddresses: []string{"regatta-agent.regatta-system.svc:8444", "[fd00::1]:8444"}}
	for given, want := range map[string]string{"": "8444", "3306, 6379": "3306,6379,8444", "8444": "8444"} {
		pod := &corev1.Pod{}
		pod.Annotations = map[string]string{annotationMeshBypass: given}
		if sidecar.bypassMesh(pod); pod.Annotations[annotationMeshBypass] != want {
			t.Errorf("the ports %q became %q, want %q", given, pod.Annotations[annotationMeshBypass], want)
		}
	}
}

func askSidecar(path string) corev1.ProbeHandler {
	return corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: path, Port: intstr.FromInt32(9359)}}
}
