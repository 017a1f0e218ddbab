package gameserver

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"unique"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	"github.com/regatta-dev/regatta/agent/internal/ports"
)

// Annotations on the Pod.
const (
	// annotationPorts holds the ports for the server's status, as JSON.
	annotationPorts = "regatta.dev/ports"
	// annotationPassthrough maps each container to the indexes of its Passthrough ports, as JSON.
	annotationPassthrough = "agones.dev/container-passthrough-port-assignment"
)

// buildPod returns the Pod of a server whose ports are assigned.
func buildPod(server *agonesv1.GameServer, sidecar *Sidecar) *corev1.Pod {
	gs := server.DeepCopy()
	gs.Default() // an update may have taken stored defaults away
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Name:            gs.Name,
			Namespace:       gs.Namespace,
			Labels:          gs.Spec.Template.Labels,
			Annotations:     gs.Spec.Template.Annotations,
			Finalizers:      gs.Spec.Template.Finalizers,
			OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(gs, agonesv1.GroupVersion.WithKind("GameServer"))},
		},
		Spec: gs.Spec.Template.Spec,
	}
	metav1.SetMetaDataLabel(&pod.ObjectMeta, agonesv1.LabelRole, agonesv1.RoleGameServer)
	metav1.SetMetaDataLabel(&pod.ObjectMeta, agonesv1.LabelGameServer, gs.Name)
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, agonesv1.AnnotationContainer, gs.Spec.Container)

	spec := &pod.Spec
	spec.Hostname = cmp.Or(spec.Hostname, strings.ReplaceAll(gs.Name, ".", "-"))
	spec.RestartPolicy = cmp.Or(spec.RestartPolicy, corev1.RestartPolicyNever)
	if spec.ServiceAccountName == "" && spec.DeprecatedServiceAccount == "" {
		spec.AutomountServiceAccountToken = cmp.Or(spec.AutomountServiceAccountToken, new(false))
	}
	if gs.Spec.Scheduling == agonesv1.Packed {
		preferOtherServers(spec)
	}
	applyEviction(pod, gs.Status.Eviction.Safe)
	openPorts(pod, gs.Spec.Ports)
	announceSDK(spec, gs.Spec.SDKServer)
	keepLastWords(spec, gs.Spec.Container)
	sidecar.addTo(pod, gs)
	return pod
}

// keepLastWords has the kubelet copy the end of a failed game's log into the Pod's status.
func keepLastWords(spec *corev1.PodSpec, game string) {
	for i := range spec.Containers {
		if c := &spec.Containers[i]; c.Name == game {
			c.TerminationMessagePolicy = cmp.Or(c.TerminationMessagePolicy, corev1.TerminationMessageFallbackToLogsOnError)
		}
	}
}

func preferOtherServers(spec *corev1.PodSpec) {
	spec.Affinity = cmp.Or(spec.Affinity, &corev1.Affinity{})
	spec.Affinity.PodAffinity = cmp.Or(spec.Affinity.PodAffinity, &corev1.PodAffinity{})
	terms := &spec.Affinity.PodAffinity.PreferredDuringSchedulingIgnoredDuringExecution
	*terms = append(*terms, corev1.WeightedPodAffinityTerm{
		Weight: 100,
		PodAffinityTerm: corev1.PodAffinityTerm{
			TopologyKey:   corev1.LabelHostname,
			LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{agonesv1.LabelRole: agonesv1.RoleGameServer}},
		},
	})
}

func openPorts(pod *corev1.Pod, all []agonesv1.GameServerPort) {
	passthrough := map[string][]int{}
	for _, container := range containers(&pod.Spec) {
		for _, port := range all {
			if port.Container != container.Name {
				continue
			}
			opened := corev1.ContainerPort{ContainerPort: port.ContainerPort, HostPort: port.HostPort, Protocol: port.Protocol}
			switch port.PortPolicy {
			case agonesv1.PortPolicyNone:
				opened.HostPort = 0
			case agonesv1.PortPolicyPassthrough:
				passthrough[container.Name] = append(passthrough[container.Name], len(container.Ports))
			}
			container.Ports = append(container.Ports, opened)
		}
	}
	// Strings and numbers always encode.
	published, _ := json.Marshal(ports.Published(all))
	pod.Annotations[annotationPorts] = string(published)
	if len(passthrough) > 0 {
		indexes, _ := json.Marshal(passthrough)
		pod.Annotations[annotationPassthrough] = string(indexes)
	}
}

// announceSDK tells every container where the SDK server listens.
func announceSDK(spec *corev1.PodSpec, sdk agonesv1.SDKServer) {
	grpc := corev1.EnvVar{Name: "AGONES_SDK_GRPC_PORT", Value: strconv.Itoa(int(sdk.GRPCPort))}
	http := corev1.EnvVar{Name: "AGONES_SDK_HTTP_PORT", Value: strconv.Itoa(int(sdk.HTTPPort))}
	for _, container := range containers(spec) {
		others := slices.DeleteFunc(container.Env, func(v corev1.EnvVar) bool { return v.Name == grpc.Name || v.Name == http.Name })
		container.Env = slices.Concat(others, []corev1.EnvVar{grpc, http})
	}
}

// containers returns the init containers and the regular ones, for editing.
func containers(spec *corev1.PodSpec) []*corev1.Container {
	var all []*corev1.Container
	for _, list := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range list {
			all = append(all, &list[i])
		}
	}
	return all
}

// TrimPod cuts a game Pod down to what the agent reads of it, because the cache holds one for every server.
func TrimPod(pod *corev1.Pod) {
	pod.Spec = corev1.PodSpec{
		NodeName:              pod.Spec.NodeName,
		RestartPolicy:         pod.Spec.RestartPolicy,
		ActiveDeadlineSeconds: pod.Spec.ActiveDeadlineSeconds,
		Tolerations:           append([]corev1.Toleration(nil), slices.DeleteFunc(pod.Spec.Tolerations, onEveryPod)...),
	}
	pod.Labels = only(pod.Labels, agonesv1.LabelRole, agonesv1.LabelSafeToEvict)
	pod.Annotations = only(pod.Annotations, agonesv1.AnnotationContainer, annotationPorts, annotationCA, annotationAvoided,
		agonesv1.PodAnnotationSafeToEvict, agonesv1.PodAnnotationDoNotDisrupt)
	if ca, ok := pod.Annotations[annotationCA]; ok {
		pod.Annotations[annotationCA] = unique.Make(ca).Value()
	}
	status := &pod.Status
	status.HostIPs, status.StartTime = nil, nil
	status.Conditions = slices.Clone(slices.DeleteFunc(status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type != corev1.PodScheduled && !isDisruption(c)
	}))
	for _, containers := range [][]corev1.ContainerStatus{status.InitContainerStatuses, status.ContainerStatuses} {
		for i := range containers {
			c := &containers[i]
			c.Image, c.ImageID, c.Resources, c.AllocatedResources, c.VolumeMounts, c.User = "", "", nil, nil, nil, nil
		}
	}
}

// onEveryPod matches the tolerations that Kubernetes adds by default, which say nothing of drains.
func onEveryPod(t corev1.Toleration) bool {
	return t.Key == corev1.TaintNodeNotReady || t.Key == corev1.TaintNodeUnreachable
}

// only returns the entries with the given keys.
func only(entries map[string]string, keys ...string) map[string]string {
	kept := make(map[string]string, len(keys))
	for _, key := range keys {
		if value, ok := entries[key]; ok {
			kept[key] = value
		}
	}
	return kept
}
