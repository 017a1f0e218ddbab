package allocator

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	allocationv1 "github.com/regatta-dev/regatta/agent/api/allocation/v1"
	"github.com/regatta-dev/regatta/agent/internal/allocator/ledger"
	"github.com/regatta-dev/regatta/agent/internal/gameserver"
	"github.com/regatta-dev/regatta/internal/alloc"
)

// These tests run on a simulated clock, over versioned registers, to reach what
// a real API server cannot be made to do on cue: lose a reply, or store a write
// long after its sender gave up. test/allocation runs the real thing.

const writeTime = 10 * time.Millisecond

var errBroken = errors.New("connection reset")

// A fault decides the fate of one write. It calls commit, now or later, to have it stored.
type fault func(ctx context.Context, want *agonesv1.GameServer, commit func() error) error

type registers struct {
	mu      sync.Mutex
	servers map[string]*agonesv1.GameServer
	notify  func(old, latest *agonesv1.GameServer)
	version int
	writes  int
	fault   fault
}

func (r *registers) Subscribe(notify func(old, latest *agonesv1.GameServer)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.notify = notify
	for _, name := range slices.Sorted(maps.Keys(r.servers)) {
		notify(nil, r.servers[name])
	}
}

func (r *registers) Update(ctx context.Context, seen, want *agonesv1.GameServer) (*agonesv1.GameServer, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	stored := want.DeepCopy()
	commit := func() error {
		r.mu.Lock()
		defer r.mu.Unlock()
		switch current := r.servers[seen.Name]; {
		case current == nil:
			return apierrors.NewNotFound(schema.GroupResource{}, seen.Name)
		case current.ResourceVersion != seen.ResourceVersion:
			return apierrors.NewConflict(schema.GroupResource{}, seen.Name, errors.New("stale"))
		}
		r.writes++
		r.put(seen.Name, stored)
		return nil
	}
	r.mu.Lock()
	fate := r.fault
	r.mu.Unlock()
	if fate == nil {
		fate = slow(writeTime)
	}
	return stored, fate(ctx, want, commit)
}

func (r *registers) Mutate(ctx context.Context, key types.NamespacedName, _ types.UID, change func(*agonesv1.GameServer) error) (*agonesv1.GameServer, error) {
	for {
		seen, err := r.Refresh(ctx, key)
		if err != nil {
			return nil, err
		}
		want := seen.DeepCopy()
		if err := change(want); err != nil {
			return nil, err
		}
		if stored, err := r.Update(ctx, seen, want); !apierrors.IsConflict(err) {
			return stored, err
		}
	}
}

func (r *registers) Refresh(_ context.Context, key types.NamespacedName) (*agonesv1.GameServer, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if gs := r.servers[key.Name]; gs != nil {
		return gs, nil
	}
	return nil, apierrors.NewNotFound(schema.GroupResource{}, key.Name)
}

// put needs the lock. A nil server is deleted.
func (r *registers) put(name string, gs *agonesv1.GameServer) {
	old := r.servers[name]
	delete(r.servers, name)
	if gs != nil {
		r.version++
		gs.ResourceVersion = strconv.Itoa(r.version)
		r.servers[name] = gs
	}
	if r.notify != nil {
		r.notify(old, gs)
	}
}

// slow stores a write after d, whether or not its sender is still there.
func slow(d time.Duration) fault {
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

func failing(err error) fault {
	return func(context.Context, *agonesv1.GameServer, func() error) error { return err }
}

func replyLost(_ context.Context, _ *agonesv1.GameServer, commit func() error) error {
	_ = commit()
	return errBroken
}

type noEvents struct{}

func (noEvents) Normal(runtime.Object, string, string)  {}
func (noEvents) Warning(runtime.Object, string, string) {}

// cluster is an allocator over some registers.
type cluster struct {
	*Allocator
	t       *testing.T
	store   *registers
	options Options
	stop    func()
	// podless names a server whose Pod the next allocator will not find.
	podless string
}

// simulate runs a test against a cluster that has the given number of Ready servers, gs-00 and up.
func simulate(t *testing.T, servers int, options Options, test func(*testing.T, *cluster)) {
	synctest.Test(t, func(t *testing.T) {
		c := &cluster{t: t, store: &registers{servers: map[string]*agonesv1.GameServer{}}, options: options, stop: func() {}}
		for i := range servers {
			c.add(fmt.Sprintf("gs-%02d", i), "arena")
		}
		c.restart()
		defer func() { c.stop() }()
		test(t, c)
	})
}

// restart replaces the allocator with one that knows only what is stored.
func (c *cluster) restart() {
	c.stop()
	c.options.Store, c.options.Events, c.options.Log = c.store, noEvents{}, slog.New(slog.DiscardHandler)
	a := New(c.options)
	a.SetNode("node", readyNode())
	c.store.mu.Lock()
	for name, gs := range c.store.servers {
		if name != c.podless {
			a.SetPod(gs.UID, gameserver.PodRunning)
		}
	}
	c.store.mu.Unlock()
	ctx, cancel := context.WithCancel(c.t.Context())
	var running sync.WaitGroup
	running.Go(func() { _ = a.Start(ctx) })
	c.Allocator, c.stop = a, func() { cancel(); running.Wait() }
	synctest.Wait()
}

const nodeIP = "192.0.2.1"

// readyNode returns a node with an internal address, and any external ones.
func readyNode(external ...string) *corev1.Node {
	node := parse[*corev1.Node](`status: {conditions: [{type: Ready, status: "True"}], addresses: [{type: InternalIP, address: ` + nodeIP + `}]}`)
	for _, address := range external {
		node.Status.Addresses = append(node.Status.Addresses, corev1.NodeAddress{Type: corev1.NodeExternalIP, Address: address})
	}
	return node
}

func (c *cluster) add(name, fleet string) {
	gs := &agonesv1.GameServer{Status: parse[agonesv1.GameServerStatus](
		`{state: Ready, nodeName: node, address: 192.0.2.1, counters: {rooms: {capacity: 1000}}, lists: {players: {capacity: 10}}}`)}
	gs.Namespace, gs.Name, gs.UID, gs.Labels = "games", name, types.UID(name), map[string]string{agonesv1.LabelFleet: fleet}
	c.store.mu.Lock()
	defer c.store.mu.Unlock()
	c.store.put(name, gs)
}

// edit is another writer. With no change it deletes the server.
func (c *cluster) edit(name string, change func(*agonesv1.GameServer)) {
	c.store.mu.Lock()
	defer c.store.mu.Unlock()
	var gs *agonesv1.GameServer
	if change != nil {
		gs = c.store.servers[name].DeepCopy()
		change(gs)
	}
	c.store.put(name, gs)
}

func sdkAllocate(gs *agonesv1.GameServer) {
	ledger.NoteSDKAllocate(gs)
	gs.MarkAllocated(time.Now())
}

func (c *cluster) setFault(f fault) {
	c.store.mu.Lock()
	defer c.store.mu.Unlock()
	c.store.fault = f
}

// nextWrite gives one write a fault.
func (c *cluster) nextWrite(f fault) {
	c.setFault(func(ctx context.Context, want *agonesv1.GameServer, commit func() error) error {
		c.setFault(nil)
		return f(ctx, want, commit)
	})
}

func (c *cluster) get(name string) *agonesv1.GameServer {
	gs, _ := c.store.Refresh(c.t.Context(), types.NamespacedName{Name: name})
	return gs
}

// wantStates checks the states of all servers, in the order of their names.
func (c *cluster) wantStates(want ...agonesv1.GameServerState) {
	c.t.Helper()
	synctest.Wait()
	c.store.mu.Lock()
	defer c.store.mu.Unlock()
	var got []agonesv1.GameServerState
	for _, name := range slices.Sorted(maps.Keys(c.store.servers)) {
		got = append(got, c.store.servers[name].Status.State)
	}
	if !slices.Equal(got, want) {
		c.t.Fatalf("states = %v, want %v", got, want)
	}
}

const (
	ready     = agonesv1.StateReady
	allocated = agonesv1.StateAllocated
	shutdown  = agonesv1.StateShutdown
)

// A pending is a request under way.
type pending struct {
	t      *testing.T
	cancel context.CancelFunc
	done   chan struct{}
	status allocationv1.GameServerAllocationStatus
	err    error
}

// send starts a request, and returns once it can get no further without time passing.
func (c *cluster) send(r alloc.Request) *pending { return c.sendWithin(time.Hour, r) }

func (c *cluster) sendWithin(timeout time.Duration, r alloc.Request) *pending {
	ctx, cancel := context.WithTimeout(c.t.Context(), timeout)
	a, p := c.Allocator, &pending{t: c.t, cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(p.done)
		defer cancel()
		p.status, p.err = a.Allocate(ctx, prepared(r))
	}()
	synctest.Wait()
	return p
}

func (p *pending) gets(name string) {
	p.t.Helper()
	if <-p.done; p.err != nil || p.status.GameServerName != name {
		p.t.Fatalf("got %q, %v; want %s", p.status.GameServerName, p.err, name)
	}
}

func (p *pending) fails(want alloc.Reason) {
	p.t.Helper()
	if <-p.done; alloc.ReasonOf(p.err) != want {
		p.t.Fatalf("got %q, %v; want the error %q", p.status.GameServerName, p.err, want)
	}
}

func (p *pending) waits() {
	p.t.Helper()
	synctest.Wait()
	select {
	case <-p.done:
		p.t.Fatalf("got %q, %v; want no answer yet", p.status.GameServerName, p.err)
	default:
	}
}

func parse[T any](text string) T {
	var value T
	if err := yaml.UnmarshalStrict([]byte(text), &value); err != nil {
		panic(err)
	}
	return value
}

// prepared returns a copy of r as an API would pass it on.
func prepared(r alloc.Request) alloc.Request {
	r.Spec = *r.Spec.DeepCopy()
	if err := r.PrepareForAgent(); err != nil {
		panic(err)
	}
	return r
}

func request(spec string) alloc.Request {
	return alloc.Request{Namespace: "games", Spec: parse[allocationv1.GameServerAllocationSpec](spec)}
}

// join puts a player on a running server that has room, or else on a fresh one.
func join(player string) alloc.Request {
	return request(`{selectors: [{gameServerState: Allocated, lists: {players: {minAvailable: 1}}}, {}], lists: {players: {addValues: [` + player + `]}}}`)
}

func withID(id string) alloc.Request { return alloc.Request{Namespace: "games", ID: id} }

func anyServer() alloc.Request { return withID("") }
