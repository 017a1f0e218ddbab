package uplink

import (
	"context"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/regatta-dev/regatta/agent/internal/enrol"
	"github.com/regatta-dev/regatta/internal/wait"
	allocationpb "github.com/regatta-dev/regatta/proto/allocation"
	uplinkv1 "github.com/regatta-dev/regatta/proto/regatta/uplink/v1"
)

const allocateTimeout = 30 * time.Second

var errNotConnected = status.Error(codes.Unavailable, "this agent is not connected to the hub")

// Client makes this cluster's calls to the hub, while a Link has a stream. Its connection is apart
// from the stream's, which outlives the certificate that it was opened with. The zero value is not connected.
type Client struct {
	mu       sync.Mutex
	conn     *sharedConn
	replaced wait.Broadcast
}

// sharedConn is closed by the last of the Client and the calls that use it.
type sharedConn struct {
	*enrol.Conn

	users int
}

// Use replaces the connection; with a nil credential, by none.
func (c *Client) Use(hub string, cred *enrol.Credential) {
	var next *sharedConn
	if cred != nil {
		if conn, err := cred.Dial(hub); err == nil { // the stream was dialled the same way
			next = &sharedConn{Conn: conn, users: 1}
		}
	}
	c.mu.Lock()
	previous := c.conn
	c.conn = next
	c.mu.Unlock()
	c.release(previous)
	c.replaced.Notify()
}

// Connected reports whether there is a connection, and returns a channel that is closed when that is replaced.
func (c *Client) Connected() (connected bool, replaced <-chan struct{}) {
	replaced = c.replaced.Changed()
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.conn != nil, replaced
}

func (c *Client) acquire() *sharedConn {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.conn != nil {
		c.conn.users++
	}
	return c.conn
}

func (c *Client) release(conn *sharedConn) {
	if conn == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	conn.users--
	if conn.users == 0 {
		_ = conn.Close()
	}
}

// invoke makes one call over the present connection.
func invoke[Request, Response any](
	ctx context.Context, c *Client, request Request,
	method func(uplinkv1.UplinkClient, context.Context, Request, ...grpc.CallOption) (*Response, error),
) (*Response, error) {
	conn := c.acquire()
	if conn == nil {
		return nil, errNotConnected
	}
	defer c.release(conn)
	return method(uplinkv1.NewUplinkClient(conn), ctx, request)
}

// Allocate has the hub route a request. Its errors are gRPC statuses.
func (c *Client) Allocate(ctx context.Context, request *allocationpb.AllocationRequest, requestID string) (*allocationpb.AllocationResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, allocateTimeout)
	defer cancel()
	return invoke(ctx, c, &uplinkv1.ForwardedRequest{Request: request, RequestId: requestID}, uplinkv1.UplinkClient.Allocate)
}

// Check asks the hub whether the credential in use should be renewed.
func (c *Client) Check(ctx context.Context, request *uplinkv1.CheckRequest) (*uplinkv1.CheckResponse, error) {
	return invoke(ctx, c, request, uplinkv1.UplinkClient.Check)
}

// StoreRecords adds to the hub's history.
func (c *Client) StoreRecords(ctx context.Context, request *uplinkv1.StoreRecordsRequest) (*uplinkv1.StoreRecordsResponse, error) {
	return invoke(ctx, c, request, uplinkv1.UplinkClient.StoreRecords)
}

// ListRunning returns a page of this cluster's matches that the history holds as running.
func (c *Client) ListRunning(ctx context.Context, request *uplinkv1.ListRunningRequest) (*uplinkv1.ListRunningResponse, error) {
	return invoke(ctx, c, request, uplinkv1.UplinkClient.ListRunning)
}
