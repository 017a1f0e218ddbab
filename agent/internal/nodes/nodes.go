// Package nodes says what a Node means for the servers on it.
package nodes

import (
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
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

// Readdress returns a server's status with its node's present addresses, and whether
// they differ. While the node is gone (nil) or has no address, the last ones stand.
func Readdress(status agonesv1.GameServerStatus, node *corev1.Node) (latest agonesv1.GameServerStatus, changed bool) {
	if node == nil {
		return status, false
	}
	ofPod := slices.IndexFunc(status.Addresses, func(a corev1.NodeAddress) bool { return a.Type == agonesv1.AddressPodIP })
	if ofPod < 0 {
		ofPod = len(status.Addresses)
	}
	best := Address(node)
	if best == "" || best == status.Address && slices.Equal(status.Addresses[:ofPod], node.Status.Addresses) {
		return status, false
	}
	status.Address, status.Addresses = best, slices.Concat(node.Status.Addresses, status.Addresses[ofPod:])
	return status, true
}
