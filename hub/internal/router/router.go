// Package router serves an allocation from the best cluster that has a server.
package router

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	"github.com/regatta-dev/regatta/hub/internal/ledger"
	"github.com/regatta-dev/regatta/hub/internal/links"
	"github.com/regatta-dev/regatta/hub/internal/policystore"
	"github.com/regatta-dev/regatta/hub/internal/view"
	"github.com/regatta-dev/regatta/internal/alloc"
	"github.com/regatta-dev/regatta/internal/tracing"
	"github.com/regatta-dev/regatta/policies"
	allocationpb "github.com/regatta-dev/regatta/proto/allocation"
	uplinkv1 "github.com/regatta-dev/regatta/proto/regatta/uplink/v1"
)

// Limits bound the requests in progress.
type Limits struct {
	// Active bounds those that do not ask to wait, and Waiting those that do.
	Active, Waiting int
	// PerCluster bounds the attempts that one cluster has been sent.
	PerCluster int
}

// Observer counts what the router does.
type Observer interface {
	// Allocated is told of each request. Where no cluster served it, cluster is
	// empty; so is any part of fleet that the view does not know.
	Allocated(cluster string, fleet view.Key, result string, took time.Duration)
	// AskedFirst is told of the first cluster that each request asked.
	AskedFirst(cluster string, served bool)
	// TookBack is told of each server that was taken back.
	TookBack(cluster string)
}

// Options are a Router's parts.
type Options struct {
	View     *view.View
	Links    *links.Links
	Policies *policystore.Store
	// CaughtUp, if not nil, is closed once the view is fit to route by.
	CaughtUp <-chan struct{}
	// Ledger lacks its TakeBack and Log, which the router fills in.
	Ledger ledger.Options
	Limits Limits
	// Patience is how long a cluster may say nothing before an attempt moves on,
	// beyond the allowance for its link.
	Patience time.Duration
	// HandoverGrace is how long after its last message a cluster with no stream is waited for.
	HandoverGrace time.Duration
	// Random returns a number from 0 up to but not 1.
	Random   func() float64
	Observer Observer
	Tracer   *tracing.Tracer
	Log      *slog.Logger
}

// Router is safe for concurrent use. Its errors are gRPC statuses.
type Router struct {
	opts    Options
	ledger  *ledger.Ledger
	room    *room
	noRoute policies.RouteSpec // the ranking of a request that names no route

	decisions prometheus.Histogram
	rosters   atomic.Pointer[rosters]
	surveys   sync.Pool // of *survey, for the sake of its buffers

	active, waiting, perCluster *quota

	mu       sync.RWMutex // guards draining against new calls to running.Add
	draining bool
	running  sync.WaitGroup
}

// New returns a Router. Requests that wait, and take-backs, need it to Run.
func New(opts Options) *Router {
	r := &Router{
		opts:       opts,
		room:       newRoom(opts.View, opts.Links),
		noRoute:    policies.RouteSpec{RankBy: []policies.RankKey{policies.RankLatency, policies.RankTier}},
		decisions:  newDecisionTimes(),
		active:     newQuota(opts.Limits.Active),
		waiting:    newQuota(opts.Limits.Waiting),
		perCluster: newQuota(opts.Limits.PerCluster),
	}
	opts.Ledger.TakeBack, opts.Ledger.Log = r.takeBack, opts.Log
	r.ledger = ledger.New(opts.Ledger)
	return r
}

// Run works until ctx ends.
func (r *Router) Run(ctx context.Context) {
	var parts sync.WaitGroup
	parts.Go(func() { r.ledger.Run(ctx) })
	parts.Go(func() { r.room.run(ctx) })
	parts.Wait()
}

// Drain refuses new requests and those that wait. The channel is closed when
// the rest have ended.
func (r *Router) Drain() <-chan struct{} {
	r.mu.Lock()
	r.draining = true
	r.mu.Unlock()
	r.room.close()
	drained := make(chan struct{})
	go func() {
		r.running.Wait()
		close(drained)
	}()
	return drained
}

// Waiting returns the number of requests that wait for capacity.
func (r *Router) Waiting() int { return r.room.size() }

// Durable reports whether request ids are being stored in etcd.
func (r *Router) Durable() bool { return r.ledger.Durable() }

// Allocate returns a server, whose Source is its cluster.
func (r *Router) Allocate(ctx context.Context, request *alloc.Request) (*allocationpb.AllocationResponse, error) {
	started := time.Now()
	ctx, span := r.opts.Tracer.Serve(ctx, "allocate")
	server, err := r.allocate(ctx, request, started)
	took := time.Since(started)
	r.observe(request, server, err, took)
	span.Finish(ctx, r.opts.Log, tracing.Allocation{
		Namespace: request.Namespace, RequestID: request.ID, Caller: request.Caller,
		Cluster: server.GetSource(), GameServer: server.GetGameServerName(), Result: string(alloc.ReasonOf(err)), Err: err, Took: took,
	})
	return server, err
}

func (r *Router) allocate(ctx context.Context, request *alloc.Request, started time.Time) (*allocationpb.AllocationResponse, error) {
	if err := request.PrepareForHub(); err != nil {
		return nil, err
	}
	if !r.caughtUp(ctx) {
		return nil, alloc.ReasonOverloaded.Errorf("this hub replica is starting, and lacks the other replicas' views")
	}
	leave, err := r.admit(request)
	if err != nil {
		return nil, err
	}
	defer leave()
	ctx, cancel := context.WithDeadline(ctx, deadlineOf(ctx, request, started))
	defer cancel()
	return r.newJob(request, started).run(ctx)
}

func (r *Router) admit(request *alloc.Request) (leave func(), err error) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	if r.draining {
		return nil, errStopping()
	}
	queue := r.active
	if request.Wait > 0 {
		queue = r.waiting
	}
	release, ok := queue.take("", request.Caller, request.Target())
	if !ok {
		return nil, alloc.ReasonOverloaded.Errorf("too many requests are in progress from %s, or for %s", request.Caller, request.Target())
	}
	r.running.Add(1)
	return func() {
		release()
		r.running.Done()
	}, nil
}

func errStopping() error { return alloc.ReasonOverloaded.Errorf("this hub replica is stopping") }

func (r *Router) observe(request *alloc.Request, server *allocationpb.AllocationResponse, err error, took time.Duration) {
	if err == nil {
		fleet := view.Key{Namespace: request.Namespace, Name: server.GetMetadata().GetLabels()[agonesv1.LabelFleet]}
		r.opts.Observer.Allocated(server.GetSource(), fleet, string(alloc.ReasonAllocated), took)
		return
	}
	// A caller's text becomes a label only if it names something that exists.
	var fleet view.Key
	if names := request.NamedFleets(); len(names) == 1 && len(r.opts.View.Slots(view.Key{Namespace: request.Namespace, Name: names[0]})) > 0 {
		fleet = view.Key{Namespace: request.Namespace, Name: names[0]}
	}
	r.opts.Observer.Allocated("", fleet, string(alloc.ReasonOf(err)), took)
}

func (r *Router) takeBack(ctx context.Context, attempt ledger.Attempt) error {
	call := &uplinkv1.Call{Namespace: attempt.Namespace, Attempt: attempt.Token, Action: &uplinkv1.Call_TakeBack_{TakeBack: &uplinkv1.Call_TakeBack{}}}
	result, err := r.opts.Links.Call(ctx, attempt.Cluster, call, r.opts.Patience)
	if err != nil {
		return fmt.Errorf("take back a server in %s: %w", attempt.Cluster, err)
	}
	switch result.GetOutcome() {
	case uplinkv1.Result_TAKEN_BACK:
		r.opts.Log.Info("took back a server that no caller was given", "cluster", attempt.Cluster, "namespace", attempt.Namespace)
		r.opts.Observer.TookBack(attempt.Cluster)
		return nil
	case uplinkv1.Result_ENDED:
		return nil
	default:
		return fmt.Errorf("take back a server in %s: %s", attempt.Cluster, result.GetMessage())
	}
}
