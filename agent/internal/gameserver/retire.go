package gameserver

import (
	"cmp"
	"time"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	"github.com/regatta-dev/regatta/agent/internal/nodes"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

// lostNodeGrace is how long a node may be not Ready before its idle servers are
// given up. It rides out a kubelet's restart; allocation avoids the node at once.
const lostNodeGrace = 10 * time.Second

// blackoutGrace replaces lostNodeGrace while no node at all is Ready. That is how
// healthy nodes look after an outage of the API server, until they report again.
const blackoutGrace = 2 * time.Minute

// retire gives up a server with no match whose node is lost or being drained, if its
// set will replace it elsewhere. Any other may be a world that players join directly.
func (p *plan) retire(s snapshot) (end, bool) {
	if !s.replaceableElsewhere() {
		return end{}, false
	}
	// Until the server has been seen on its node, a missing node may just be a new one.
	// The cached Pod may also be older than the server, and not yet bound.
	if s.pod == nil || s.pod.Spec.NodeName == "" || s.node == nil && s.server.Status.NodeName == "" {
		return end{}, false
	}
	name := s.pod.Spec.NodeName
	if since, lost := nodes.LostSince(s.node); lost && p.due(giveUpAt(since, s), s.now) {
		return unhealthy("Node is lost", agonesv1.CauseNodeLost, "node "+name+" is gone or not Ready").causing(hubv1.End_NODE_LOST), true
	}
	// The Pod's tolerations include those that admission adds, as it would to a replacement.
	if drain, draining := s.drainTaints.Drain(s.node); draining && !drain.ToleratedBy(s.pod.Spec.Tolerations) {
		why := agonesv1.Reason{Cause: agonesv1.CauseNodeCordoned, Detail: "node " + name + " " + drain.Sign}
		return end{clean: true, why: why, event: "Node is cordoned"}, true
	}
	return end{}, false
}

func (s snapshot) replaceableElsewhere() bool {
	return s.set != nil && s.set.Spec.Template.Spec.Template.Spec.NodeName == ""
}

// giveUpAt returns when to give up on a lost node. In a blackout it returns no more
// than a grace ahead, because the return of another node wakes none of this one's servers.
func giveUpAt(lostSince time.Time, s snapshot) time.Time {
	from := cmp.Or(s.othersReadySince, s.now)
	delay := min(max(from.Sub(lostSince), 0), blackoutGrace-lostNodeGrace)
	return lostSince.Add(delay + lostNodeGrace)
}
