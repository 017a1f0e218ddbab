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
	"time"

	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"

	allocationv1 "github.com/regatta-dev/regatta/agent/api/allocation/v1"
	multiclusterv1 "github.com/regatta-dev/regatta/agent/api/multicluster/v1"
	"github.com/regatta-dev/regatta/agent/internal/allocator"
	"github.com/regatta-dev/regatta/agent/internal/allocator/index"
	"github.com/regatta-dev/regatta/internal/alloc"
	allocationpb "github.com/regatta-dev/regatta/proto/allocation"
)

const (
	// requestTimeout bounds a request that has no deadline of its own.
	requestTimeout = time.Minute
	// maxRequests bounds the requests under way, and maxAnswered the ids remembered.
	maxRequests = 1024
	maxAnswered = 100_000
)

// Hub is the agent's link to the hub. Its errors are gRPC statuses.
type Hub interface {
	Allocate(ctx context.Context, request *allocationpb.AllocationRequest, requestID string) (*allocationpb.AllocationResponse, error)
}

// Options configure a Router.
type Options struct {
	Local *allocator.Allocator
	// Policies is a cache. Secrets is not, since only a few are ever wanted.
	Policies, Secrets client.Reader
	IDWindow          time.Duration
	Log               *slog.Logger
}

// Router passes multi-cluster requests on, and all others to the local allocator.
type Router struct {
	// Hub, if there is one, must be set before the first request.
	Hub Hub

	local    *allocator.Allocator
	policies client.Reader
	remotes  *remotes
	places   chan struct{}
	idWindow time.Duration
	keys     keyLocks
	answered *cache.LRUExpireCache // the connection info that answered each alloc.Key
}

// New returns a router. Start looks after its connections.
func New(o Options) *Router {
	return &Router{
		local:    o.Local,
		policies: o.Policies,
		remotes:  newRemotes(o.Secrets, o.Log),
		places:   make(chan struct{}, maxRequests),
		idWindow: cmp.Or(o.IDWindow, allocator.DefaultIDWindow),
		answered: cache.NewLRUExpireCache(maxAnswered),
	}
}

// Start closes idle connections until ctx ends, and then all.
func (r *Router) Start(ctx context.Context) error {
	r.remotes.pool.run(ctx)
	return nil
}

type result = allocationv1.GameServerAllocationStatus

// Allocate implements alloc.Service.
func (r *Router) Allocate(ctx context.Context, request alloc.Request) (allocationv1.GameServerAllocationStatus, error) {
	if !request.Spec.MultiClusterSetting.Enabled {
		return r.local.Allocate(ctx, request)
	}
	// A follower would pass over its own cluster, and knows no ids.
	if err := cmp.Or(refuseWaiting(&request), r.local.Check()); err != nil {
		return result{}, err
	}
	select {
	case r.places <- struct{}{}:
		defer func() { <-r.places }()
	default:
		return result{}, alloc.ReasonOverloaded.Err()
	}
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
	return r.throughPolicies(ctx, request, policies)
}

func refuseWaiting(request *alloc.Request) error {
	if request.Wait != 0 || request.ConfirmWithin != 0 || request.ClaimDeadline != 0 {
		return alloc.Invalid(field.Forbidden(field.NewPath("spec", "multiClusterSetting", "enabled"),
			"cannot be combined with waiting or confirmation; the hub's own API offers both"))
	}
	return nil
}

func (r *Router) matchingPolicies(ctx context.Context, request *alloc.Request) ([]multiclusterv1.GameServerAllocationPolicy, error) {
	if request.Namespace == "" {
		return nil, alloc.ReasonNoCapacity.Err() // to List it would mean every namespace
	}
	var list multiclusterv1.GameServerAllocationPolicyList
	if err := r.policies.List(ctx, &list, client.InNamespace(request.Namespace)); err != nil {
		return nil, fmt.Errorf("%w: list GameServerAllocationPolicies: %w", alloc.ReasonUnavailable.Err(), err)
	}
	return slices.DeleteFunc(list.Items, func(p multiclusterv1.GameServerAllocationPolicy) bool {
		return !index.MatchesLabels(&request.Spec.MultiClusterSetting.PolicySelector, p.Labels)
	}), nil
}

func (r *Router) throughHub(ctx context.Context, request alloc.Request) (result, error) {
	switch {
	case r.Hub == nil:
		return result{}, fmt.Errorf("%w: multiClusterSetting is enabled, but no GameServerAllocationPolicy in namespace %s matches and the agent has no hub",
			alloc.ReasonInvalid.Err(), request.Namespace)
	case request.DryRun:
		return r.local.Allocate(ctx, request)
	}
	response, err := r.Hub.Allocate(ctx, alloc.SpecToProto(request.Namespace, &request.Spec), request.ID)
	if err != nil {
		return result{}, hubError(err)
	}
	return alloc.StatusFromProto(response), nil
}

func (r *Router) throughPolicies(ctx context.Context, request alloc.Request, policies []multiclusterv1.GameServerAllocationPolicy) (result, error) {
	repeatable := request.ID != "" && !request.DryRun
	if repeatable {
		unlock, err := r.keys.lock(ctx, request.Key())
		if err != nil {
			return result{}, err
		}
		defer unlock()
		if cluster, ok := r.answered.Get(request.Key()); ok {
			return r.inCluster(ctx, request, cluster.(multiclusterv1.ClusterConnectionInfo))
		}
	}
	// Drawing from the id sends a repeat the same way, even after a restart.
	seed := sha256.Sum256([]byte(cmp.Or(request.ID, cryptorand.Text())))
	err := fmt.Errorf("%w: every matching GameServerAllocationPolicy has weight 0", alloc.ReasonNoCapacity.Err())
	for _, cluster := range order(policies, rand.New(rand.NewChaCha8(seed))) {
		var status result
		status, err = r.inCluster(ctx, request, cluster)
		if err == nil && repeatable {
			r.answered.Add(request.Key(), cluster, r.idWindow)
		}
		if err == nil || ctx.Err() != nil || alloc.ReasonOf(err) == alloc.ReasonIDReused || alloc.ReasonOf(err) == alloc.ReasonEnded {
			return status, err
		}
	}
	return result{}, err
}

func (r *Router) inCluster(ctx context.Context, request alloc.Request, cluster multiclusterv1.ClusterConnectionInfo) (result, error) {
	switch {
	case len(cluster.AllocationEndpoints) == 0:
		request.Namespace = cluster.Namespace
		return r.local.Allocate(ctx, request)
	case request.DryRun:
		return result{}, alloc.ReasonNoCapacity.Err() // the allocator service has no dry run
	default:
		return r.remotes.allocate(ctx, request, cluster)
	}
}
