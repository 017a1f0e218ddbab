package nodes_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/regatta-dev/regatta/agent/internal/nodes"
)

func TestAddress(t *testing.T) {
	type addresses = []corev1.NodeAddress
	internalIP := corev1.NodeAddress{Type: corev1.NodeInternalIP, Address: "192.0.2.1"}
	internalDNS := corev1.NodeAddress{Type: corev1.NodeInternalDNS, Address: "inside.example"}
	externalIP := corev1.NodeAddress{Type: corev1.NodeExternalIP, Address: "2001:db8::1"}
	externalDNS := corev1.NodeAddress{Type: corev1.NodeExternalDNS, Address: "outside.example"}
	for name, tc := range map[string]struct {
		addresses addresses
		want      string
	}{
		"an external name beats all":      {addresses{internalIP, externalIP, externalDNS}, "outside.example"},
		"an external IP beats the inside": {addresses{internalDNS, externalIP}, "2001:db8::1"},
		"an internal name beats its IP":   {addresses{internalIP, internalDNS}, "inside.example"},
		"an unparsable IP is skipped":     {addresses{{Type: corev1.NodeExternalIP, Address: "pending"}, internalIP}, "192.0.2.1"},
		"a host name is no address":       {addresses{{Type: corev1.NodeHostName, Address: "node-1"}}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			if got := nodes.Address(&corev1.Node{Status: corev1.NodeStatus{Addresses: tc.addresses}}); got != tc.want {
				t.Errorf("Address() = %q, want %q", got, tc.want)
			}
		})
	}
}

func TestLostAndClosed(t *testing.T) {
	node := func(ready corev1.ConditionStatus, cordoned bool) *corev1.Node {
		return &corev1.Node{
			Spec: corev1.NodeSpec{Unschedulable: cordoned},
			Status: corev1.NodeStatus{
				Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: ready}},
				Addresses:  []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "192.0.2.1"}},
			},
		}
	}
	for name, tc := range map[string]struct {
		node         *corev1.Node
		lost, closed bool
	}{
		"ready":          {node: node(corev1.ConditionTrue, false)},
		"cordoned":       {node: node(corev1.ConditionTrue, true), closed: true},
		"silent":         {node: node(corev1.ConditionUnknown, false), lost: true, closed: true},
		"never reported": {node: &corev1.Node{}, lost: true, closed: true},
		"gone":           {lost: true, closed: true},
	} {
		t.Run(name, func(t *testing.T) {
			if lost, closed := nodes.Lost(tc.node), nodes.DrainTaints(nil).Closed(tc.node); lost != tc.lost || closed != tc.closed {
				t.Errorf("lost, closed = %t, %t, want %t, %t", lost, closed, tc.lost, tc.closed)
			}
		})
	}
}
