package matches

import (
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	"github.com/regatta-dev/regatta/internal/wait"
)

// maxChanges bounds the inbox. It holds the first sight of every server in a large cluster.
const maxChanges = 1 << 15

// A change is a version of a server, or else of its Pod.
type change struct {
	server *agonesv1.GameServer
	// first says that the store had no earlier version.
	first bool

	pod *corev1.Pod
	// podOf is the Pod's server, and podGone says that this version was its last.
	podOf   types.UID
	podGone bool
}

// inbox keeps changes until the index takes them, so that the store never waits for a lookup. Its lock is taken last of all.
type inbox struct {
	filled wait.Signal

	mu       sync.Mutex
	changes  []change
	removals []*agonesv1.GameServer // last versions
	closed   bool
}

func newInbox() *inbox { return &inbox{filled: wait.NewSignal()} }

// add reports whether the inbox is full, and must be emptied before the next.
func (in *inbox) add(c change) (full bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if !in.closed {
		in.changes = append(in.changes, c)
		in.filled.Notify()
	}
	return len(in.changes) >= maxChanges
}

func (in *inbox) addRemoval(last *agonesv1.GameServer) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if !in.closed {
		in.removals = append(in.removals, last)
		in.filled.Notify()
	}
}

func (in *inbox) takeChanges() (taken []change) {
	in.mu.Lock()
	defer in.mu.Unlock()
	taken, in.changes = in.changes, nil
	return taken
}

func (in *inbox) takeRemovals() (taken []*agonesv1.GameServer) {
	in.mu.Lock()
	defer in.mu.Unlock()
	taken, in.removals = in.removals, nil
	return taken
}

// close stands in for the end of a subscription, which the store does not have.
func (in *inbox) close() {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.closed, in.changes, in.removals = true, nil, nil
}
