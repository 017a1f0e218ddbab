package gameserver

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// PodStage is what a Pod means for players who are about to be sent to it. The server's
// state does not tell: a match stays Allocated for as long as its game takes to stop.
type PodStage int

// The stages of a Pod.
const (
	// PodPending has no disruption budget yet, although its game may be Ready.
	PodPending PodStage = iota + 1
	// PodRunning can take players.
	PodRunning
	// PodInterrupted cannot now, and may again: its game awaits a restart, or it is marked for eviction.
	PodInterrupted
	// PodStopping never will again.
	PodStopping
)

// StageOf returns the stage of a game Pod.
func StageOf(pod *corev1.Pod) PodStage {
	game := gameStatus(pod)
	exit := game.State.Terminated
	switch {
	case pod.DeletionTimestamp != nil, finished(pod), exit != nil && !restarts(pod, exit):
		return PodStopping
	case exit != nil, game.State.Waiting != nil && game.LastTerminationState.Terminated != nil,
		slices.ContainsFunc(pod.Status.Conditions, isDisruption):
		return PodInterrupted
	case pod.Status.Phase == corev1.PodPending:
		return PodPending
	default:
		return PodRunning
	}
}

// isDisruption matches the mark that a Pod gets just before it is evicted or preempted.
// Kubernetes takes it off again if the deletion does not follow.
func isDisruption(c corev1.PodCondition) bool {
	return c.Type == corev1.DisruptionTarget && c.Status == corev1.ConditionTrue
}
