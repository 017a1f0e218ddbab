package relay

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/keepalive"

	"github.com/regatta-dev/regatta/internal/textfile"
	sidecarv1 "github.com/regatta-dev/regatta/proto/regatta/sidecar/v1"
)

// dialTimeout is short enough that a dead address leaves time to try the next.
const dialTimeout = 8 * time.Second

// Dialer reaches the agent over TLS. It reads the Pod's files on each use,
// because the kubelet renews them.
type Dialer struct {
	// Addresses are tried in order, but a name that is not found promptly goes last.
	Addresses []string
	// ServerName is the name on the agent's certificate.
	ServerName string
	// IdentityDir holds the files token and ca.crt.
	IdentityDir string
}

// Token returns the Pod's current token.
func (d Dialer) Token() (string, error) {
	token, err := textfile.Read(filepath.Join(d.IdentityDir, "token"))
	if err != nil {
		return "", fmt.Errorf("read the Pod's token: %w", err)
	}
	return strings.TrimSpace(string(token)), nil
}

// Connect opens a stream to the first address that answers. Each has a
// connection of its own, so that a retry can land on the other replica.
func (d Dialer) Connect(ctx context.Context) (Stream, error) {
	path := filepath.Join(d.IdentityDir, "ca.crt")
	authority, err := textfile.Read(path)
	if err != nil {
		return nil, fmt.Errorf("read the agent's CA: %w", err)
	}
	config := &tls.Config{RootCAs: x509.NewCertPool(), ServerName: d.ServerName, MinVersion: tls.VersionTLS13}
	if !config.RootCAs.AppendCertsFromPEM(authority) {
		return nil, fmt.Errorf("read the agent's CA: %s holds no certificate", path)
	}
	var errs []error
	for _, address := range resolve(ctx, d.Addresses, net.DefaultResolver.LookupHost) {
		stream, err := open(ctx, address, config)
		if err == nil {
			return stream, nil
		}
		errs = append(errs, fmt.Errorf("connect to %s: %w", address, err))
	}
	return nil, errors.Join(errs...)
}

func open(ctx context.Context, address string, config *tls.Config) (Stream, error) {
	conn, err := grpc.NewClient("passthrough:///"+address,
		grpc.WithTransportCredentials(credentials.NewTLS(config)),
		grpc.WithNoProxy(),
		grpc.WithStaticStreamWindowSize(64<<10), // to size its window gRPC would answer each update with a ping
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: backoff.DefaultConfig, MinConnectTimeout: dialTimeout}),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 20 * time.Second, Timeout: 10 * time.Second}),
	)
	if err != nil {
		return nil, err
	}
	stream, err := sidecarv1.NewSidecarServiceClient(conn).Connect(ctx)
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	return stream, nil
}

// lookupTimeout is how long a name may keep the other addresses waiting.
const lookupTimeout = time.Second

// lookupFunc returns a host's IP addresses.
type lookupFunc func(ctx context.Context, host string) ([]string, error)

// resolve replaces each name by its IP addresses. One that is not found promptly,
// as where DNS queries are dropped, goes last, and gets a whole dial's time there.
func resolve(ctx context.Context, addresses []string, lookup lookupFunc) []string {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	var found, unresolved []string
	for _, address := range addresses {
		host, port, err := net.SplitHostPort(address)
		if err != nil || net.ParseIP(host) != nil { // the dial reports a malformed one
			found = append(found, address)
			continue
		}
		ips, err := lookup(ctx, host)
		if err != nil {
			unresolved = append(unresolved, address)
		}
		for _, ip := range ips {
			found = append(found, net.JoinHostPort(ip, port))
		}
	}
	return append(found, unresolved...)
}
