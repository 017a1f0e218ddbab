package certs

import (
	"crypto/tls"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"k8s.io/client-go/util/cert"
)

// rereadAfter bounds how often handshakes touch the disk.
const rereadAfter = 5 * time.Second

// Folder serves the tls.crt, tls.key and ca.crt of a folder, such as a mounted
// Secret, and follows their changes. Files that fail to load leave the old in use.
type Folder struct{ files *Followed[folderFiles] }

type folderFiles struct {
	pair   *tls.Certificate
	bundle []byte
}

// LoadFolder reads the folder for the first time.
func LoadFolder(dir string, log *slog.Logger) (*Folder, error) {
	failed := func(err error) { log.Warn("keeping the old serving certificate", "error", err) }
	files, err := Follow(rereadAfter, failed, func() (folderFiles, error) { return readFolder(dir) })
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

func readFolder(dir string) (folderFiles, error) {
	pair, err := tls.LoadX509KeyPair(filepath.Join(dir, "tls.crt"), filepath.Join(dir, "tls.key"))
	if err != nil {
		return folderFiles{}, fmt.Errorf("load tls.crt and tls.key from %s: %w", dir, err)
	}
	bundle, err := os.ReadFile(filepath.Join(dir, "ca.crt"))
	if err == nil {
		_, err = cert.ParseCertsPEM(bundle)
	}
	if err != nil {
		return folderFiles{}, fmt.Errorf("load ca.crt from %s: %w", dir, err)
	}
	return folderFiles{pair: &pair, bundle: bundle}, nil
}
