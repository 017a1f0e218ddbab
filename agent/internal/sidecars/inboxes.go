package sidecars

import (
	"context"
	"slices"
	"sync"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	"github.com/regatta-dev/regatta/agent/internal/servers"
)

const (
	// maxUnsent is how many versions a sidecar may fall behind before it loses the oldest.
	maxUnsent = 64
	// maxInboxes is the most streams for one server. A sidecar has one, and some that are dead but not yet timed out.
	maxInboxes = 4
)

// roster passes each change of a server or Pod to the sessions that it concerns.
type roster struct {
	mu sync.Mutex
	// latest mirrors the store, so that an inbox can start from one version and get exactly those after it.
	latest  map[types.NamespacedName]*agonesv1.GameServer
	inboxes map[types.NamespacedName][]*inbox
}

// inbox holds what a session has yet to pass on.
type inbox struct {
	who identity
	// end ends the session with a gRPC status.
	end context.CancelCauseFunc
	// wake holds a token whenever there may be news.
	wake chan struct{}

	// The roster's mutex guards these.
	versions []*agonesv1.GameServer
	pod      *corev1.Pod // nil until it changes
}

func newRoster() *roster {
	return &roster{latest: map[types.NamespacedName]*agonesv1.GameServer{}, inboxes: map[types.NamespacedName][]*inbox{}}
}

func (r *roster) join(who identity, end context.CancelCauseFunc) *inbox {
	r.mu.Lock()
	defer r.mu.Unlock()
	box := &inbox{who: who, end: end, wake: make(chan struct{}, 1)}
	others := r.inboxes[who.name]
	if len(others) == maxInboxes {
		others[0].end(status.Error(codes.Unavailable, "newer streams have replaced this one"))
		others = others[1:]
	}
	r.inboxes[who.name] = append(others, box)
	return box
}

func (r *roster) leave(box *inbox) {
	r.mu.Lock()
	defer r.mu.Unlock()
	name := box.who.name
	r.inboxes[name] = slices.DeleteFunc(r.inboxes[name], func(other *inbox) bool { return other == box })
	if len(r.inboxes[name]) == 0 {
		delete(r.inboxes, name)
	}
}

// skipToLatest empties the inbox of versions, and returns the one that the next will follow.
func (r *roster) skipToLatest(box *inbox) (*agonesv1.GameServer, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	box.versions = nil
	gs, ok := r.latest[box.who.name]
	return gs, ok
}

// take returns the versions since the last call, and the Pod if it has ever changed.
func (r *roster) take(box *inbox) ([]*agonesv1.GameServer, *corev1.Pod) {
	r.mu.Lock()
	defer r.mu.Unlock()
	versions := box.versions
	box.versions = nil
	return versions, box.pod
}

func (r *roster) serverChanged(old, latest *agonesv1.GameServer) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if latest == nil {
		name := servers.Key(old)
		delete(r.latest, name)
		for _, box := range r.inboxes[name] {
			box.end(errGone("GameServer", name))
		}
		return
	}
	name := servers.Key(latest)
	r.latest[name] = latest
	for _, box := range r.inboxes[name] {
		if len(box.versions) == maxUnsent {
			box.versions = slices.Delete(box.versions, 0, 1)
		}
		box.versions = append(box.versions, latest)
		box.signal()
	}
}

func (r *roster) podChanged(pod *corev1.Pod) {
	r.eachInboxOf(pod, func(box *inbox) {
		box.pod = pod
		box.signal()
	})
}

func (r *roster) podRemoved(pod *corev1.Pod) {
	r.eachInboxOf(pod, func(box *inbox) { box.end(errGone("Pod", box.who.name)) })
}

func (r *roster) eachInboxOf(pod *corev1.Pod, visit func(*inbox)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, box := range r.inboxes[types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}] {
		if box.who.pod == pod.UID {
			visit(box)
		}
	}
}

func (box *inbox) signal() {
	select {
	case box.wake <- struct{}{}:
	default:
	}
}
