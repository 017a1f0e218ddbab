package gameserver

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
)

func podFor(change func(*agonesv1.GameServer)) *corev1.Pod {
	gs := server(creating).server
	change(gs)
	return buildPod(gs, &Sidecar{Image: "sidecar", AgentCA: func() []byte { return []byte("ca") }})
}

func TestEvictionSettings(t *testing.T) {
	for name, tc := range map[string]struct {
		safe                     agonesv1.EvictionSafe
		given, annotation, label string
	}{
		"Never":                             {safe: agonesv1.EvictionSafeNever, annotation: "false", label: "false"},
		"OnUpgrade":                         {safe: agonesv1.EvictionSafeOnUpgrade, annotation: "false", label: "true"},
		"Always":                            {safe: agonesv1.EvictionSafeAlways, annotation: "true", label: "true"},
		"the template's true means Always":  {safe: agonesv1.EvictionSafeNever, given: "true", annotation: "true", label: "true"},
		"the template's false is respected": {safe: agonesv1.EvictionSafeAlways, given: "false", annotation: "false", label: "true"},
	} {
		t.Run(name, func(t *testing.T) {
			pod := podFor(func(gs *agonesv1.GameServer) {
				gs.Spec.Eviction.Safe = tc.safe
				if tc.given != "" {
					gs.Spec.Template.Annotations = map[string]string{agonesv1.PodAnnotationSafeToEvict: tc.given}
				}
			})
			annotation, label := pod.Annotations[agonesv1.PodAnnotationSafeToEvict], pod.Labels[agonesv1.LabelSafeToEvict]
			if annotation != tc.annotation || label != tc.label {
				t.Errorf("annotation, label = %s, %s, want %s, %s", annotation, label, tc.annotation, tc.label)
			}
		})
	}
}

func TestPortsGoToTheirContainers(t *testing.T) {
	pod := podFor(func(gs *agonesv1.GameServer) {
		gs.Spec.Template.Spec.Containers[0].Ports = []corev1.ContainerPort{{Name: "own", ContainerPort: 1}}
		gs.Spec.Template.Spec.InitContainers = []corev1.Container{{Name: "voice", RestartPolicy: new(corev1.ContainerRestartPolicyAlways)}}
		gs.Spec.Ports = []agonesv1.GameServerPort{
			{PortPolicy: agonesv1.PortPolicyNone, ContainerPort: 2},
			{PortPolicy: agonesv1.PortPolicyPassthrough, ContainerPort: 7003, HostPort: 7003},
			{Container: "voice", ContainerPort: 4, HostPort: 7004, Protocol: corev1.ProtocolTCP},
		}
	})
	got := [][]corev1.ContainerPort{pod.Spec.Containers[0].Ports, pod.Spec.InitContainers[1].Ports}
	want := [][]corev1.ContainerPort{
		{{Name: "own", ContainerPort: 1}, {ContainerPort: 2, Protocol: "UDP"}, {ContainerPort: 7003, HostPort: 7003, Protocol: "UDP"}},
		{{ContainerPort: 4, HostPort: 7004, Protocol: "TCP"}},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("ports (-want +got):\n%s", diff)
	}
	if got := pod.Annotations[annotationPassthrough]; got != `{"game":[2]}` {
		t.Errorf("passthrough annotation = %s, want the game's third port", got)
	}
}

func TestEveryContainerLearnsTheSDKPortsAndOnlyTheSidecarItsIdentity(t *testing.T) {
	pod := podFor(func(gs *agonesv1.GameServer) {
		gs.Spec.SDKServer.GRPCPort = 5000
		gs.Spec.Template.Spec.InitContainers = []corev1.Container{{Name: "setup", Env: []corev1.EnvVar{{Name: "AGONES_SDK_GRPC_PORT", Value: "1"}}}}
	})
	if first := pod.Spec.InitContainers[0]; first.Name != agonesv1.SidecarContainer || !slices.Contains(first.Args, "--grpc-port=5000") {
		t.Errorf("the first init container is %s %v, want the sidecar on port 5000", first.Name, first.Args)
	}
	want := []corev1.EnvVar{{Name: "AGONES_SDK_GRPC_PORT", Value: "5000"}, {Name: "AGONES_SDK_HTTP_PORT", Value: "9358"}}
	for _, container := range containers(&pod.Spec)[1:] {
		if !slices.Equal(container.Env, want) || len(container.VolumeMounts) > 0 {
			t.Errorf("%s has env %v and mounts %v, want %v and none", container.Name, container.Env, container.VolumeMounts, want)
		}
	}
}

func TestOnlyANamedAccountGetsAToken(t *testing.T) {
	if mount := podFor(func(*agonesv1.GameServer) {}).Spec.AutomountServiceAccountToken; mount == nil || *mount {
		t.Error("a Pod that names no account would be given a token")
	}
	named := podFor(func(gs *agonesv1.GameServer) { gs.Spec.Template.Spec.ServiceAccountName = "mine" })
	if named.Spec.AutomountServiceAccountToken != nil {
		t.Error("a Pod that names its account had its token setting changed")
	}
}

func TestTheGameIsProbedUnlessItHasItsOwnProbeOrNoHealthCheck(t *testing.T) {
	probe := func(change func(*agonesv1.GameServer)) *corev1.Probe {
		return podFor(change).Spec.Containers[0].LivenessProbe
	}
	want := &corev1.Probe{ProbeHandler: askSidecar("/gshealthz"), InitialDelaySeconds: 5, PeriodSeconds: 5, FailureThreshold: 3}
	if diff := cmp.Diff(want, probe(func(*agonesv1.GameServer) {})); diff != "" {
		t.Errorf("probe (-want +got):\n%s", diff)
	}
	own := &corev1.Probe{PeriodSeconds: 42}
	if got := probe(func(gs *agonesv1.GameServer) { gs.Spec.Template.Spec.Containers[0].LivenessProbe = own }); !cmp.Equal(got, own) {
		t.Errorf("the game's own probe became %v", got)
	}
	if got := probe(func(gs *agonesv1.GameServer) { gs.Spec.Health.Disabled = true }); got != nil {
		t.Errorf("with health disabled the game has probe %v", got)
	}
}
