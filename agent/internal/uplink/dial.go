package uplink

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/status"

	"github.com/regatta-dev/regatta/internal/tracing"
	allocationpb "github.com/regatta-dev/regatta/proto/allocation"
	uplinkv1 "github.com/regatta-dev/regatta/proto/regatta/uplink/v1"
)

// maxMessage holds the most calls, of the largest size, that a hub sends at once.
const maxMessage = 64 << 20

// window is how far the hub may send ahead: a few thousand calls in each round trip.
const window = 1 << 20

var errOtherHub = errors.New("the hub's certificate is not from the CA that this cluster knows")

func dial(hub string, config *tls.Config) (*grpc.ClientConn, error) {
	// gRPC races the addresses of a name that it resolves itself. Go's dialer would wait out a dead one.
	conn, err := grpc.NewClient("dns:///"+hub,
		grpc.WithDisableServiceConfig(),
		grpc.WithTransportCredentials(credentials.NewTLS(config)),
		tracing.DialOption(),
		// To size its windows gRPC would answer nearly every message of the hub with a ping.
		grpc.WithStaticStreamWindowSize(window), grpc.WithStaticConnWindowSize(window),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxMessage)))
	if err != nil {
		return nil, fmt.Errorf("dial %s: %w", hub, err)
	}
	return conn, nil
}

// trusting accepts a server whose certificate comes from roots, which is given
// the chain that the server presents. The name is not checked: the hub's CA
// signs serving certificates for hubs alone, and so a hub may be reached by any
// address, through any proxy. The pins of the roots tell the hub which of its
// certificates to show.
func trusting(pins []string, roots func(chain []*x509.Certificate) *x509.CertPool) *tls.Config {
	protocols := []string{"h2"}
	for _, pin := range pins {
		protocols = append(protocols, uplinkv1.AuthorityProtocol(pin))
	}
	return &tls.Config{
		NextProtos:         protocols,
		MinVersion:         tls.VersionTLS13,
		InsecureSkipVerify: true, // replaced by VerifyConnection
		VerifyConnection: func(state tls.ConnectionState) error {
			chain := state.PeerCertificates
			options := x509.VerifyOptions{Roots: roots(chain), KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}}
			if _, err := chain[0].Verify(options); err != nil {
				return fmt.Errorf("%w: %w", errOtherHub, err)
			}
			return nil
		},
	}
}

// isRefusal reports whether the credential is no good at this hub. gRPC keeps
// only the text of a failed handshake.
func isRefusal(err error) bool {
	return err != nil && (status.Code(err) == codes.Unauthenticated || strings.Contains(err.Error(), errOtherHub.Error()))
}

// forwarder holds the connection for requests made in this cluster. It is apart
// from the stream's, which outlives the certificate that it was opened with.
type forwarder struct {
	mu   sync.Mutex
	conn *sharedConn // nil without a hub
}

// sharedConn is closed by the last of the forwarder and the calls that use it.
type sharedConn struct {
	*grpc.ClientConn

	users int
}

// use replaces the connection; with a nil credential, by none.
func (f *forwarder) use(hub string, cred *credential) {
	var next *sharedConn
	if cred != nil {
		if conn, err := dial(hub, cred.tls()); err == nil { // the stream was dialled the same way
			next = &sharedConn{ClientConn: conn, users: 1}
		}
	}
	f.mu.Lock()
	previous := f.conn
	f.conn = next
	f.mu.Unlock()
	f.release(previous)
}

func (f *forwarder) close() { f.use("", nil) }

func (f *forwarder) acquire() *sharedConn {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.conn != nil {
		f.conn.users++
	}
	return f.conn
}

func (f *forwarder) release(conn *sharedConn) {
	if conn == nil {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if conn.users--; conn.users == 0 {
		_ = conn.Close()
	}
}

// Allocate has the hub route a request. Its errors are gRPC statuses.
func (l *Link) Allocate(ctx context.Context, request *allocationpb.AllocationRequest, requestID string) (*allocationpb.AllocationResponse, error) {
	conn := l.forwarder.acquire()
	if conn == nil {
		return nil, status.Error(codes.Unavailable, "this agent is not connected to the hub")
	}
	defer l.forwarder.release(conn)
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	return uplinkv1.NewUplinkClient(conn).Allocate(ctx, &uplinkv1.ForwardedRequest{Request: request, RequestId: requestID})
}
