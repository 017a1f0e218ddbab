// Package nodes says what a Node means for the servers on it.
package nodes

import (
	"net/netip"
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

// Closed reports whether a node should get no new match, being lost or cordoned.
func Closed(node *corev1.Node) bool {
	return Lost(node) || node.Spec.Unschedulable
}

// Address returns the address at which players best reach a node, or "" if it has none.
func Address(node *corev1.Node) string {
	for _, kind := range []corev1.NodeAddressType{corev1.NodeExternalDNS, corev1.NodeExternalIP, corev1.NodeInternalDNS, corev1.NodeInternalIP} {
		for _, candidate := range node.Status.Addresses {
			if candidate.Type == kind && usable(candidate) {
				return candidate.Address
			}
		}
	}
	return ""
}

func usable(address corev1.NodeAddress) bool {
	if address.Type == corev1.NodeExternalIP || address.Type == corev1.NodeInternalIP {
		_, err := netip.ParseAddr(address.Address)
		return err == nil
	}
	return address.Address != ""
}
