// Package servers is the agent's one view of the cluster's GameServers, and its
// one way to write them.
//
// The view merges the API server's watch with the replies to this process's own
// writes, so a read never lags a write made here. That is what lets a set count
// its servers without expectations, and the allocator, the controllers and the
// sidecars write the same server without tripping over each other.
//
// Every server that the store hands out is shared, and must not be modified.
package servers

import (
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
)

// Store holds the newest known version of every server.
type Store struct {
	api    *api
	synced chan struct{} // closed once the first full list is in

	mu sync.RWMutex
	view
}

// New returns an empty store, which Start fills and keeps current.
func New(cfg *rest.Config) (*Store, error) {
	api, err := newAPI(cfg)
	if err != nil {
		return nil, err
	}
	return &Store{api: api, synced: make(chan struct{}), view: newView()}, nil
}

// Synced is closed once the store has read every server.
func (s *Store) Synced() <-chan struct{} { return s.synced }

// HasSynced reports whether Synced is closed.
func (s *Store) HasSynced() bool {
	select {
	case <-s.synced:
		return true
	default:
		return false
	}
}

// Get returns the named server.
func (s *Store) Get(key types.NamespacedName) (*agonesv1.GameServer, bool) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	gs, ok := s.byKey[key]
	return gs, ok
}

// OwnedBy returns the servers whose controller has the given UID, in no order.
func (s *Store) OwnedBy(owner types.UID) []*agonesv1.GameServer {
	s.mu.RLock()
	defer s.mu.RUnlock()
	owned := s.byOwner[owner]
	return slices.AppendSeq(make([]*agonesv1.GameServer, 0, len(owned)), maps.Values(owned))
}

// Subscribe calls notify for every server that exists, and then for every change,
// in order. A nil old is an addition and a nil latest a removal; otherwise both
// have one UID. It is called under the store's lock, so it must be quick and must
// not call the store.
func (s *Store) Subscribe(notify func(old, latest *agonesv1.GameServer)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, gs := range s.byKey {
		notify(nil, gs)
	}
	s.subscribers = append(s.subscribers, notify)
}

// Key returns the namespace and name of a server.
func Key(gs *agonesv1.GameServer) types.NamespacedName {
	return types.NamespacedName{Namespace: gs.Namespace, Name: gs.Name}
}
