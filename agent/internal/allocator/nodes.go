package allocator

import (
	corev1 "k8s.io/api/core/v1"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	"github.com/regatta-dev/regatta/agent/internal/nodes"
)

// SetNode takes in the latest form of a node, which is nil if it is gone. The
// servers on a node that is closed, or was never mentioned, are not handed out.
func (a *Allocator) SetNode(name string, node *corev1.Node) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.nodes[name] = node; node == nil {
		delete(a.nodes, name)
	}
	if usable := !a.drainTaints.Closed(node); a.index.SetNode(name, usable) && usable {
		for namespace := range a.lines {
			a.serveLine(namespace, nil)
		}
	}
}

// readdressed returns the server with its node's present addresses, which
// its stored status follows only after a while. It needs the lock.
func (a *Allocator) readdressed(gs *agonesv1.GameServer) *agonesv1.GameServer {
	status, changed := nodes.Readdress(gs.Status, a.nodes[gs.Status.NodeName])
	if _, outside := gs.DevAddress(); outside || !changed {
		return gs
	}
	next := *gs
	next.Status = status
	return &next
}
