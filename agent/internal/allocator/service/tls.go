package service

import (
	"crypto/tls"
	"fmt"
	"log/slog"
	"path/filepath"
	"sync"
	"time"
)

// TLSConfig serves the tls.crt and tls.key of a folder, and follows their
// changes. Unless clients is nil, it admits only those.
func TLSConfig(dir string, clients *Clients, log *slog.Logger) (*tls.Config, error) {
	pair, err := follow(log, func() (*tls.Certificate, error) {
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
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return pair.get(), nil },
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

// followed is a value read from files, and read again when it is used after a while.
type followed[T any] struct {
	load func() (T, error)
	log  *slog.Logger

	mu     sync.Mutex
	readAt time.Time
	value  T
}

func follow[T any](log *slog.Logger, load func() (T, error)) (*followed[T], error) {
	value, err := load()
	if err != nil {
		return nil, err
	}
	return &followed[T]{load: load, log: log, readAt: time.Now(), value: value}, nil
}

func (f *followed[T]) get() T {
	f.mu.Lock()
	defer f.mu.Unlock()
	if time.Since(f.readAt) < rereadAfter {
		return f.value
	}
	f.readAt = time.Now()
	if value, err := f.load(); err != nil {
		f.log.Warn("keeping the allocator's old certificates", "error", err)
	} else {
		f.value = value
	}
	return f.value
}
