// Package nodes says what a Node means for the servers on it.
package nodes

import (
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Lost reports whether a node is gone (nil) or not Ready.
func Lost(node *corev1.Node) bool {
	_, lost := LostSince(node)
	return lost
}

// LostSince is Lost, with the time at which the node was lost. That is the zero
// time for a node that is gone.
func LostSince(node *corev1.Node) (since time.Time, lost bool) {
	if node == nil {
		return time.Time{}, true
	}
	for _, condition := range node.Status.Conditions {
		if condition.Type == corev1.NodeReady {
			return condition.LastTransitionTime.Time, condition.Status != corev1.ConditionTrue
		}
	}
	return node.CreationTimestamp.Time, true
}

// AnyReadySince returns when the node that has been Ready longest became so, or
// the zero time if none is Ready.
func AnyReadySince(all []corev1.Node) (earliest time.Time) {
	for i := range all {
		since, lost := LostSince(&all[i])
		if since.IsZero() { // a condition need not say when it changed
			since = all[i].CreationTimestamp.Time
		}
		if !lost && (earliest.IsZero() || since.Before(earliest)) {
			earliest = since
		}
	}
	return earliest
}
