// Package allocatortest stands in for a cluster's stored GameServers, under testing/synctest. It does
// what a real API server cannot be made to do on cue: lose a reply, or store a write long after its
// sender gave up or died. test/allocation runs the real thing.
package allocatortest

import (
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
)

// Every server is in one namespace and on one node, and a write with no fault takes WriteTime.
const (
	Namespace = "games"
	NodeName  = "node"
	NodeIP    = "192.0.2.1"
	WriteTime = 10 * time.Millisecond
)

// ErrBroken is a failure that says nothing of whether a write was stored.
var ErrBroken = errors.New("connection reset")

// Cluster is a set of versioned servers. The zero value has none.
type Cluster struct {
	mu       sync.Mutex
	servers  map[string]*agonesv1.GameServer
	watchers []func(old, latest *agonesv1.GameServer)
	version  int
	writes   int
	fault    Fault
}

// Add stores a Ready server, whose UID is its name. It has a counter, rooms, and a list of 10, players.
func (c *Cluster) Add(name, fleet string) {
	gs := &agonesv1.GameServer{Status: agonesv1.GameServerStatus{
		State: agonesv1.StateReady, NodeName: NodeName, Address: NodeIP,
		Counters: map[string]agonesv1.CounterStatus{"rooms": {Capacity: 1000}},
		Lists:    map[string]agonesv1.ListStatus{"players": {Capacity: 10}},
	}}
	gs.Namespace = Namespace
	gs.Name = name
	gs.UID = types.UID(name)
	gs.Labels = map[string]string{agonesv1.LabelFleet: fleet}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.put(name, gs)
}

// Edit is another writer, such as a game, which meets no fault. With a nil change it deletes the server.
func (c *Cluster) Edit(name string, change func(*agonesv1.GameServer)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var gs *agonesv1.GameServer
	if change != nil {
		gs = c.servers[name].DeepCopy()
		change(gs)
	}
	c.put(name, gs)
}

// put needs the lock. A nil server is deleted.
func (c *Cluster) put(name string, gs *agonesv1.GameServer) {
	if c.servers == nil {
		c.servers = map[string]*agonesv1.GameServer{}
	}
	old := c.servers[name]
	delete(c.servers, name)
	if gs != nil {
		c.version++
		gs.ResourceVersion = strconv.Itoa(c.version)
		c.servers[name] = gs
	}
	for _, notify := range c.watchers {
		notify(old, gs)
	}
}

// Get returns a server, which must not be modified, or nil.
func (c *Cluster) Get(name string) *agonesv1.GameServer {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.servers[name]
}

// Servers returns all of them, by name.
func (c *Cluster) Servers() []*agonesv1.GameServer {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.sorted()
}

func (c *Cluster) sorted() (servers []*agonesv1.GameServer) {
	for _, name := range slices.Sorted(maps.Keys(c.servers)) {
		servers = append(servers, c.servers[name])
	}
	return servers
}

// Watch calls notify for each server that exists, and then for every stored change. A nil old is an
// addition, and a nil latest a removal. It is called under the cluster's lock, so it must not call the cluster.
func (c *Cluster) Watch(notify func(old, latest *agonesv1.GameServer)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, gs := range c.sorted() {
		notify(nil, gs)
	}
	c.watchers = append(c.watchers, notify)
}

// Writes counts the writes that came by a connection and were stored.
func (c *Cluster) Writes() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.writes
}

// SetFault gives every later write a fault, or with nil none.
func (c *Cluster) SetFault(f Fault) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.fault = f
}

// Conn is one process's connection to a cluster, and an allocator.Store.
type Conn struct {
	cluster *Cluster
	cut     bool // guarded by Cluster.mu
}

// Connect returns a new connection.
func (c *Cluster) Connect() *Conn { return &Conn{cluster: c} }

// Cut ends the connection for good. It hears of no more changes, and every call fails.
// A write that it has already sent may still be stored, but gets no reply.
func (conn *Conn) Cut() {
	conn.cluster.mu.Lock()
	defer conn.cluster.mu.Unlock()
	conn.cut = true
}

// Subscribe is Cluster.Watch, until the connection is cut.
func (conn *Conn) Subscribe(notify func(old, latest *agonesv1.GameServer)) {
	conn.cluster.Watch(func(old, latest *agonesv1.GameServer) {
		if !conn.cut {
			notify(old, latest)
		}
	})
}

// state returns the fault for a write, or why no call can be made.
func (conn *Conn) state(ctx context.Context) (Fault, error) {
	c := conn.cluster
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case conn.cut:
		return nil, ErrBroken
	case c.fault == nil:
		return Slow(WriteTime), ctx.Err()
	default:
		return c.fault, ctx.Err()
	}
}

// Update stores want, unless the server has changed since it was seen.
func (conn *Conn) Update(ctx context.Context, seen, want *agonesv1.GameServer) (*agonesv1.GameServer, error) {
	fault, err := conn.state(ctx)
	if err != nil {
		return nil, err
	}
	stored := want.DeepCopy()
	if err := fault(ctx, want, func() error { return conn.cluster.commit(seen, stored) }); err != nil {
		return nil, err
	}
	if _, err := conn.state(context.WithoutCancel(ctx)); err != nil {
		return nil, err
	}
	return stored, nil
}

func (c *Cluster) commit(seen, want *agonesv1.GameServer) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch current := c.servers[seen.Name]; {
	case current == nil:
		return apierrors.NewNotFound(schema.GroupResource{}, seen.Name)
	case current.ResourceVersion != seen.ResourceVersion:
		return apierrors.NewConflict(schema.GroupResource{}, seen.Name, errors.New("stale"))
	}
	c.writes++
	c.put(seen.Name, want)
	return nil
}

// Refresh reads one server.
func (conn *Conn) Refresh(ctx context.Context, key types.NamespacedName) (*agonesv1.GameServer, error) {
	if _, err := conn.state(ctx); err != nil {
		return nil, err
	}
	if gs := conn.cluster.Get(key.Name); gs != nil {
		return gs, nil
	}
	return nil, apierrors.NewNotFound(schema.GroupResource{}, key.Name)
}

// A Fault decides the fate of one write. It calls commit, now or later, to have it stored.
type Fault func(ctx context.Context, want *agonesv1.GameServer, commit func() error) error

// Slow stores a write after d, whether or not its sender is still there.
func Slow(d time.Duration) Fault {
	return func(ctx context.Context, _ *agonesv1.GameServer, commit func() error) error {
		result := make(chan error, 1)
		time.AfterFunc(d, func() { result <- commit() })
		select {
		case err := <-result:
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Failing stores nothing, and returns err.
func Failing(err error) Fault {
	return func(context.Context, *agonesv1.GameServer, func() error) error { return err }
}

// ReplyLost stores a write, and tells its sender nothing.
func ReplyLost(_ context.Context, _ *agonesv1.GameServer, commit func() error) error {
	_ = commit()
	return ErrBroken
}

// Unreliable gives half of all writes a random fault, and delays none by more than 3 s.
func Unreliable(seed uint64) Fault {
	var mu sync.Mutex
	random := rand.New(rand.NewPCG(seed, 1))
	return func(ctx context.Context, want *agonesv1.GameServer, commit func() error) error {
		mu.Lock()
		fate, delay := random.IntN(8), time.Duration(random.IntN(3000))*time.Millisecond
		mu.Unlock()
		switch fate {
		case 0:
			return ReplyLost(ctx, want, commit)
		case 1:
			return ErrBroken
		case 2:
			time.AfterFunc(delay, func() { _ = commit() })
			return ErrBroken
		case 3:
			return Slow(delay)(ctx, want, commit)
		default:
			return Slow(WriteTime)(ctx, want, commit)
		}
	}
}

// ReadyNode returns the servers' node, with any external addresses.
func ReadyNode(external ...string) *corev1.Node {
	node := &corev1.Node{Status: corev1.NodeStatus{
		Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		Addresses:  []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: NodeIP}},
	}}
	for _, address := range external {
		node.Status.Addresses = append(node.Status.Addresses, corev1.NodeAddress{Type: corev1.NodeExternalIP, Address: address})
	}
	return node
}

// NoEvents is an allocator.Recorder that records nothing.
type NoEvents struct{}

// Normal does nothing.
func (NoEvents) Normal(runtime.Object, string, string) {}

// Warning does nothing.
func (NoEvents) Warning(runtime.Object, string, string) {}
