package certs

import (
	"crypto/tls"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"time"

	"k8s.io/client-go/util/cert"
)

// rereadAfter bounds how often handshakes touch the disk.
const rereadAfter = 5 * time.Second

// Folder serves the tls.crt, tls.key and ca.crt of a folder, such as a mounted
// Secret, and follows their changes. Files that fail to load leave the old in use.
type Folder struct {
	dir string
	log *slog.Logger

	mu     sync.Mutex
	readAt time.Time
	pair   *tls.Certificate
	bundle []byte
}

// LoadFolder reads the folder for the first time.
func LoadFolder(dir string, log *slog.Logger) (*Folder, error) {
	f := &Folder{dir: dir, log: log}
	if err := f.read(); err != nil {
		return nil, err
	}
	return f, nil
}

// Certificate returns the pair of tls.crt and tls.key.
func (f *Folder) Certificate(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	pair, _ := f.current()
	return pair, nil
}

// CABundle returns the content of ca.crt.
func (f *Folder) CABundle() []byte {
	_, bundle := f.current()
	return bundle
}

func (f *Folder) current() (*tls.Certificate, []byte) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if time.Since(f.readAt) >= rereadAfter {
		if err := f.read(); err != nil {
			f.log.Warn("keeping the old serving certificate", "error", err)
		}
	}
	return f.pair, f.bundle
}

func (f *Folder) read() error {
	f.readAt = time.Now()
	pair, err := tls.LoadX509KeyPair(filepath.Join(f.dir, "tls.crt"), filepath.Join(f.dir, "tls.key"))
	if err != nil {
		return fmt.Errorf("load tls.crt and tls.key from %s: %w", f.dir, err)
	}
	bundle, err := os.ReadFile(filepath.Join(f.dir, "ca.crt"))
	if err == nil {
		_, err = cert.ParseCertsPEM(bundle)
	}
	if err != nil {
		return fmt.Errorf("load ca.crt from %s: %w", f.dir, err)
	}
	f.pair, f.bundle = &pair, bundle
	return nil
}
