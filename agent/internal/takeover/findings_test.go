package takeover

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	autoscalingv1 "github.com/regatta-dev/regatta/agent/api/autoscaling/v1"
)

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: "games", Name: name} }

func cpu(amount string) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(amount), corev1.ResourceMemory: resource.MustParse("1Gi")}
}

// plainCluster has a Fleet and a single server about which there is nothing to say.
func plainCluster() *Snapshot {
	spec := agonesv1.GameServerSpec{Template: corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "game", Image: "game"}}}}}
	s := &Snapshot{}
	s.fleets.Items = []agonesv1.Fleet{{ObjectMeta: named("arena")}}
	s.fleets.Items[0].Spec.Template.Spec = *spec.DeepCopy()
	s.servers.Items = []agonesv1.GameServer{{ObjectMeta: named("world"), Spec: spec, Status: agonesv1.GameServerStatus{State: agonesv1.StateReady, NodeName: "node"}}}
	s.budgets.Items = []metav1.PartialObjectMetadata{{ObjectMeta: named("budget")}}
	s.accounts.Items = []corev1.ServiceAccount{{ObjectMeta: named("agones-sdk")}}
	s.nodes.Items = []corev1.Node{{ObjectMeta: metav1.ObjectMeta{Name: "node"}, Status: corev1.NodeStatus{
		Allocatable: cpu("1"),
		Addresses:   []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "192.0.2.1"}},
		Conditions:  []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
	}}}
	return s
}

func inFleet(change func(*corev1.PodSpec)) func(*Snapshot) {
	return func(s *Snapshot) { change(&s.fleets.Items[0].Spec.Template.Spec.Template.Spec) }
}

func probing(path string, port int32) func(*Snapshot) {
	return inFleet(func(pod *corev1.PodSpec) {
		pod.Containers[0].LivenessProbe = &corev1.Probe{ProbeHandler: corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: path, Port: intstr.FromInt32(port)}}}
	})
}

func withAutoscalers(names ...string) func(*Snapshot) {
	return func(s *Snapshot) {
		for _, name := range names {
			autoscaler := autoscalingv1.FleetAutoscaler{ObjectMeta: named(name)}
			autoscaler.Spec.FleetName = "arena"
			autoscaler.Spec.Policy.Rule = autoscalingv1.Rule{Type: autoscalingv1.PolicyBuffer, Buffer: &autoscalingv1.BufferPolicy{BufferSize: intstr.FromInt32(1), MaxReplicas: 5}}
			s.autoscalers.Items = append(s.autoscalers.Items, autoscaler)
		}
	}
}

func TestWhatWillNotDifferIsNotNamed(t *testing.T) {
	for name, change := range map[string]func(*Snapshot){
		"a plain cluster":                  func(*Snapshot) {},
		"a probe that follows the sidecar": probing("/gshealthz", 8080),
		"room in Agones's own node pool": func(s *Snapshot) {
			s.nodes.Items[0].Spec.Taints = []corev1.Taint{{Key: "agones.dev/agones-system", Effect: corev1.TaintEffectNoExecute}}
		},
		"a server that its set's template stands for": func(s *Snapshot) {
			gs := &s.servers.Items[0]
			gs.OwnerReferences = []metav1.OwnerReference{{APIVersion: "agones.dev/v1", Kind: "GameServerSet", Controller: new(true)}}
			gs.Spec.Template.Spec.RestartPolicy = corev1.RestartPolicyAlways
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := plainCluster()
			if change(s); len(s.Findings()) > 0 {
				t.Errorf("findings = %+v, want none", s.Findings())
			}
		})
	}
}

func TestADrawnPortIsNoFaultOfItsServer(t *testing.T) {
	s := plainCluster()
	s.servers.Items[0].Spec.Ports = []agonesv1.GameServerPort{{PortPolicy: agonesv1.PortPolicyPassthrough, ContainerPort: 7001, HostPort: 7001}}
	if findings := s.admission(); len(findings) > 0 {
		t.Errorf("findings = %+v, want none", findings)
	}
}

func TestWhatWillDifferIsNamed(t *testing.T) {
	arena, world := []string{"Fleet games/arena"}, []string{"GameServer games/world"}
	for name, tc := range map[string]struct {
		change func(*Snapshot)
		want   Finding // with a part of its problem
	}{
		"Windows by selector": {
			inFleet(func(pod *corev1.PodSpec) { pod.NodeSelector = map[string]string{"kubernetes.io/os": "windows"} }),
			Finding{Blocking: true, Problem: "Windows", Objects: arena},
		},
		"Windows by the Pod's os": {
			func(s *Snapshot) { s.servers.Items[0].Spec.Template.Spec.OS = &corev1.PodOS{Name: corev1.Windows} },
			Finding{Blocking: true, Problem: "Windows", Objects: world},
		},
		"Windows by affinity": {
			inFleet(func(pod *corev1.PodSpec) {
				rule := corev1.NodeSelectorRequirement{Key: "kubernetes.io/os", Operator: corev1.NodeSelectorOpIn, Values: []string{"windows"}}
				required := &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{rule}}}}
				pod.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: required}}
			}),
			Finding{Blocking: true, Problem: "Windows", Objects: arena},
		},
		"Agones's volume": {
			inFleet(func(pod *corev1.PodSpec) { pod.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "empty"}} }),
			Finding{Blocking: true, Problem: `"empty"`, Objects: arena},
		},
		"a probe of Agones's sidecar": {probing("/healthz", 8080), Finding{Blocking: true, Problem: "port 8080", Objects: arena}},
		"a probe of the game's own":   {probing("/alive", 9000), Finding{Problem: "health pings", Objects: arena}},
		"a game that is restarted": {
			inFleet(func(pod *corev1.PodSpec) { pod.RestartPolicy = corev1.RestartPolicyOnFailure }),
			Finding{Problem: "restart", Objects: arena},
		},
		"pull Secrets on Agones's account": {
			func(s *Snapshot) {
				s.accounts.Items[0].ImagePullSecrets = []corev1.LocalObjectReference{{Name: "registry"}}
			},
			Finding{Problem: "agones-sdk", Objects: slices.Concat(arena, world)},
		},
		"a mistake that admission warns of": {
			func(s *Snapshot) {
				s.fleets.Items[0].Spec.Template.Spec.Ports = []agonesv1.GameServerPort{{PortPolicy: agonesv1.PortPolicyStatic, ContainerPort: 7654}}
			},
			Finding{Problem: "hostPort", Objects: arena},
		},
		"a Distributed Fleet": {
			func(s *Snapshot) { s.fleets.Items[0].Spec.Scheduling = agonesv1.Distributed },
			Finding{Problem: "Distributed", Objects: arena},
		},
		"an autoscaler":              {withAutoscalers("a"), Finding{Problem: "at once", Objects: []string{"FleetAutoscaler games/a"}}},
		"two autoscalers":            {withAutoscalers("b", "a"), Finding{Problem: "share a Fleet", Objects: []string{"FleetAutoscaler games/a", "FleetAutoscaler games/b"}}},
		"a cordoned node":            {func(s *Snapshot) { s.nodes.Items[0].Spec.Unschedulable = true }, Finding{Problem: "cordoned", Objects: world}},
		"a namespace with no budget": {func(s *Snapshot) { s.budgets.Items = nil }, Finding{Problem: "disruption budget", Objects: []string{"Namespace games"}}},
		"a full cluster": {
			func(s *Snapshot) {
				s.pods.Items = []corev1.Pod{{Spec: corev1.PodSpec{NodeName: "node", Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: cpu("950m")}}}}}}
			},
			Finding{Problem: "room for the agent"},
		},
		"Agones on the host's network": {
			func(s *Snapshot) {
				s.pods.Items = []corev1.Pod{{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"agones.dev/role": "extensions"}}, Spec: corev1.PodSpec{HostNetwork: true}}}
			},
			Finding{Problem: "host's network"},
		},
		"CRDs under Argo CD": {
			func(s *Snapshot) {
				s.crds.Items = []metav1.PartialObjectMetadata{{ObjectMeta: metav1.ObjectMeta{Name: "fleets.agones.dev", Annotations: map[string]string{"argocd.argoproj.io/tracking-id": "agones"}}}}
			},
			Finding{Problem: "Argo CD", Objects: []string{"CustomResourceDefinition fleets.agones.dev"}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := plainCluster()
			tc.change(s)
			if got := s.Findings(); !slices.ContainsFunc(got, func(f Finding) bool {
				return strings.Contains(f.Problem, tc.want.Problem) && f.Blocking == tc.want.Blocking && slices.Equal(f.Objects, tc.want.Objects)
			}) {
				t.Errorf("findings = %+v, want one like %+v", got, tc.want)
			}
		})
	}
}
