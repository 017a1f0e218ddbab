package store

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"strings"

	"go.etcd.io/etcd/client/pkg/v3/transport"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
)

// dialer returns what makes a new connection to an external etcd. That does not wait for the member.
func dialer(cfg Config) (func(endpoint string) (*member, error), error) {
	var security *tls.Config
	if cfg.CAFile != "" || cfg.CertFile != "" || cfg.KeyFile != "" {
		files := transport.TLSInfo{TrustedCAFile: cfg.CAFile, CertFile: cfg.CertFile, KeyFile: cfg.KeyFile}
		var err error
		if security, err = files.ClientConfig(); err != nil {
			return nil, fmt.Errorf("read the certificates for etcd: %w", err)
		}
	}
	return func(endpoint string) (*member, error) {
		config := clientv3.Config{Endpoints: []string{endpoint}, TLS: security, Logger: zap.NewNop()}
		if !strings.HasPrefix(endpoint, "unix:") && !strings.HasPrefix(endpoint, "unixs:") {
			config.DialOptions = []grpc.DialOption{grpc.WithContextDialer(dialAnyAddress)}
		}
		client, err := clientv3.New(config)
		if err != nil {
			return nil, fmt.Errorf("connect to etcd at %s: %w", endpoint, err)
		}
		return &member{endpoint: endpoint, conn: client.ActiveConnection(), close: client.Close}, nil
	}, nil
}

// dialAnyAddress tries a name's addresses in random order. One name may stand for
// all members, and the kernel of a frozen one still accepts connections.
func dialAnyAddress(ctx context.Context, address string) (net.Conn, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	ips, failures := net.DefaultResolver.LookupHost(ctx, host)
	for _, i := range rand.Perm(len(ips)) {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(ips[i], port))
		if err == nil {
			return conn, nil
		}
		failures = errors.Join(failures, err)
	}
	return nil, failures
}
