package sidecars

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	"github.com/regatta-dev/regatta/agent/internal/servers"
	"github.com/regatta-dev/regatta/internal/wait"
)

const (
	// maxUnsent is how many versions a sidecar may fall behind before it loses the oldest.
	maxUnsent = 64
	// maxInboxes is the most streams for one server. A sidecar has one, and some that are dead but not yet timed out.
	maxInboxes = 4
)

// inboxes passes each change of a server or Pod to the sessions that it concerns.
type inboxes struct {
	mu sync.Mutex
	// latest mirrors the store, so that an inbox can start from one version and get exactly those after it.
	latest   map[types.NamespacedName]*agonesv1.GameServer
	byServer map[types.NamespacedName][]*inbox
}

// inbox holds what a session has yet to pass on.
type inbox struct {
	who identity
	// end ends the session with a gRPC status.
	end context.CancelCauseFunc
	// wake says that there may be news.
	wake wait.Signal

	// The mutex of inboxes guards these.
	versions []*agonesv1.GameServer
	pod      *corev1.Pod // nil until it changes
}

func newInboxes() *inboxes {
	return &inboxes{latest: map[types.NamespacedName]*agonesv1.GameServer{}, byServer: map[types.NamespacedName][]*inbox{}}
}

func (in *inboxes) join(who identity, end context.CancelCauseFunc) *inbox {
	in.mu.Lock()
	defer in.mu.Unlock()
	box := &inbox{who: who, end: end, wake: wait.NewSignal()}
	others := in.byServer[who.name]
	if len(others) == maxInboxes {
		others[0].end(status.Error(codes.Unavailable, "newer streams have replaced this one"))
		others = others[1:]
	}
	in.byServer[who.name] = append(others, box)
	return box
}

func (in *inboxes) leave(box *inbox) {
	in.mu.Lock()
	defer in.mu.Unlock()
	name := box.who.name
	in.byServer[name] = slices.DeleteFunc(in.byServer[name], func(other *inbox) bool { return other == box })
	if len(in.byServer[name]) == 0 {
		delete(in.byServer, name)
	}
}

// skipToLatest empties the inbox of versions, and returns the one that the next will follow.
func (in *inboxes) skipToLatest(box *inbox) (*agonesv1.GameServer, bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	box.versions = nil
	gs, ok := in.latest[box.who.name]
	return gs, ok
}

// take returns the versions since the last call, and the Pod if it has ever changed.
func (in *inboxes) take(box *inbox) ([]*agonesv1.GameServer, *corev1.Pod) {
	in.mu.Lock()
	defer in.mu.Unlock()
	versions := box.versions
	box.versions = nil
	return versions, box.pod
}

func (in *inboxes) serverChanged(old, latest *agonesv1.GameServer) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if latest == nil {
		name := servers.Key(old)
		delete(in.latest, name)
		for _, box := range in.byServer[name] {
			box.end(errGone("GameServer", name))
		}
		return
	}
	name := servers.Key(latest)
	in.latest[name] = latest
	for _, box := range in.byServer[name] {
		if len(box.versions) == maxUnsent {
			box.versions = slices.Delete(box.versions, 0, 1)
		}
		box.versions = append(box.versions, latest)
		box.wake.Notify()
	}
}

func (in *inboxes) podChanged(old, latest *corev1.Pod) {
	in.mu.Lock()
	defer in.mu.Unlock()
	pod := cmp.Or(latest, old)
	for _, box := range in.byServer[types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}] {
		switch {
		case box.who.pod != pod.UID:
		case latest == nil:
			box.end(errGone("Pod", box.who.name))
		default:
			box.pod = latest
			box.wake.Notify()
		}
	}
}
