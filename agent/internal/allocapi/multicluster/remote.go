package multicluster

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/regatta-dev/regatta/internal/alloc"
	"github.com/regatta-dev/regatta/internal/wait"
	allocationpb "github.com/regatta-dev/regatta/proto/allocation"
)

const (
	// A cluster's endpoints are gone through again, after a pause, only if one answered "try again".
	rounds       = 3
	firstPause   = 100 * time.Millisecond
	longestPause = 200 * time.Millisecond
)

// inRemoteCluster calls the allocator service of another cluster.
func (r *Router) inRemoteCluster(ctx context.Context, request alloc.Request, cluster clusterInfo) (result, error) {
	who, err := r.identityFor(ctx, request.Namespace, cluster)
	if err != nil {
		return result{}, alloc.ReasonRefused.Errorf("%v", err)
	}
	message := remoteRequest(request, cluster.Namespace)
	// One key for all tries in the cluster, so that they get one server. It is
	// hashed because a header cannot hold every id.
	key := alloc.Key{Namespace: request.Namespace, ID: cmp.Or(request.ID, rand.Text())}
	ctx = metadata.AppendToOutgoingContext(ctx, alloc.HeaderID, key.Hash())

	return tryEndpoints(ctx, &request, cluster.AllocationEndpoints, func(address string) (*allocationpb.AllocationResponse, error) {
		return r.pool.call(ctx, address, who, message)
	})
}

// An endpointCall returns errNotSent, or else what the endpoint said.
type endpointCall func(address string) (*allocationpb.AllocationResponse, error)

// tryEndpoints asks a cluster's endpoints until one has the cluster's answer. They may be another
// product's, which ignores request ids. So a later failure does not show that an unanswered call
// took nothing, and a re-allocation is not sent again after one.
func tryEndpoints(ctx context.Context, request *alloc.Request, endpoints []string, call endpointCall) (result, error) {
	var unknown, last error
	pauses := wait.Backoff(firstPause, longestPause)
	for round := 1; ; round++ {
		again := false
		for _, endpoint := range endpoints {
			address := withPort(endpoint)
			response, err := call(address)
			if err == nil {
				return serverOf(response, address, unknown)
			}
			last = remoteError(address, err)
			reason := alloc.ReasonOf(last)
			if reason.Meaning().MayHoldServer {
				unknown = last
			}
			switch {
			case reason == alloc.ReasonIDReused, reason == alloc.ReasonEnded:
				return result{}, last
			case reason.Meaning().Conclusive, unknown != nil && request.MayReallocate():
				return result{}, cmp.Or(unknown, last)
			}
			again = again || saysTryAgain(err)
		}
		if !again || round == rounds || !wait.Sleep(ctx, pauses.NextBackOff()) {
			return result{}, cmp.Or(unknown, last)
		}
	}
}

func saysTryAgain(err error) bool {
	code := status.Code(err)
	return !errors.Is(err, errNotSent) && (code == codes.Unavailable || code == codes.Aborted)
}

// serverOf allows for a service that is set to answer OK, with an empty response, when it has no server.
func serverOf(response *allocationpb.AllocationResponse, address string, unknown error) (result, error) {
	if response.GetGameServerName() == "" {
		return result{}, cmp.Or(unknown, alloc.ReasonNoCapacity.Err())
	}
	server := alloc.StatusFromProto(response)
	server.Source = address
	return server, nil
}

// remoteRequest fills in the older fields too, for allocators that read no others.
func remoteRequest(request alloc.Request, namespace string) *allocationpb.AllocationRequest {
	message := alloc.SpecToProto(namespace, &request.Spec)
	selectors := message.GetGameServerSelectors()
	last := len(selectors) - 1
	message.PreferredGameServerSelectors = selectors[:last] //nolint:staticcheck // older allocators read it
	message.RequiredGameServerSelector = selectors[last]    //nolint:staticcheck // older allocators read it
	message.MetaPatch = message.GetMetadata()
	return message
}

func withPort(endpoint string) string {
	if _, _, err := net.SplitHostPort(endpoint); err == nil {
		return endpoint
	}
	return net.JoinHostPort(strings.Trim(endpoint, "[]"), "443")
}

// remoteError words the failure of a call to the hub or to an endpoint as one of the agent's own.
func remoteError(who string, err error) error {
	if errors.Is(err, errNotSent) {
		return fmt.Errorf("allocate through %s: %w", who, err)
	}
	said := status.Convert(err)
	reason := alloc.ReasonOfStatus(said)
	switch reason {
	case alloc.ReasonRefused:
		return &alloc.Error{Reason: reason, Code: said.Code(), Message: fmt.Sprintf("allocate through %s: %.256s", who, said.Message())}
	case alloc.ReasonClustersSilent:
		reason = alloc.ReasonUnavailable // the agent's callers know no other word for it
	}
	return fmt.Errorf("%w (from %s: %.256q)", reason.Err(), who, said.Message())
}
