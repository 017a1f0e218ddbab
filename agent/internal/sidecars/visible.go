package sidecars

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	sdkpb "github.com/regatta-dev/regatta/proto/agones/sdk"
)

// visible returns what a game may see of its server.
func visible(gs *agonesv1.GameServer) *sdkpb.GameServer {
	meta := &sdkpb.GameServer_ObjectMeta{
		Name:              gs.Name,
		Namespace:         gs.Namespace,
		Uid:               string(gs.UID),
		ResourceVersion:   gs.ResourceVersion,
		Generation:        gs.Generation,
		CreationTimestamp: gs.CreationTimestamp.Unix(),
		Annotations:       gs.VisibleAnnotations(),
		Labels:            gs.Labels,
	}
	if gs.DeletionTimestamp != nil {
		meta.DeletionTimestamp = gs.DeletionTimestamp.Unix()
	}
	health := gs.Spec.Health.WithDefaults()
	return &sdkpb.GameServer{
		ObjectMeta: meta,
		Spec: &sdkpb.GameServer_Spec{Health: &sdkpb.GameServer_Spec_Health{
			Disabled:            health.Disabled,
			PeriodSeconds:       health.PeriodSeconds,
			FailureThreshold:    health.FailureThreshold,
			InitialDelaySeconds: health.InitialDelaySeconds,
		}},
		Status: visibleStatus(&gs.Status),
	}
}

func visibleStatus(stored *agonesv1.GameServerStatus) *sdkpb.GameServer_Status {
	status := &sdkpb.GameServer_Status{
		State:    string(stored.State),
		Address:  stored.Address,
		Counters: make(map[string]*sdkpb.GameServer_Status_CounterStatus, len(stored.Counters)),
		Lists:    make(map[string]*sdkpb.GameServer_Status_ListStatus, len(stored.Lists)),
	}
	for _, address := range stored.Addresses {
		status.Addresses = append(status.Addresses, &sdkpb.GameServer_Status_Address{Type: string(address.Type), Address: address.Address})
	}
	for _, port := range stored.Ports {
		status.Ports = append(status.Ports, &sdkpb.GameServer_Status_Port{Name: port.Name, Port: port.Port})
	}
	for name, counter := range stored.Counters {
		status.Counters[name] = &sdkpb.GameServer_Status_CounterStatus{Count: counter.Count, Capacity: counter.Capacity}
	}
	for name, list := range stored.Lists {
		status.Lists[name] = &sdkpb.GameServer_Status_ListStatus{Capacity: list.Capacity, Values: list.Values}
	}
	return status
}

// gameStarted reports whether the game's container runs or has run.
func gameStarted(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.ContainerStatuses, func(container corev1.ContainerStatus) bool {
		return container.Name == pod.Annotations[agonesv1.AnnotationContainer] &&
			(container.State.Running != nil || container.State.Terminated != nil || container.RestartCount > 0)
	})
}
