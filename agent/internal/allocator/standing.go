package allocator

import (
	"k8s.io/apimachinery/pkg/types"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	"github.com/regatta-dev/regatta/agent/internal/allocator/index"
	"github.com/regatta-dev/regatta/agent/internal/census"
	"github.com/regatta-dev/regatta/agent/internal/gameserver"
)

// A server's state lags what happens to its Pod and to its set, by as much as the Pod's
// grace period. So the allocator follows those too, and sends nobody to one that is going.

// noPod is the stage of a Pod that the allocator does not know of.
const noPod gameserver.PodStage = 0

// SetPod takes in the stage of a server's Pod.
func (a *Allocator) SetPod(server types.UID, stage gameserver.PodStage) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.pods[server] == stage {
		return
	}
	if a.pods[server] = stage; stage == noPod {
		delete(a.pods, server)
	}
	if s := a.servers[server]; s != nil {
		s.expectsPod = true
		a.refresh(s)
	}
}

// SetStanding says whether a set or a Fleet stands, or is gone or being deleted along with
// its servers. A set that names a Fleet stands only while that does.
func (a *Allocator) SetStanding(uid, fleet types.UID, stands bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if before, stood := a.standing[uid]; stood == stands && (!stands || before == fleet) {
		return
	}
	if a.standing[uid] = fleet; !stands {
		delete(a.standing, uid)
	}
	for _, s := range a.servers {
		if set := census.SetOf(s.stored); set != nil && (set.UID == uid || a.standing[set.UID] == uid) {
			a.refresh(s)
		}
	}
}

// The methods below need the lock.

func (a *Allocator) stands(set types.UID) bool {
	fleet, setStands := a.standing[set]
	_, fleetStands := a.standing[fleet]
	return setStands && (fleet == "" || fleetStands)
}

// goingAway reports whether a server's Pod, set or Fleet forbids sending players to it.
func (a *Allocator) goingAway(s *server) bool {
	if owner := census.SetOf(s.stored); owner != nil && !a.stands(owner.UID) {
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

func (a *Allocator) rank(s *server) index.Rank {
	switch {
	case s.held, s.stuck:
		// A held server may yet be taken back, which a second request would forbid.
		return index.Withheld
	case a.goingAway(s):
		return index.Withheld
	case !a.settled[s.uid]:
		return index.Last
	case a.pods[s.uid] == gameserver.PodPending && s.view.Status.State == agonesv1.StateReady:
		return index.Last // a drain would evict its match
	default:
		return index.Preferred
	}
}
