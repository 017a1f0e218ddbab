package multicluster

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"sigs.k8s.io/controller-runtime/pkg/client"

	multiclusterv1 "github.com/regatta-dev/regatta/agent/api/multicluster/v1"
	"github.com/regatta-dev/regatta/internal/alloc"
	allocationpb "github.com/regatta-dev/regatta/proto/allocation"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

const (
	// callTimeout bounds one call to an endpoint.
	callTimeout = 10 * time.Second
	// A cluster's endpoints are gone through again, after a doubling pause, only if one answered "try again".
	rounds     = 3
	firstPause = 100 * time.Millisecond
)

// remotes calls the allocator services of other clusters.
type remotes struct {
	identities *identities
	pool       *pool
}

func newRemotes(secrets client.Reader, log *slog.Logger) *remotes {
	return &remotes{identities: newIdentities(secrets), pool: newPool(log)}
}

func (r *remotes) allocate(ctx context.Context, request alloc.Request, cluster multiclusterv1.ClusterConnectionInfo) (result, error) {
	who, err := r.identities.get(ctx, request.Namespace, cluster)
	if err != nil {
		return result{}, err
	}
	message := remoteRequest(request, cluster.Namespace)
	// One key for all tries in the cluster, so that they get one server. It is
	// hashed because a header cannot hold every id.
	key := alloc.Key{Namespace: request.Namespace, ID: cmp.Or(request.ID, rand.Text())}
	ctx = metadata.AppendToOutgoingContext(ctx, alloc.Headers().ID, key.Hash())

	for round := 0; ; round++ {
		status, again, err := r.round(ctx, who, cluster.AllocationEndpoints, message)
		if !again || round == rounds-1 {
			return status, err
		}
		select {
		case <-ctx.Done():
			return result{}, err
		case <-time.After(firstPause << round):
		}
	}
}

// round tries each endpoint until one has the cluster's answer, and says whether another round might get it.
func (r *remotes) round(ctx context.Context, who *identity, endpoints []string, message *allocationpb.AllocationRequest) (_ result, again bool, err error) {
	for _, endpoint := range endpoints {
		address := withPort(endpoint)
		response, callErr := r.pool.call(ctx, address, who, message)
		if callErr == nil {
			status := alloc.StatusFromProto(response)
			status.Source = address
			return status, false, nil
		}
		err = remoteError(address, callErr)
		if final(err) {
			return result{}, false, err
		}
		_, unsent := errors.AsType[*alloc.Error](callErr)
		code := status.Code(callErr)
		again = again || !unsent && (code == codes.Unavailable || code == codes.Aborted)
	}
	return result{}, again, err
}

// final reports whether every endpoint of the cluster would say the same.
func final(err error) bool {
	retry := alloc.ReasonOf(err).Meaning().Retry
	return retry == alloc.RetryNever || retry == alloc.RetryLater
}

// remoteRequest fills in the older fields too, for allocators that read no others.
func remoteRequest(request alloc.Request, namespace string) *allocationpb.AllocationRequest {
	message := alloc.SpecToProto(namespace, &request.Spec)
	selectors, last := message.GetGameServerSelectors(), len(request.Spec.Selectors)-1
	message.PreferredGameServerSelectors, message.RequiredGameServerSelector = selectors[:last], selectors[last] //nolint:staticcheck // see above
	message.MetaPatch = message.GetMetadata()
	return message
}

func withPort(endpoint string) string {
	if _, _, err := net.SplitHostPort(endpoint); err == nil {
		return endpoint
	}
	return net.JoinHostPort(strings.Trim(endpoint, "[]"), "443")
}

// remoteError turns a gRPC status into the allocator's error of the same meaning, if it has one.
func remoteError(who string, err error) error {
	if meaning := meaningOf(status.Convert(err)); meaning != nil {
		return quoted(meaning, who, status.Convert(err))
	}
	return fmt.Errorf("allocate through %s: %w", who, err)
}

// hubError gives a retry rule also to the failures for which the allocator has no word of its own.
func hubError(err error) error {
	s := status.Convert(err)
	switch lost := s.Code() == codes.Unavailable || s.Code() == codes.DeadlineExceeded; {
	case hubv1.ReasonOf(err) == hubv1.Reason_CLUSTERS_SILENT:
		return quoted(alloc.ReasonUnavailable.Err(), "the hub", s)
	case lost && meaningOf(s) == nil:
		return fmt.Errorf("%w (allocate through the hub: %.256s)", alloc.ReasonOutcomeUnknown.Err(), s.Message())
	default:
		return remoteError("the hub", err)
	}
}

func quoted(meaning error, who string, s *status.Status) error {
	return fmt.Errorf("%w (%s said: %.256q)", meaning, who, s.Message())
}

func meaningOf(s *status.Status) error {
	if reason, ok := alloc.PublishedReason(s); ok {
		return reason.Err()
	}
	switch s.Code() {
	case codes.ResourceExhausted:
		return alloc.ReasonNoCapacity.Err()
	case codes.Aborted:
		return alloc.ReasonContention.Err()
	case codes.InvalidArgument:
		return alloc.ReasonInvalid.Err()
	default:
		return nil
	}
}
