package gameserver

import (
	"encoding/json"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	"github.com/regatta-dev/regatta/agent/internal/nodes"
	"github.com/regatta-dev/regatta/agent/internal/ports"
)

const (
	// rushFrom is how many servers may be starting before their writes are spared.
	rushFrom = 32
	// addressTimeout is how long an address waits, in a rush, for a write that it can share.
	addressTimeout = 5 * time.Second
	// addressFlap is how long a node's addresses may differ from a started server's before
	// they are stored. A flap then costs no write. Allocation reads the node, and does not wait.
	addressFlap = 5 * time.Second
)

// putsOffAddress lets a game that starts quickly store its address and its Ready
// in one write. The game itself does not wait: its sidecar is told where it is; see Place.
func (p *plan) putsOffAddress(s snapshot) bool {
	if !s.rush || !Unplaced(s.server) || s.node == nil {
		return false
	}
	_, blocked := obstacle(s.pod)
	return !blocked && !p.due(s.boundAt.Add(addressTimeout), s.now)
}

// Unplaced reports whether all that a server lacks to be Scheduled is its address.
func Unplaced(gs *agonesv1.GameServer) bool {
	return gs.Status.State == agonesv1.StateStarting && gs.Status.Address == "" && gs.DeletionTimestamp == nil
}

// Place makes an Unplaced server Scheduled on its Pod's node, and reports whether
// it did. The node may be nil, or have no address yet.
func Place(gs *agonesv1.GameServer, pod *corev1.Pod, node *corev1.Node) bool {
	if !Unplaced(gs) || node == nil || nodes.Address(node) == "" {
		return false
	}
	publish(gs, pod, node)
	gs.Status.State = agonesv1.StateScheduled
	gs.SetReason(agonesv1.Reason{})
	return true
}

// MessagePlaced is that of the event for a server that has been given its address.
const MessagePlaced = "Address and port populated"

// locate brings the state and the address up to where the Pod is.
func (p *plan) locate(s snapshot) {
	status := &p.want.Status
	if status.State == agonesv1.StatePortAllocation || status.State == agonesv1.StateCreating {
		status.State = agonesv1.StateStarting
		p.want.SetReason(agonesv1.Reason{})
	}
	if s.node == nil || nodes.Address(s.node) == "" {
		return
	}
	switch {
	case status.Address == "" || status.State == agonesv1.StateStarting:
		publish(p.want, s.pod, s.node)
		if status.State == agonesv1.StateStarting {
			status.State = agonesv1.StateScheduled
			p.want.SetReason(agonesv1.Reason{})
		}
		p.normal(MessagePlaced)
	case migrated(s):
		publish(p.want, s.pod, s.node)
		p.warn(messageReaddressed)
	default:
		p.followNode(s)
		if status.State != agonesv1.StateScheduled { // then they ride on the write that makes it Ready
			AddPodIPs(p.want, s.pod)
		}
	}
}

const messageReaddressed = "Address updated due to Node migration"

// followNode stores a change in the node's addresses. It is no reason to end a game: cloud
// controllers drop an address and restore it while the players stay connected.
func (p *plan) followNode(s snapshot) {
	latest, changed := nodes.Readdress(p.want.Status, s.node)
	if !changed || !latest.State.Starting() && !p.due(s.outdatedAt.Add(addressFlap), s.now) {
		return
	}
	if latest.Address != p.want.Status.Address {
		p.warn(messageReaddressed)
	}
	p.want.Status = latest
}

func publish(gs *agonesv1.GameServer, pod *corev1.Pod, node *corev1.Node) {
	gs.Status.NodeName = node.Name
	gs.Status.Address = nodes.Address(node)
	gs.Status.Addresses = slices.Clone(node.Status.Addresses)
	AddPodIPs(gs, pod)
	// The Pod has the last word, because applying a manifest again rewrites the spec's ports.
	gs.Status.Ports = nil
	if json.Unmarshal([]byte(pod.Annotations[annotationPorts]), &gs.Status.Ports) != nil {
		gs.Status.Ports = ports.Published(gs.Spec.Ports)
	}
}

// AddPodIPs adds the Pod's addresses to those of a server that has its node's.
func AddPodIPs(gs *agonesv1.GameServer, pod *corev1.Pod) {
	if gs.Status.Address == "" {
		return
	}
	for _, ip := range pod.Status.PodIPs {
		if address := (corev1.NodeAddress{Type: agonesv1.AddressPodIP, Address: ip.IP}); !slices.Contains(gs.Status.Addresses, address) {
			gs.Status.Addresses = append(gs.Status.Addresses, address)
		}
	}
}
