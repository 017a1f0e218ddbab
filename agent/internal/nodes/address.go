package nodes

import (
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
)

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
