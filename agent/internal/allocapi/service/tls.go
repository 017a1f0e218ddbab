package service

import (
	"crypto/tls"
	"fmt"
	"log/slog"
	"path/filepath"
	"time"

	"github.com/regatta-dev/regatta/internal/textfile"
	"github.com/regatta-dev/regatta/internal/tlsfiles"
)

// TLSConfig serves the tls.crt and tls.key of a folder, and follows their
// changes. Unless clients is nil, it admits only those.
func TLSConfig(dir string, clients *Clients, log *slog.Logger) (*tls.Config, error) {
	pair, err := textfile.FollowOnUse(rereadAfter, warnOfReload(log), func(read textfile.Reader) (*tls.Certificate, error) {
		return tlsfiles.ReadPair(read, filepath.Join(dir, "tls.crt"), filepath.Join(dir, "tls.key"))
	})
	if err != nil {
		return nil, fmt.Errorf("load the allocator's certificate: %w", err)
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
