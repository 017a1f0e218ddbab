// Package etcd runs a one-member etcd on loopback, behind mutual TLS.
package etcd

import (
	"context"
	"errors"
	"fmt"
	"net/url"

	"go.etcd.io/etcd/client/pkg/v3/transport"
	"go.etcd.io/etcd/server/v3/embed"

	"github.com/regatta-dev/regatta/deploy/sandbox/internal/pki"
)

// Config describes one member.
type Config struct {
	DataDir  string
	Address  string
	Identity pki.Identity
	// NoSync skips fsync, for data that does not outlive this process.
	NoSync bool
}

// Serve runs the member until ctx ends.
func Serve(ctx context.Context, config Config) error {
	address := []url.URL{{Scheme: "https", Host: config.Address}}
	c := embed.NewConfig()
	c.Dir = config.DataDir
	c.ListenClientUrls, c.AdvertiseClientUrls = address, address
	c.ListenPeerUrls = nil // a lone member has no peers to hear from
	c.ClientTLSInfo = transport.TLSInfo{
		CertFile: config.Identity.CertFile, KeyFile: config.Identity.KeyFile,
		TrustedCAFile: config.Identity.CAFile, ClientCertAuth: true,
	}
	c.EnableGRPCGateway = false
	c.UnsafeNoFsync = config.NoSync
	c.QuotaBackendBytes = 8 << 30
	c.LogLevel = "error"
	server, err := embed.StartEtcd(c)
	if err != nil {
		return fmt.Errorf("start etcd: %w", err)
	}
	defer server.Close()
	select {
	case <-ctx.Done():
		return nil
	case err := <-server.Err():
		return fmt.Errorf("serve etcd: %w", err)
	case <-server.Server.StopNotify():
		return errors.New("etcd has stopped")
	}
}
