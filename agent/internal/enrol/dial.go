package enrol

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/status"

	"github.com/regatta-dev/regatta/internal/tracing"
	uplinkv1 "github.com/regatta-dev/regatta/proto/regatta/uplink/v1"
)

// maxMessage holds the most calls, of the largest size, that a hub sends at once.
const maxMessage = 64 << 20

// window is how far the hub may send ahead: a few thousand calls in each round trip.
const window = 1 << 20

var errOtherHub = errors.New("the hub's certificate is not from the CA that this cluster knows")

// Conn is a connection to one address of the hub.
type Conn struct {
	*grpc.ClientConn

	// untrusted says that the latest handshake met another hub. gRPC keeps only the text of that error.
	untrusted *atomic.Bool
}

// Refused reports whether a call failed because the hub and the credential do not know each other.
func (c *Conn) Refused(err error) bool {
	code := status.Code(err)
	return code == codes.Unauthenticated || code == codes.Unavailable && c.untrusted.Load()
}

// dial takes over a configuration from trusting.
func dial(hub string, config *tls.Config) (*Conn, error) {
	untrusted, verify := new(atomic.Bool), config.VerifyConnection
	config.VerifyConnection = func(state tls.ConnectionState) error {
		err := verify(state)
		untrusted.Store(err != nil)
		return err
	}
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
	return &Conn{ClientConn: conn, untrusted: untrusted}, nil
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
