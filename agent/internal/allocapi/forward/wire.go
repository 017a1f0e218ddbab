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
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/regatta-dev/regatta/internal/alloc"
	"github.com/regatta-dev/regatta/internal/bounds"
	"github.com/regatta-dev/regatta/internal/tracing"
	replicav1 "github.com/regatta-dev/regatta/proto/regatta/replica/v1"
)

// Replicas of two releases meet during an upgrade, so what this file sends and accepts may only grow.

const (
	// maxCallBytes holds the largest request, which grows when it gets its defaults.
	maxCallBytes = 2 << 20
	// reasonNotLeader is errNoLeader on the wire.
	reasonNotLeader = "NOT_LEADER"
)

// send asks the replica at address to serve a request.
func (f *Forwarder) send(ctx context.Context, address string, request alloc.Request) (result, error) {
	spec, _ := json.Marshal(&request.Spec) // plain data always encodes
	reply, err := f.transport.call(ctx, address, &replicav1.AllocateRequest{
		Proof:         f.options.Proof,
		Namespace:     request.Namespace,
		Spec:          spec,
		Id:            request.ID,
		Attempt:       request.Attempt,
		Wait:          durationpb.New(request.Wait),
		Confirm:       durationpb.New(request.ConfirmWithin),
		ClaimDeadline: durationpb.New(request.ClaimDeadline),
		DryRun:        request.DryRun,
	})
	if err != nil {
		return result{}, err
	}
	if failure := reply.GetFailure(); failure != nil {
		return result{}, errorOf(failure)
	}
	var server result
	if err := json.Unmarshal(reply.GetStatus(), &server); err != nil {
		return result{}, fmt.Errorf("%w: decode the leader's answer: %w", alloc.ReasonOutcomeUnknown.Err(), err)
	}
	return server, nil
}

func errorOf(failure *replicav1.Failure) error {
	reason := alloc.Reason(failure.GetReason())
	switch {
	case reason == reasonNotLeader:
		return errNoLeader
	case reason.Meaning().MayHoldServer: // as does any that this release does not know
		reason = alloc.ReasonOutcomeUnknown
	}
	return reason.Errorf("%s", failure.GetMessage())
}

// Register adds the leader's end of the forwarding to a server that other replicas can reach.
func (f *Forwarder) Register(server grpc.ServiceRegistrar) {
	limits := func(string) bounds.Limits { return bounds.Limits{Bytes: maxCallBytes} }
	server.RegisterService(bounds.Service(&replicav1.ForwardService_ServiceDesc, limits), receiver{forwarder: f})
}

// receiver serves the requests of other replicas. It never passes one on.
type receiver struct {
	replicav1.UnimplementedForwardServiceServer

	forwarder *Forwarder
}

func (r receiver) Allocate(ctx context.Context, call *replicav1.AllocateRequest) (*replicav1.AllocateResponse, error) {
	options := &r.forwarder.options
	if !hmac.Equal(call.GetProof(), options.Proof) {
		return nil, status.Error(codes.Unauthenticated, "the caller does not hold this cluster's ticket key")
	}
	request, err := requestOf(call)
	if err != nil {
		return failed(err), nil
	}
	ctx, span := options.Tracer.Serve(ctx, "allocate for follower")
	server, err := r.forwarder.serveLocally(ctx, request)
	span.End(err)
	if err != nil {
		return failed(err), nil
	}
	encoded, _ := json.Marshal(server) // plain data always encodes
	return &replicav1.AllocateResponse{Outcome: &replicav1.AllocateResponse_Status{Status: encoded}}, nil
}

func requestOf(call *replicav1.AllocateRequest) (alloc.Request, error) {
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
		return request, fmt.Errorf("%w: decode its spec: %w", alloc.ReasonInvalid.Err(), err)
	}
	err := request.PrepareForAgent()
	return request, err
}

func failed(err error) *replicav1.AllocateResponse {
	failure := &replicav1.Failure{Reason: string(alloc.ReasonOf(err)), Message: err.Error()}
	if errors.Is(err, errNoLeader) {
		failure.Reason = reasonNotLeader
	}
	return &replicav1.AllocateResponse{Outcome: &replicav1.AllocateResponse_Failure{Failure: failure}}
}

// A transport carries calls to other replicas.
type transport interface {
	// call returns errNoLeader if the call was never sent, and errNoAnswer if it may have been served.
	call(ctx context.Context, address string, call *replicav1.AllocateRequest) (*replicav1.AllocateResponse, error)
	close()
}

// connection is the one gRPC connection to whichever replica leads.
type connection struct {
	tls func() *tls.Config

	mu      sync.Mutex
	address string
	conn    *grpc.ClientConn
}

func (c *connection) call(ctx context.Context, address string, call *replicav1.AllocateRequest) (*replicav1.AllocateResponse, error) {
	conn, err := c.to(address)
	if err != nil {
		return nil, fmt.Errorf("%w: dial the leader at %s: %w", alloc.ReasonUnavailable.Err(), address, err)
	}
	var reached peer.Peer
	reply, err := replicav1.NewForwardServiceClient(conn).Allocate(ctx, call, grpc.Peer(&reached))
	switch {
	case err == nil:
		return reply, nil
	case status.Code(err) == codes.Unauthenticated:
		return nil, fmt.Errorf("%w: the leader does not share this replica's ticket key; restart both", alloc.ReasonUnavailable.Err())
	case reached.Addr == nil:
		return nil, fmt.Errorf("%w (%s cannot be reached)", errNoLeader, address)
	default:
		return nil, errNoAnswer
	}
}

func (c *connection) to(address string) (*grpc.ClientConn, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.address == address {
		return c.conn, nil
	}
	conn, err := grpc.NewClient("passthrough:///"+address,
		grpc.WithTransportCredentials(credentials.NewTLS(c.tls())),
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
	if c.conn != nil {
		_ = c.conn.Close() // calls on it are repeated at the new leader
	}
	c.address, c.conn = address, conn
	return conn, nil
}

func (c *connection) close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.conn != nil {
		_ = c.conn.Close()
	}
}
