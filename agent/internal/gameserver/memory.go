package gameserver

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	"github.com/regatta-dev/regatta/agent/internal/servers"
)

// notes are what the controller remembers of a server, to save calls. Losing them can cost no match.
type notes struct {
	uid        types.UID
	podCreated bool
	// cacheDueAt is when the cache should show a new Pod at the latest; zero once it has.
	cacheDueAt time.Time
	// discardedPod was deleted to move the server's ports, so its end is no failure.
	discardedPod types.UID
	// stoppedPod was in the cache, and has been deleted because its server was.
	stoppedPod types.UID
	// boundAt is when the Pod was first seen on a node.
	boundAt time.Time
	// outdatedAt is when the node's addresses began to differ from the server's; zero while they agree.
	outdatedAt time.Time
	// portMoves counts the times that the server was given other ports.
	portMoves int
}

// memory holds notes for the servers that exist.
type memory struct {
	mu    sync.Mutex
	notes map[types.NamespacedName]*notes
}

// of returns a server's notes. Only the reconcile of that server may use them.
func (m *memory) of(gs *agonesv1.GameServer) *notes {
	m.mu.Lock()
	defer m.mu.Unlock()
	key := servers.Key(gs)
	if n := m.notes[key]; n == nil || n.uid != gs.UID {
		m.notes[key] = &notes{uid: gs.UID}
	}
	return m.notes[key]
}

func (m *memory) forget(key types.NamespacedName) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.notes, key)
}
