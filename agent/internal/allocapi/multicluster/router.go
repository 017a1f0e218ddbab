// Package multicluster serves the allocations that may leave the cluster: by
// the namespace's GameServerAllocationPolicies, or with none, through the hub.
package multicluster

import (
	"cmp"
	"context"
	cryptorand "crypto/rand"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"

	allocationv1 "github.com/regatta-dev/regatta/agent/api/allocation/v1"
	multiclusterv1 "github.com/regatta-dev/regatta/agent/api/multicluster/v1"
	"github.com/regatta-dev/regatta/agent/internal/allocator/index"
	"github.com/regatta-dev/regatta/internal/alloc"
	"github.com/regatta-dev/regatta/internal/wait"
	allocationpb "github.com/regatta-dev/regatta/proto/allocation"
)

const (
	// requestTimeout bounds a request that has no deadline of its own.
	requestTimeout = time.Minute
	// maxRequests bounds the requests under way, and maxPins the ids remembered.
	maxRequests = 1024
	maxPins     = 100_000
)

type (
	result      = allocationv1.GameServerAllocationStatus
	clusterInfo = multiclusterv1.ClusterConnectionInfo
)

// Hub is the agent's link to the hub. Its errors are gRPC statuses.
type Hub interface {
	Allocate(ctx context.Context, request *allocationpb.AllocationRequest, requestID string) (*allocationpb.AllocationResponse, error)
}

// Options configure a Router.
type Options struct {
	// Hub is nil for a cluster that stands alone.
	Hub Hub
	// Policies is a cache. Secrets is not, since only a few are ever wanted.
	Policies, Secrets client.Reader
	// IDWindow is how long a repeat of a request goes to the same cluster.
	IDWindow time.Duration
	Log      *slog.Logger
}

// Router passes multi-cluster requests on, and all others to the local allocator. It runs on the leader.
type Router struct {
	options    Options
	local      alloc.Service
	pool       *pool
	identities *cache.LRUExpireCache // of *identity, by identityKey
	requests   *semaphore.Weighted
	locks      keyLocks
	pins       *cache.LRUExpireCache // of []pin, by alloc.Key
}

// A pin is a cluster that has, or may have, a request id's server. One that has is the id's only pin.
type pin struct {
	cluster clusterInfo
	// unknown is the failure that left its outcome unknown, or nil if the cluster answered with a server.
	unknown error
}

// New returns a router. Start looks after its connections.
func New(local alloc.Service, o Options) *Router {
	return &Router{
		options:    o,
		local:      local,
		pool:       &pool{log: o.Log, endpoints: map[endpointKey]*endpoint{}},
		identities: cache.NewLRUExpireCache(maxIdentities),
		requests:   semaphore.NewWeighted(maxRequests),
		pins:       cache.NewLRUExpireCache(maxPins),
	}
}

// Start closes idle connections until ctx ends, and then all.
func (r *Router) Start(ctx context.Context) error {
	for wait.Sleep(ctx, time.Minute) {
		r.pool.retireUnusedSince(time.Now().Add(-idleLife))
	}
	r.pool.retireUnusedSince(time.Now())
	return nil
}

// Allocate serves a prepared request.
func (r *Router) Allocate(ctx context.Context, request alloc.Request) (allocationv1.GameServerAllocationStatus, error) {
	if !request.Spec.MultiClusterSetting.Enabled {
		return r.local.Allocate(ctx, request)
	}
	if request.Wait != 0 || request.ConfirmWithin != 0 || request.ClaimDeadline != 0 {
		return result{}, alloc.Invalid(field.Forbidden(field.NewPath("spec", "multiClusterSetting", "enabled"),
			"cannot be combined with waiting or confirmation; the hub's own API offers both"))
	}
	if !r.requests.TryAcquire(1) {
		return result{}, alloc.ReasonOverloaded.Err()
	}
	defer r.requests.Release(1)
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()

	policies, err := r.matchingPolicies(ctx, &request)
	if err != nil {
		return result{}, err
	}
	request.Spec.MultiClusterSetting = allocationv1.MultiClusterSetting{}
	if len(policies) == 0 {
		return r.throughHub(ctx, request)
	}
	// Drawing from the id sends a repeat the same way, even after a restart.
	seed := sha256.Sum256([]byte(cmp.Or(request.ID, cryptorand.Text())))
	return r.throughClusters(ctx, request, order(policies, rand.New(rand.NewChaCha8(seed))))
}

func (r *Router) matchingPolicies(ctx context.Context, request *alloc.Request) ([]multiclusterv1.GameServerAllocationPolicy, error) {
	if request.Namespace == "" {
		return nil, alloc.ReasonNoCapacity.Err() // to List it would mean every namespace
	}
	var list multiclusterv1.GameServerAllocationPolicyList
	if err := r.options.Policies.List(ctx, &list, client.InNamespace(request.Namespace)); err != nil {
		return nil, fmt.Errorf("%w: list GameServerAllocationPolicies: %w", alloc.ReasonUnavailable.Err(), err)
	}
	return slices.DeleteFunc(list.Items, func(p multiclusterv1.GameServerAllocationPolicy) bool {
		return !index.MatchesLabels(&request.Spec.MultiClusterSetting.PolicySelector, p.Labels)
	}), nil
}

func (r *Router) throughHub(ctx context.Context, request alloc.Request) (result, error) {
	switch {
	case r.options.Hub == nil:
		return result{}, alloc.ReasonInvalid.Errorf(
			"multiClusterSetting is enabled, but no GameServerAllocationPolicy in namespace %s matches and the agent has no hub",
			request.Namespace)
	case request.DryRun:
		return r.local.Allocate(ctx, request)
	}
	response, err := r.options.Hub.Allocate(ctx, alloc.SpecToProto(request.Namespace, &request.Spec), request.ID)
	if err != nil {
		return result{}, remoteError("the hub", err)
	}
	return alloc.StatusFromProto(response), nil
}

// throughClusters sends the repeat of an id to the cluster that has, or may have, its server before any other.
func (r *Router) throughClusters(ctx context.Context, request alloc.Request, clusters []clusterInfo) (result, error) {
	if request.ID == "" || request.DryRun {
		server, _, err := r.tryInOrder(ctx, request, clusters, nil)
		return server, err
	}
	key := request.Key()
	unlock, err := r.locks.lock(ctx, key)
	if err != nil {
		return result{}, err
	}
	defer unlock()

	var earlier []pin
	if found, ok := r.pins.Get(key); ok {
		earlier = found.([]pin)
		if earlier[0].unknown == nil {
			return r.inCluster(ctx, request, earlier[0].cluster)
		}
	}
	server, latest, err := r.tryInOrder(ctx, request, pinnedFirst(earlier, clusters), earlier)
	if len(latest) == 0 {
		r.pins.Remove(key)
	} else {
		r.pins.Add(key, latest, r.options.IDWindow)
	}
	return server, err
}

func pinnedFirst(pins []pin, clusters []clusterInfo) (ordered []clusterInfo) {
	for _, p := range pins {
		ordered = append(ordered, p.cluster)
	}
	return append(ordered, slices.DeleteFunc(slices.Clone(clusters), func(c clusterInfo) bool { return indexOf(pins, c) >= 0 })...)
}

func indexOf(pins []pin, cluster clusterInfo) int {
	return slices.IndexFunc(pins, func(p pin) bool { return p.cluster.ClusterName == cluster.ClusterName })
}

// tryInOrder asks each cluster until one has a server. It takes and returns the clusters that have
// or may have one. While any may, no other's failure can say that the request holds none.
func (r *Router) tryInOrder(ctx context.Context, request alloc.Request, clusters []clusterInfo, pins []pin) (result, []pin, error) {
	err := fmt.Errorf("%w: every matching GameServerAllocationPolicy has weight 0", alloc.ReasonNoCapacity.Err())
	for _, cluster := range clusters {
		var server result
		server, err = r.inCluster(ctx, request, cluster)
		switch reason, i := alloc.ReasonOf(err), indexOf(pins, cluster); {
		case err == nil:
			return server, []pin{{cluster: cluster}}, nil
		case reason == alloc.ReasonIDReused, reason == alloc.ReasonEnded:
			return result{}, pins, err
		case i < 0 && reason.Meaning().MayHoldServer:
			pins = append(pins, pin{cluster: cluster, unknown: err})
		case i >= 0 && reason.Meaning().Conclusive: // it looked for the id, and has no server for it
			pins = slices.Delete(pins, i, i+1)
		}
		// Nothing undoes a re-allocation, so a second one elsewhere would seat the players twice.
		if ctx.Err() != nil || len(pins) > 0 && request.MayReallocate() {
			break
		}
	}
	if len(pins) > 0 {
		return result{}, pins, pins[0].unknown
	}
	return result{}, nil, err
}

func (r *Router) inCluster(ctx context.Context, request alloc.Request, cluster clusterInfo) (result, error) {
	switch {
	case len(cluster.AllocationEndpoints) == 0:
		request.Namespace = cluster.Namespace
		return r.local.Allocate(ctx, request)
	case request.DryRun:
		return result{}, alloc.ReasonNoCapacity.Err() // the allocator service has no dry run
	default:
		return r.inRemoteCluster(ctx, request, cluster)
	}
}

// keyLocks lets one request at a time have a key. Duplicates that went through
// the clusters side by side could each be served by a different one.
type keyLocks struct {
	locked sync.Map // by alloc.Key, a channel that is closed on release
}

func (l *keyLocks) lock(ctx context.Context, key alloc.Key) (unlock func(), err error) {
	released := make(chan struct{})
	for {
		other, taken := l.locked.LoadOrStore(key, released)
		if !taken {
			return func() {
				l.locked.Delete(key)
				close(released)
			}, nil
		}
		select {
		case <-other.(chan struct{}):
		case <-ctx.Done():
			return nil, alloc.ReasonOutcomeUnknown.Err()
		}
	}
}
