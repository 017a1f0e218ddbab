package gameserver

import (
	"slices"
	"unique"

	corev1 "k8s.io/api/core/v1"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
)

// TrimPod cuts a game Pod down to what the agent reads of it, because the cache holds one for every server.
func TrimPod(pod *corev1.Pod) {
	pod.Spec = corev1.PodSpec{
		NodeName:      pod.Spec.NodeName,
		RestartPolicy: pod.Spec.RestartPolicy,
		Tolerations:   append([]corev1.Toleration(nil), slices.DeleteFunc(pod.Spec.Tolerations, onEveryPod)...),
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
