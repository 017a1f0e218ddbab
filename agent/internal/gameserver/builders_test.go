package gameserver

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
)

const (
	portAllocation = agonesv1.StatePortAllocation
	creating       = agonesv1.StateCreating
	starting       = agonesv1.StateStarting
	scheduled      = agonesv1.StateScheduled
	requestReady   = agonesv1.StateRequestReady
	ready          = agonesv1.StateReady
	reserved       = agonesv1.StateReserved
	allocated      = agonesv1.StateAllocated
	unhealthyState = agonesv1.StateUnhealthy
	shutdown       = agonesv1.StateShutdown

	nodeIP = "192.0.2.1"
	podIP  = "198.51.100.7"
)

var now = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

type option func(*snapshot)

// server returns a set's server, an hour old, whose game runs on a healthy node, changed by the options.
func server(state agonesv1.GameServerState, options ...option) snapshot {
	born := metav1.NewTime(now.Add(-time.Hour))
	address := []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: nodeIP}}
	s := snapshot{
		now: now, set: &agonesv1.GameServerSet{}, othersReadySince: born.Time,
		server: &agonesv1.GameServer{
			ObjectMeta: metav1.ObjectMeta{Namespace: "games", Name: "a", CreationTimestamp: born, Annotations: map[string]string{}},
			Spec: agonesv1.GameServerSpec{
				Ports:    []agonesv1.GameServerPort{{Name: "game", ContainerPort: 26000, HostPort: 7001}},
				Template: corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "game"}}}},
			},
			Status: agonesv1.GameServerStatus{State: state, NodeName: "node-1", Address: nodeIP, Addresses: address},
		},
		pod: &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{CreationTimestamp: born, Annotations: map[string]string{agonesv1.AnnotationContainer: "game"}},
			Spec:       corev1.PodSpec{NodeName: "node-1"},
			Status: corev1.PodStatus{
				Phase:             corev1.PodRunning,
				PodIPs:            []corev1.PodIP{{IP: podIP}},
				ContainerStatuses: []corev1.ContainerStatus{{Name: "game", State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}}},
			},
		},
		node: &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: "node-1"},
			Status:     corev1.NodeStatus{Addresses: address, Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}},
		},
	}
	s.server.Default()
	for _, change := range options {
		change(&s)
	}
	return s
}

func noPorts(s *snapshot)       { s.server.Spec.Ports[0].HostPort = 0 }
func noPod(s *snapshot)         { s.pod, s.node = nil, nil }
func podWasCreated(s *snapshot) { s.podCreated = true }
func podDeleting(s *snapshot)   { s.pod.DeletionTimestamp = &metav1.Time{Time: now} }
func deleting(s *snapshot)      { s.server.DeletionTimestamp = &metav1.Time{Time: now} }
func development(s *snapshot)   { s.server.Annotations[agonesv1.AnnotationDevAddress] = "203.0.113.9" }
func nodeGone(s *snapshot)      { s.node = nil }

// appliedAgain leaves the ports as the manifest has them.
func appliedAgain(s *snapshot) {
	s.server.Spec.Ports = []agonesv1.GameServerPort{{Name: "game", ContainerPort: 26000}}
}

// readyIn names the run of the game that Agones saw become Ready. The current one is "second".
func readyIn(run string) option {
	return func(s *snapshot) {
		s.server.Annotations[annotationReadyContainer] = run
		s.pod.Status.ContainerStatuses[0].ContainerID = "second"
	}
}

func noAddress(s *snapshot) {
	s.server.Status.NodeName, s.server.Status.Address, s.server.Status.Addresses = "", "", nil
}

func orphaning(s *snapshot) {
	s.server.Finalizers = append(s.server.Finalizers, metav1.FinalizerOrphanDependents)
}

func toleratesAll(s *snapshot) {
	s.pod.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
}

func single(s *snapshot)      { s.set = nil }
func namesNode(s *snapshot)   { s.set.Spec.Template.Spec.Template.Spec.NodeName = "node-1" }
func onOtherNode(s *snapshot) { s.server.Status.NodeName = "node-0" }

func restartPolicy(policy corev1.RestartPolicy) option {
	return func(s *snapshot) { s.pod.Spec.RestartPolicy = policy }
}

func withNode(change func(*corev1.Node)) option {
	return func(s *snapshot) {
		if s.node != nil {
			change(s.node)
		}
	}
}

func tainted(key string) option {
	return withNode(func(node *corev1.Node) {
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: key, Effect: corev1.TaintEffectNoSchedule})
	})
}

func nodeDeleting(s *snapshot) {
	withNode(func(node *corev1.Node) { node.DeletionTimestamp = &metav1.Time{Time: now} })(s)
}

func nodeWithoutAddress(s *snapshot) {
	withNode(func(node *corev1.Node) { node.Status.Addresses = nil })(s)
}

func outdatedFor(d time.Duration) option {
	return func(s *snapshot) { s.outdatedAt = now.Add(-d) }
}

func cordoned(s *snapshot) {
	if s.node != nil {
		s.node.Spec.Unschedulable = true
	}
}

func readdressed(s *snapshot) {
	if s.node != nil {
		s.node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "192.0.2.2"}}
	}
}

func nodeSilentFor(d time.Duration) option {
	return func(s *snapshot) {
		if s.node != nil {
			s.node.Status.Conditions[0].Status = corev1.ConditionUnknown
			s.node.Status.Conditions[0].LastTransitionTime = metav1.NewTime(now.Add(-d))
		}
	}
}

func noNodeReady(s *snapshot) { s.othersReadySince = time.Time{} }

func firstNodeBackFor(d time.Duration) option {
	return func(s *snapshot) { s.othersReadySince = now.Add(-d) }
}

func annotated(key, value string) option {
	return func(s *snapshot) { s.server.Annotations[key] = value }
}

func allocatedAgo(d time.Duration) option {
	return annotated(agonesv1.AnnotationLastAllocated, now.Add(-d).Format(time.RFC3339Nano))
}

func reservedFor(d time.Duration) option {
	return func(s *snapshot) { s.server.Status.ReservedUntil = &metav1.Time{Time: now.Add(d)} }
}

func inRush(s *snapshot) { s.rush = true }

func boundFor(d time.Duration) option {
	return func(s *snapshot) { s.boundAt = now.Add(-d) }
}

func podAge(d time.Duration) option {
	return func(s *snapshot) { s.pod.CreationTimestamp = metav1.NewTime(now.Add(-d)) }
}

func podFailed(reason string) option {
	return func(s *snapshot) { s.pod.Status.Phase, s.pod.Status.Reason = corev1.PodFailed, reason }
}

func disruptedBy(reason string) option {
	return func(s *snapshot) {
		s.pod.Status.Phase = corev1.PodSucceeded
		s.pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, Reason: reason}}
		TrimPod(s.pod)
	}
}

func unschedulable(message string) option {
	return func(s *snapshot) {
		noAddress(s)
		s.node, s.pod.Spec.NodeName = nil, ""
		s.pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Message: message}}
	}
}

func gameWaiting(reason string) option {
	return func(s *snapshot) {
		s.pod.Status.ContainerStatuses[0].State = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason}}
	}
}

func gameExited(code int32) option {
	return func(s *snapshot) {
		s.pod.Status.ContainerStatuses[0].State = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: code}}
	}
}

// justNow follows gameExited.
func justNow(s *snapshot) {
	s.pod.Status.ContainerStatuses[0].State.Terminated.FinishedAt = metav1.NewTime(now)
}

func restartedAgo(d time.Duration) option {
	return func(s *snapshot) {
		game := &s.pod.Status.ContainerStatuses[0]
		game.State = corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.NewTime(now.Add(-d))}}
		game.LastTerminationState.Terminated = &corev1.ContainerStateTerminated{ExitCode: 1}
	}
}
