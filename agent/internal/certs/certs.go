// Package certs provides the certificate that the agent serves to the API server
// and to sidecars, and tells the API server whom to trust.
package certs

import (
	"crypto/tls"
	"fmt"
	"log/slog"
	"path/filepath"
	"time"

	"k8s.io/client-go/util/cert"

	"github.com/regatta-dev/regatta/internal/textfile"
	"github.com/regatta-dev/regatta/internal/tlsfiles"
)

// Source is a serving certificate that may change over time.
type Source interface {
	// Certificate returns the current certificate; it fits tls.Config.GetCertificate.
	Certificate(*tls.ClientHelloInfo) (*tls.Certificate, error)
	// CABundle returns the PEM certificates that verify it.
	CABundle() []byte
}

// ServerConfig returns a TLS configuration that serves the source's certificate.
func ServerConfig(source Source) *tls.Config {
	return &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: source.Certificate, NextProtos: []string{"h2", "http/1.1"}}
}

// rereadAfter bounds how often handshakes touch the disk.
const rereadAfter = 5 * time.Second

// Folder serves the tls.crt, tls.key and ca.crt of a folder, such as a mounted
// Secret, and follows their changes. Files that fail to load leave the old in use.
type Folder struct {
	files *textfile.Followed[folderFiles]
}

type folderFiles struct {
	pair   *tls.Certificate
	bundle []byte
}

// LoadFolder reads the folder for the first time.
func LoadFolder(dir string, log *slog.Logger) (*Folder, error) {
	failed := func(err error) { log.Warn("keeping the old serving certificate", "error", err) }
	files, err := textfile.FollowOnUse(rereadAfter, failed, func(read textfile.Reader) (*folderFiles, error) {
		return readFolder(read, dir)
	})
	if err != nil {
		return nil, err
	}
	return &Folder{files: files}, nil
}

// Certificate returns the pair of tls.crt and tls.key.
func (f *Folder) Certificate(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	return f.files.Get().pair, nil
}

// CABundle returns the content of ca.crt.
func (f *Folder) CABundle() []byte { return f.files.Get().bundle }

func readFolder(read textfile.Reader, dir string) (*folderFiles, error) {
	pair, err := tlsfiles.ReadPair(read, filepath.Join(dir, "tls.crt"), filepath.Join(dir, "tls.key"))
	if err != nil {
		return nil, fmt.Errorf("load the serving certificate: %w", err)
	}
	bundle, err := read(filepath.Join(dir, "ca.crt"))
	if err == nil {
		_, err = cert.ParseCertsPEM(bundle)
	}
	if err != nil {
		return nil, fmt.Errorf("load ca.crt from %s: %w", dir, err)
	}
	return &folderFiles{pair: pair, bundle: bundle}, nil
}
