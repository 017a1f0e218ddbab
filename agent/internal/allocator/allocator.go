// Package allocator hands out the game servers of one cluster.
//
// A request claims a server in memory, and one write, guarded by the server's
// resourceVersion, stores the claim before the reply. Later requests choose
// among servers as the claims before them will leave them, so concurrent
// requests neither collide nor scatter. Only the leader allocates.
package allocator

import (
	"cmp"
	"context"
	"log/slog"
	"math/rand/v2"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	"github.com/regatta-dev/regatta/agent/internal/allocator/index"
	"github.com/regatta-dev/regatta/agent/internal/gameserver"
	"github.com/regatta-dev/regatta/agent/internal/nodes"
)

// Store is what the allocator needs of servers.Store.
type Store interface {
	Subscribe(func(old, latest *agonesv1.GameServer))
	Update(ctx context.Context, seen, want *agonesv1.GameServer) (*agonesv1.GameServer, error)
	Mutate(ctx context.Context, key types.NamespacedName, uid types.UID, change func(*agonesv1.GameServer) error) (*agonesv1.GameServer, error)
	Refresh(ctx context.Context, key types.NamespacedName) (*agonesv1.GameServer, error)
}

// Recorder records events without blocking.
type Recorder interface {
	Normal(about runtime.Object, reason, message string)
	Warning(about runtime.Object, reason, message string)
}

// Stored describes an allocation that has been written.
type Stored struct {
	Server       *agonesv1.GameServer
	Reallocation bool
	// Attempts is 1, and one more for each claim or write that came to nothing.
	Attempts int
}

// Options configure an Allocator. A zero duration or limit takes its default.
type Options struct {
	Store  Store
	Events Recorder
	Log    *slog.Logger
	// OnStored, if set, is told of each allocation. It must be quick, and not call the allocator.
	OnStored func(Stored)
	// DrainTaints add to the taints that count as a cordon.
	DrainTaints nodes.DrainTaints

	// IDWindow is how long a repeat of a request gets the same server.
	IDWindow time.Duration
	// RetryGrace is how long a server is kept for the repeat of a request that
	// gave up before its answer, or of a confirmation that could not be heard.
	RetryGrace time.Duration
	// MaxActive bounds the requests that will not wait, and MaxPatient those
	// that may wait for a server or a confirmation. One fleet gets half of either.
	MaxActive, MaxPatient int
	// MaxWrites bounds the concurrent writes.
	MaxWrites int
	// MaxListCapacity is the largest capacity that a request may give a list.
	MaxListCapacity int64
}

// The defaults of Options.
const (
	DefaultIDWindow   = 10 * time.Minute
	DefaultRetryGrace = 30 * time.Second
	DefaultMaxActive  = 2048
	DefaultMaxPatient = 4096
	DefaultMaxWrites  = 64
)

// Allocator hands out servers. It refuses every request unless Start is running.
type Allocator struct {
	store                Store
	events               Recorder
	log                  *slog.Logger
	onStored             func(Stored)
	idWindow, retryGrace time.Duration
	maxListCapacity      int64
	drainTaints          nodes.DrainTaints

	active, patient *gate
	writes          *turns
	writers         sync.WaitGroup
	// reclaims is set by Start, before anything can be added to it.
	reclaims workqueue.TypedRateLimitingInterface[reclaim]

	// mu guards what follows, and the servers, jobs and records reached from
	// it. The store calls in with its own lock held: never call it under mu.
	mu       sync.Mutex
	term     context.Context // ends with the leadership; nil before it
	index    *index.Index
	random   *rand.Rand
	servers  map[types.UID]*server
	nodes    map[string]*corev1.Node
	pods     map[types.UID]gameserver.PodStage // by server
	standing map[types.UID]types.UID           // the Fleets and sets that stand, each set with its Fleet
	settled  map[types.UID]bool                // the servers whose sidecar is connected and flushed
	records  map[string]*record                // by key
	flights  map[string]*flight                // by key
	lines    map[string][]*job                 // the waiting requests of each namespace, oldest first
	onDemand []func(namespace string)
}

// New returns an allocator that knows of no node yet.
func New(o Options) *Allocator {
	return &Allocator{
		store:           o.Store,
		events:          o.Events,
		log:             o.Log,
		onStored:        o.OnStored,
		idWindow:        cmp.Or(o.IDWindow, DefaultIDWindow),
		retryGrace:      cmp.Or(o.RetryGrace, DefaultRetryGrace),
		maxListCapacity: cmp.Or(o.MaxListCapacity, agonesv1.DefaultCapacity),
		active:          newGate(cmp.Or(o.MaxActive, DefaultMaxActive)),
		patient:         newGate(cmp.Or(o.MaxPatient, DefaultMaxPatient)),
		writes:          newTurns(cmp.Or(o.MaxWrites, DefaultMaxWrites)),
		index:           index.New(),
		random:          rand.New(rand.NewPCG(rand.Uint64(), rand.Uint64())),
		drainTaints:     o.DrainTaints,
		nodes:           map[string]*corev1.Node{},
		pods:            map[types.UID]gameserver.PodStage{},
		standing:        map[types.UID]types.UID{},
		servers:         map[types.UID]*server{},
		settled:         map[types.UID]bool{},
		records:         map[string]*record{},
		flights:         map[string]*flight{},
		lines:           map[string][]*job{},
	}
}

// reclaimers is how many servers are taken back at once.
const reclaimers = 4

// Start serves until ctx ends. Call it once, on becoming the leader, when the
// store has caught up and the nodes, Pods, sets and Fleets have been set.
func (a *Allocator) Start(ctx context.Context) error {
	a.reclaims = workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[reclaim](firstPause, longestPause))
	a.store.Subscribe(a.observe)
	a.mu.Lock()
	a.term = ctx
	a.mu.Unlock()

	var workers sync.WaitGroup
	for range reclaimers {
		workers.Go(func() { a.runReclaims(ctx) })
	}
	a.sweepRecords(ctx)

	a.dismissWaiting() // takes the lock, after which no writer can start
	a.reclaims.ShutDown()
	workers.Wait()
	a.writers.Wait()
	return nil
}

// Check returns an alloc.ReasonUnavailable unless this replica allocates.
func (a *Allocator) Check() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.serving() {
		return errNotLeader
	}
	return nil
}

// serving needs the lock.
func (a *Allocator) serving() bool { return a.term != nil && a.term.Err() == nil }

// SetSidecarSettled says whether a server's sidecar is connected and has
// nothing queued. A server is allocated last until it is: a Shutdown may be on its way.
func (a *Allocator) SetSidecarSettled(uid types.UID, settled bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if settled {
		a.settled[uid] = true
	} else {
		delete(a.settled, uid)
	}
	if s := a.servers[uid]; s != nil {
		a.reindex(s)
	}
}
