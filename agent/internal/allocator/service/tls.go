package service

import (
	"crypto/tls"
	"fmt"
	"log/slog"
	"path/filepath"
	"time"

	"github.com/regatta-dev/regatta/agent/internal/certs"
)

// TLSConfig serves the tls.crt and tls.key of a folder, and follows their
// changes. Unless clients is nil, it admits only those.
func TLSConfig(dir string, clients *Clients, log *slog.Logger) (*tls.Config, error) {
	pair, err := certs.Follow(rereadAfter, warnOfReload(log), func() (*tls.Certificate, error) {
		pair, err := tls.LoadX509KeyPair(filepath.Join(dir, "tls.crt"), filepath.Join(dir, "tls.key"))
		if err != nil {
			return nil, fmt.Errorf("load the allocator's tls.crt and tls.key from %s: %w", dir, err)
		}
		return &pair, nil
	})
	if err != nil {
		return nil, err
	}
	config := &tls.Config{
		MinVersion:     tls.VersionTLS12,
		NextProtos:     []string{"h2", "http/1.1"},
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return pair.Get(), nil },
	}
	if clients != nil {
		// Naming the roots in the handshake would make some clients withhold a self-signed certificate.
		config.ClientAuth = tls.RequireAnyClientCert
		config.VerifyConnection = func(connection tls.ConnectionState) error { return clients.permit(&connection).refusal }
	}
	return config, nil
}

// rereadAfter bounds how often callers touch the disk.
const rereadAfter = 2 * time.Second

func warnOfReload(log *slog.Logger) func(error) {
	return func(err error) { log.Warn("keeping the allocator's old certificates", "error", err) }
}
