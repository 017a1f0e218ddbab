package gameserver

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	"github.com/regatta-dev/regatta/agent/internal/matchlog"
	"github.com/regatta-dev/regatta/agent/internal/nodes"
	"github.com/regatta-dev/regatta/agent/internal/ports"
	"github.com/regatta-dev/regatta/agent/internal/scaling"
)

// legacyFinalizer is on servers that an old Agones made.
const legacyFinalizer = "agones.dev"

// snapshot is all that the next step of one server depends on.
type snapshot struct {
	server *agonesv1.GameServer
	// pod is nil if the server has none.
	pod *corev1.Pod
	// witness, unless it is nil, is an earlier version of a Pod that has been deleted, which tells why it ended.
	witness *corev1.Pod
	// node is the Pod's node, or nil if it has none or the node is gone.
	node *corev1.Node
	// nodeLost is true if the Pod's node, or that of a Pod that is gone, is itself gone or not Ready.
	nodeLost bool
	// othersReadySince is since when any node has been Ready, or zero if none is.
	// It is filled in only while node is not Ready.
	othersReadySince time.Time
	drainTaints      nodes.DrainTaints
	// nodesToAvoid are being drained, and yet schedulable. It is filled in only while the server has no node.
	nodesToAvoid []string
	// set would replace the server. It is nil for a single server.
	set *agonesv1.GameServerSet
	// outdatedAt is when this process saw the node's addresses begin to differ from the server's.
	outdatedAt time.Time
	// podCreated is true if this process has created a Pod for the server.
	podCreated bool
	// boundAt is when this process first saw the Pod on a node.
	boundAt time.Time
	// rush is true while many servers are starting at once.
	rush bool
	now  time.Time
}

// expectsPod reports whether the server has had a Pod, so that a missing one is a loss.
func (s snapshot) expectsPod() bool {
	return s.podCreated || s.server.Status.NodeName != "" || !s.server.Status.State.Starting()
}

// author is who has written the server's state, if the agent has not.
func (s snapshot) author() matchlog.Author {
	if pod := cmp.Or(s.pod, s.witness); pod != nil && !HasOwnSidecar(pod) {
		return matchlog.ByAgonesSidecar
	}
	return matchlog.ByHand
}

// step is something to do beyond storing the server.
type step int

const (
	stepNone step = iota
	stepAssignPorts
	stepCreatePod
	stepMovePorts
	stepDiscardPod
	stepDeletePod
	stepDeleteServer
)

// plan is what to do next: store want, record the events, then take the step.
type plan struct {
	want   *agonesv1.GameServer
	events []event
	step   step
	// recheckAt is when time alone could change the plan; zero for never.
	recheckAt time.Time
}

type event struct {
	warning         bool
	reason, message string
}

// normal and warn add an event whose reason is the state that the server is now in.
func (p *plan) normal(message string) {
	p.events = append(p.events, event{reason: string(p.want.Status.State), message: message})
}

func (p *plan) warn(message string) {
	p.events = append(p.events, event{warning: true, reason: string(p.want.Status.State), message: message})
}

// due reports whether a time has come, and otherwise plans to look again then.
func (p *plan) due(at, now time.Time) bool {
	if !now.Before(at) {
		return true
	}
	p.recheckAt = scaling.Earliest(p.recheckAt, at)
	return false
}

// decide returns the next step in a server's life.
func decide(s snapshot) plan {
	p := plan{want: s.server.DeepCopy()}
	matchlog.Mend(p.want, s.author(), s.now)
	_, dev := s.server.DevAddress()
	switch state := s.server.Status.State; {
	case s.server.DeletionTimestamp != nil:
		p.finalize(s)
	case state == agonesv1.StateShutdown:
		p.step = stepDeleteServer
	case state.Failed():
		p.expire(s)
	case dev:
		p.runElsewhere(s)
	default:
		p.runInPod(s)
	}
	return p
}

// finalize deletes the Pod, and lets the server go only once the Pod has gone.
func (p *plan) finalize(s snapshot) {
	switch {
	case s.pod == nil:
		p.want.Finalizers = slices.DeleteFunc(p.want.Finalizers, func(name string) bool {
			return name == agonesv1.Finalizer || name == legacyFinalizer
		})
	case slices.Contains(s.server.Finalizers, metav1.FinalizerOrphanDependents):
		// The garbage collector is about to release the Pod, as the user asked.
	case s.pod.DeletionTimestamp == nil:
		p.step = stepDeletePod
	case s.node != nil && nodes.Lost(s.node):
		p.want.SetReason(agonesv1.Reason{
			Cause:  agonesv1.CauseNodeLost,
			Detail: "the Pod cannot be stopped until node " + s.node.Name + " returns or is deleted",
		})
	}
}

// expire deletes a failed server once its time to live is over. Without one it stays, for inspection.
func (p *plan) expire(s snapshot) {
	ttl, ok := duration(s.server, agonesv1.AnnotationTTLAfterFailed)
	if !ok {
		return
	}
	failedAt, err := time.Parse(time.RFC3339, s.server.Annotations[agonesv1.AnnotationFailedAt])
	switch {
	case err != nil: // a client wrote the state, so the time starts now
		metav1.SetMetaDataAnnotation(&p.want.ObjectMeta, agonesv1.AnnotationFailedAt, s.now.UTC().Format(time.RFC3339))
	case p.due(failedAt.Add(ttl), s.now):
		p.want.MarkShutdown()
	}
}

// runElsewhere keeps a development server, which has no Pod.
func (p *plan) runElsewhere(s snapshot) {
	if end, ok := p.overtimeEnd(s); ok {
		p.end(end, s.now)
		return
	}
	if ports.Pending(s.server.Spec.Ports) && s.server.Status.Address == "" {
		p.step = stepAssignPorts
		return
	}
	status := &p.want.Status
	if address, _ := s.server.DevAddress(); status.Address != address {
		status.Address, status.NodeName = address, address
		status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: address}}
		status.Ports = ports.Published(s.server.Spec.Ports)
	}
	if status.State.Starting() {
		status.State = agonesv1.StateRequestReady
	}
	p.becomeReady(s)
}

func (p *plan) runInPod(s snapshot) {
	if end, ok := p.findEnd(s); ok {
		if s.pod != nil { // in a rush, a game can fail before its node is stored
			p.want.Status.NodeName = cmp.Or(p.want.Status.NodeName, s.pod.Spec.NodeName)
		}
		p.end(end, s.now)
		return
	}
	switch {
	case s.pod == nil && ports.Pending(defaultedPorts(s.server)):
		p.step = stepAssignPorts
	case s.pod == nil:
		p.step = stepCreatePod
	case p.putsOffAddress(s):
	default:
		p.locate(s)
		p.becomeReady(s)
		p.explain(s)
	}
}

// becomeReady ends a reservation that is over, and grants a request to be Ready.
func (p *plan) becomeReady(s snapshot) {
	status := &p.want.Status
	switch {
	case status.Address == "":
	case status.State == agonesv1.StateRequestReady,
		status.State == agonesv1.StateReserved && status.ReservedUntil != nil && p.due(status.ReservedUntil.Time, s.now):
		p.want.MarkReady()
		p.normal("SDK.Ready() complete")
	}
}

// defaultedPorts returns a server's ports with their defaults. Applying a manifest
// again takes those out of the stored spec, and the drawn numbers with them.
func defaultedPorts(gs *agonesv1.GameServer) []agonesv1.GameServerPort {
	spec := gs.Spec.DeepCopy()
	spec.Default()
	return spec.Ports
}

// duration reads an annotation that admission has checked.
func duration(gs *agonesv1.GameServer, key string) (time.Duration, bool) {
	d, err := time.ParseDuration(gs.Annotations[key])
	return d, err == nil
}
