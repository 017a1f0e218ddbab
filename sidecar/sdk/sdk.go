// Package sdk lets a game server written in Go talk to the sidecar beside it.
//
// A game connects, keeps up its health pings, calls Ready when players may
// come, and calls Shutdown when the match is over. To try it with no cluster,
// run "regatta-sidecar --local".
//
// Every call waits for a sidecar that is starting or restarting, for as long as
// its context allows. Errors from the sidecar carry a gRPC status.
package sdk

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"net"
	"os"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	sdkpb "github.com/regatta-dev/regatta/proto/agones/sdk"
	betapb "github.com/regatta-dev/regatta/proto/agones/sdk/beta"
)

// GameServer is the part of the Kubernetes object that a game may see.
type GameServer = sdkpb.GameServer

// retryDelay is the first wait for a sidecar that is away. It is on the same host, so retries are cheap.
const retryDelay = 100 * time.Millisecond

// Client is a connection to the sidecar. It is safe for concurrent use.
type Client struct {
	conn *grpc.ClientConn
	core sdkpb.SDKClient
	beta betapb.SDKClient
}

// New returns a client for the sidecar that AGONES_SDK_GRPC_HOST and
// AGONES_SDK_GRPC_PORT name, by default localhost:9357. It connects on first use.
func New() (*Client, error) {
	host := cmp.Or(os.Getenv("AGONES_SDK_GRPC_HOST"), "localhost")
	port := cmp.Or(os.Getenv("AGONES_SDK_GRPC_PORT"), "9357")
	return NewAt(net.JoinHostPort(host, port))
}

// NewAt returns a client for the sidecar at host:port. It connects on first use.
func NewAt(address string) (*Client, error) {
	conn, err := grpc.NewClient("passthrough:///"+address,
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithNoProxy(),
		grpc.WithDefaultCallOptions(grpc.WaitForReady(true)),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: retryDelay, Multiplier: 1.5, MaxDelay: time.Second},
			MinConnectTimeout: 20 * time.Second,
		}),
	)
	if err != nil {
		return nil, fmt.Errorf("connect to the sidecar at %s: %w", address, err)
	}
	return &Client{conn: conn, core: sdkpb.NewSDKClient(conn), beta: betapb.NewSDKClient(conn)}, nil
}

// Close ends the connection and every watch. It leaves the server as it is.
func (c *Client) Close() error { return c.conn.Close() }

// Ready offers the server for allocation; after a match it offers it again. It
// returns once the sidecar has accepted the call.
func (c *Client) Ready(ctx context.Context) error {
	_, err := c.core.Ready(ctx, &sdkpb.Empty{})
	return wrap("mark the server Ready", err)
}

// Allocate marks the server as in use, or confirms the allocation that it was
// given. It succeeds only once that is stored, and fails on a server that is being removed.
func (c *Client) Allocate(ctx context.Context) error {
	_, err := c.core.Allocate(ctx, &sdkpb.Empty{})
	return wrap("mark the server Allocated", err)
}

// Reserve keeps the server from allocation and from scale-down for d, rounded
// up to seconds, after which it is Ready. Zero means until the next change of
// state. It succeeds only once that is stored.
func (c *Client) Reserve(ctx context.Context, d time.Duration) error {
	seconds := int64(d / time.Second)
	if d%time.Second > 0 {
		seconds++
	}
	_, err := c.core.Reserve(ctx, &sdkpb.Duration{Seconds: seconds})
	return wrap("mark the server Reserved", err)
}

// Shutdown has the server removed. The game may exit as soon as it returns.
func (c *Client) Shutdown(ctx context.Context) error {
	_, err := c.core.Shutdown(ctx, &sdkpb.Empty{})
	return wrap("shut the server down", err)
}

// Health sends one ping. Call it from the game's main loop, more often than
// spec.health.periodSeconds, so that a loop that hangs is noticed.
func (c *Client) Health(ctx context.Context) error {
	stream, err := c.core.Health(ctx)
	if err == nil {
		err = stream.Send(&sdkpb.Empty{})
	}
	if err == nil || errors.Is(err, io.EOF) {
		_, err = stream.CloseAndRecv()
	}
	return wrap("send a health ping", err)
}

// SetLabel sets the label agones.dev/sdk-<key>.
func (c *Client) SetLabel(ctx context.Context, key, value string) error {
	_, err := c.core.SetLabel(ctx, &sdkpb.KeyValue{Key: key, Value: value})
	return wrap("set a label", err)
}

// SetAnnotation sets the annotation agones.dev/sdk-<key>.
func (c *Client) SetAnnotation(ctx context.Context, key, value string) error {
	_, err := c.core.SetAnnotation(ctx, &sdkpb.KeyValue{Key: key, Value: value})
	return wrap("set an annotation", err)
}

// GameServer returns the server as it is stored, which may not yet show the game's latest calls.
func (c *Client) GameServer(ctx context.Context) (*GameServer, error) {
	gs, err := c.core.GetGameServer(ctx, &sdkpb.Empty{})
	return gs, wrap("get the GameServer", err)
}

// Watch yields the server as it is stored, and again on each change; a version
// may repeat. It carries on over a restart of the sidecar. Unless the caller
// stops it, it ends by yielding an error, also when ctx ends.
func (c *Client) Watch(ctx context.Context) iter.Seq2[*GameServer, error] {
	return func(yield func(*GameServer, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		for {
			err := c.watchOnce(ctx, yield)
			if err == nil {
				return
			}
			if status.Code(err) != codes.Unavailable {
				yield(nil, wrap("watch the GameServer", err))
				return
			}
			select {
			case <-ctx.Done():
			case <-time.After(retryDelay):
			}
		}
	}
}

// watchOnce returns nil if the caller stopped the watch.
func (c *Client) watchOnce(ctx context.Context, yield func(*GameServer, error) bool) error {
	stream, err := c.core.WatchGameServer(ctx, &sdkpb.Empty{})
	if err != nil {
		return err
	}
	for {
		gs, err := stream.Recv()
		if err != nil || !yield(gs, nil) {
			return err
		}
	}
}

func wrap(doing string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", doing, err)
}
