package allocator

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	"github.com/regatta-dev/regatta/agent/internal/allocator/index"
	"github.com/regatta-dev/regatta/agent/internal/census"
	"github.com/regatta-dev/regatta/agent/internal/gameserver"
	"github.com/regatta-dev/regatta/agent/internal/nodes"
)

// A server's state lags what happens to its node, Pod, sidecar and set, by as much as the Pod's
// grace period. So the allocator follows those too, and sends nobody to a server that is going.

// noPod is the stage of a Pod that the allocator does not know of.
const noPod gameserver.PodStage = 0

// SetNode takes in the latest form of a node, which is nil if it is gone. The
// servers on a node that is closed, or was never mentioned, are not handed out.
func (a *Allocator) SetNode(name string, node *corev1.Node) {
	a.mu.Lock()
	defer a.mu.Unlock()
	setOrDelete(a.nodes, name, node, node != nil)
	usable := !a.opts.DrainTaints.Closed(node)
	changed := a.index.SetNode(name, usable)
	if changed && usable {
		for namespace := range a.waitQueues {
			a.serveWaiting(namespace, nil)
		}
	}
}

// SetPod takes in the stage of a server's Pod.
func (a *Allocator) SetPod(server types.UID, stage gameserver.PodStage) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.pods[server] == stage {
		return
	}
	setOrDelete(a.pods, server, stage, stage != noPod)
	if s := a.servers[server]; s != nil {
		s.expectsPod = true
		a.reproject(s)
	}
}

// SetSidecarFlushed says whether a server's sidecar is connected and has nothing
// queued. A server is allocated last until it is: a Shutdown may be on its way.
func (a *Allocator) SetSidecarFlushed(server types.UID, flushed bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	setOrDelete(a.flushed, server, true, flushed)
	if s := a.servers[server]; s != nil {
		a.reindex(s)
	}
}

// SetOwner says whether a set or a Fleet stays, or is gone or being deleted along with
// its servers. A set that names a Fleet stays only while that does.
func (a *Allocator) SetOwner(uid, fleet types.UID, stays bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if before, stayed := a.owners[uid]; stayed == stays && (!stays || before == fleet) {
		return
	}
	setOrDelete(a.owners, uid, fleet, stays)
	for _, s := range a.servers {
		if set := census.SetOf(s.stored); set != nil && (set.UID == uid || a.owners[set.UID] == uid) {
			a.reproject(s)
		}
	}
}

func setOrDelete[K comparable, V any](m map[K]V, key K, value V, present bool) {
	if present {
		m[key] = value
	} else {
		delete(m, key)
	}
}

// The methods below need the lock.

func (a *Allocator) rank(s *server) index.Rank {
	switch {
	case s.projectedHeld: // it may yet be taken back, which a second request would forbid
		return index.RankWithheld
	case s.writer == writerStuck, a.goingAway(s):
		return index.RankWithheld
	case !a.flushed[s.uid]:
		return index.RankLast
	case a.pods[s.uid] == gameserver.PodPending && s.projected.Status.State == agonesv1.StateReady:
		return index.RankLast // a drain would evict its match
	default:
		return index.RankPreferred
	}
}

// goingAway reports whether a server's Pod, set or Fleet forbids sending players to it.
func (a *Allocator) goingAway(s *server) bool {
	if set := census.SetOf(s.stored); set != nil && !a.setStays(set.UID) {
		return true
	}
	switch a.pods[s.uid] {
	case gameserver.PodInterrupted, gameserver.PodStopping:
		return true
	case noPod:
		_, outside := s.stored.DevAddress()
		return s.expectsPod && !outside
	default:
		return false
	}
}

func (a *Allocator) setStays(set types.UID) bool {
	fleet, setStays := a.owners[set]
	_, fleetStays := a.owners[fleet]
	return setStays && (fleet == "" || fleetStays)
}

// readdressed returns the server with its node's present addresses, which its stored status follows only after a while.
func (a *Allocator) readdressed(gs *agonesv1.GameServer) *agonesv1.GameServer {
	status, changed := nodes.Readdress(gs.Status, a.nodes[gs.Status.NodeName])
	if _, outside := gs.DevAddress(); outside || !changed {
		return gs
	}
	next := *gs
	next.Status = status
	return &next
}
