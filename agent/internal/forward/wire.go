package forward

import (
	"context"
	"crypto/hmac"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	grpcpeer "google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/regatta-dev/regatta/internal/alloc"
	"github.com/regatta-dev/regatta/internal/tracing"
	replicav1 "github.com/regatta-dev/regatta/proto/regatta/replica/v1"
)

const reasonNotLeader = "NOT_LEADER"

// errBroken means that a request was sent and its answer did not come.
var errBroken = fmt.Errorf("%w (the leading agent replica did not answer)", alloc.ReasonOutcomeUnknown.Err())

// Allocate serves a request from another replica. It never passes one on.
func (f *Forwarder) Allocate(ctx context.Context, call *replicav1.AllocateRequest) (*replicav1.AllocateResponse, error) {
	if !hmac.Equal(call.GetProof(), f.options.Proof) {
		return nil, status.Error(codes.Unauthenticated, "the caller does not hold this cluster's ticket key")
	}
	request := alloc.Request{
		Namespace:     call.GetNamespace(),
		ID:            call.GetId(),
		Attempt:       call.GetAttempt(),
		Wait:          call.GetWait().AsDuration(),
		ConfirmWithin: call.GetConfirm().AsDuration(),
		ClaimDeadline: call.GetClaimDeadline().AsDuration(),
		DryRun:        call.GetDryRun(),
	}
	if err := json.Unmarshal(call.GetSpec(), &request.Spec); err != nil {
		return failed(fmt.Errorf("%w: decode its spec: %w", alloc.ReasonInvalid.Err(), err)), nil
	}
	if err := request.PrepareForAgent(); err != nil {
		return failed(err), nil
	}
	ctx, span := f.options.Tracer.Serve(ctx, "allocate for follower")
	allocated, err := f.here(ctx, request)
	span.End(err)
	if err != nil {
		return failed(err), nil
	}
	encoded, err := json.Marshal(allocated)
	if err != nil {
		return nil, status.Errorf(codes.Internal, "encode the allocation: %v", err)
	}
	return &replicav1.AllocateResponse{Outcome: &replicav1.AllocateResponse_Status{Status: encoded}}, nil
}

func failed(err error) *replicav1.AllocateResponse {
	failure := &replicav1.Failure{Reason: string(alloc.ReasonOf(err)), Message: err.Error()}
	if errors.Is(err, errNoLeader) {
		failure.Reason = reasonNotLeader
	}
	return &replicav1.AllocateResponse{Outcome: &replicav1.AllocateResponse_Failure{Failure: failure}}
}

func errorOf(failure *replicav1.Failure) error {
	reason := alloc.Reason(failure.GetReason())
	switch {
	case reason == reasonNotLeader:
		return errNoLeader
	case reason != alloc.ReasonInvalid && !reason.Meaning().Published:
		reason = alloc.ReasonOutcomeUnknown
	}
	return reason.Errorf("%s", failure.GetMessage())
}

// peer is the one connection to whichever replica leads.
type peer struct {
	tls   func() *tls.Config
	proof []byte

	mu      sync.Mutex
	address string
	conn    *grpc.ClientConn
}

func (p *peer) allocate(ctx context.Context, address string, request alloc.Request) (result, error) {
	spec, err := json.Marshal(&request.Spec)
	if err != nil {
		return result{}, fmt.Errorf("encode the request for the leader: %w", err)
	}
	conn, err := p.connect(address)
	if err != nil {
		return result{}, fmt.Errorf("%w: dial the leader at %s: %w", alloc.ReasonUnavailable.Err(), address, err)
	}
	var reached grpcpeer.Peer
	reply, err := replicav1.NewForwardServiceClient(conn).Allocate(ctx, &replicav1.AllocateRequest{
		Proof:         p.proof,
		Namespace:     request.Namespace,
		Spec:          spec,
		Id:            request.ID,
		Attempt:       request.Attempt,
		Wait:          durationpb.New(request.Wait),
		Confirm:       durationpb.New(request.ConfirmWithin),
		ClaimDeadline: durationpb.New(request.ClaimDeadline),
		DryRun:        request.DryRun,
	}, grpc.Peer(&reached))
	switch {
	case status.Code(err) == codes.Unauthenticated:
		return result{}, fmt.Errorf("%w: the leader does not share this replica's ticket key; restart both", alloc.ReasonUnavailable.Err())
	case err != nil && reached.Addr == nil: // it was never sent
		return result{}, fmt.Errorf("%w (%s cannot be reached)", errNoLeader, address)
	case err != nil:
		return result{}, errBroken
	case reply.GetFailure() != nil:
		return result{}, errorOf(reply.GetFailure())
	}
	var allocated result
	if err := json.Unmarshal(reply.GetStatus(), &allocated); err != nil {
		return result{}, fmt.Errorf("%w: decode the leader's answer: %w", alloc.ReasonOutcomeUnknown.Err(), err)
	}
	return allocated, nil
}

func (p *peer) connect(address string) (*grpc.ClientConn, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.address == address {
		return p.conn, nil
	}
	conn, err := grpc.NewClient("passthrough:///"+address,
		grpc.WithTransportCredentials(credentials.NewTLS(p.tls())),
		tracing.DialOption(),
		grpc.WithNoProxy(),
		// A leader that crashed comes back at the same address.
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: retryPause, Multiplier: 2, MaxDelay: 10 * retryPause},
			MinConnectTimeout: 5 * time.Second,
		}),
	)
	if err != nil {
		return nil, err
	}
	if p.conn != nil {
		_ = p.conn.Close() // calls on it are repeated at the new leader
	}
	p.address, p.conn = address, conn
	return conn, nil
}

func (p *peer) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.conn != nil {
		_ = p.conn.Close()
	}
}
