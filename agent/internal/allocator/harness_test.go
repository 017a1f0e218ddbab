package allocator

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"
	"sigs.k8s.io/yaml"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	allocationv1 "github.com/regatta-dev/regatta/agent/api/allocation/v1"
	"github.com/regatta-dev/regatta/agent/internal/allocator/allocatortest"
	"github.com/regatta-dev/regatta/agent/internal/allocator/ledger"
	"github.com/regatta-dev/regatta/agent/internal/gameserver"
	"github.com/regatta-dev/regatta/agent/internal/segments/segmentstest"
	"github.com/regatta-dev/regatta/internal/alloc"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// cluster is some stored servers, and the allocator that leads at the moment.
type cluster struct {
	*Allocator
	*allocatortest.Cluster
	t        *testing.T
	options  Options
	conn     *allocatortest.Conn
	segments segmentstest.Memory
	// stop ends the term at once, as the loss of the lease does.
	stop func()
	// podless names a server whose Pod the next allocator will not find.
	podless string
}

// simulate runs a test on a simulated clock, against a cluster that has the given number of Ready servers, gs-00 and up.
func simulate(t *testing.T, servers int, options Options, test func(*testing.T, *cluster)) {
	synctest.Test(t, func(t *testing.T) {
		c := &cluster{t: t, Cluster: &allocatortest.Cluster{}, options: options}
		for i := range servers {
			c.Add(fmt.Sprintf("gs-%02d", i), "arena")
		}
		c.start()
		defer func() { c.stop() }()
		test(t, c)
	})
}

// restart kills the allocator, and starts one that knows only what is stored.
func (c *cluster) restart() {
	c.conn.Cut()
	c.stop()
	c.start()
}

// handOver is restart after a graceful stop.
func (c *cluster) handOver() {
	ctx, cancel := context.WithTimeout(c.t.Context(), 2*time.Second)
	defer cancel()
	c.Drain(ctx)
	c.restart()
}

func (c *cluster) start() {
	c.conn = c.Connect()
	c.options.Store = c.conn
	c.options.Tombstones = c.newTombstones()
	c.options.Events = allocatortest.NoEvents{}
	c.options.Log = slog.New(slog.DiscardHandler)
	a := New(c.options)
	a.SetNode(allocatortest.NodeName, allocatortest.ReadyNode())
	for _, gs := range c.Servers() {
		if gs.Name != c.podless {
			a.SetPod(gs.UID, gameserver.PodRunning)
		}
	}
	ctx, cancel := context.WithCancel(c.t.Context())
	var running sync.WaitGroup
	running.Go(func() { _ = a.Start(ctx) })
	c.Allocator = a
	c.stop = func() { cancel(); running.Wait() }
	synctest.Wait()
}

func sdkAllocate(gs *agonesv1.GameServer) {
	ledger.NoteSDKAllocate(gs)
	gs.MarkAllocated(time.Now())
}

// nextWrite gives one write a fault.
func (c *cluster) nextWrite(f allocatortest.Fault) {
	c.SetFault(func(ctx context.Context, want *agonesv1.GameServer, commit func() error) error {
		c.SetFault(nil)
		return f(ctx, want, commit)
	})
}

// wantStates checks the states of all servers, in the order of their names.
func (c *cluster) wantStates(want ...agonesv1.GameServerState) {
	c.t.Helper()
	synctest.Wait()
	var got []agonesv1.GameServerState
	for _, gs := range c.Servers() {
		got = append(got, gs.Status.State)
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
