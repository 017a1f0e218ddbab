package service

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"k8s.io/client-go/util/cert"

	"github.com/regatta-dev/regatta/agent/internal/allocapi/trust"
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
		config.VerifyConnection = func(connection tls.ConnectionState) error {
			_, err := clients.authenticate(&connection)
			return err
		}
	}
	return config, nil
}

// rereadAfter bounds how often callers touch the disk.
const rereadAfter = 2 * time.Second

func warnOfReload(log *slog.Logger) func(error) {
	return func(err error) { log.Warn("keeping the allocator's old certificates", "error", err) }
}

// Clients are those whom the *.crt and *.pem files of a folder vouch for. A file
// NAME.namespaces confines the clients of NAME.crt to the namespaces that it lists.
type Clients struct {
	roots *textfile.Followed[clientRoots]
}

type clientRoots struct {
	*trust.Roots
	scopes map[string][]scope // by the root's encoding
}

// A scope is where the clients of one file may allocate.
type scope struct {
	confined   bool
	namespaces []string
}

// LoadClients reads the folder, and from then on follows its changes.
func LoadClients(dir string, log *slog.Logger) (*Clients, error) {
	skipLog := log
	roots, err := textfile.FollowOnUse(rereadAfter, warnOfReload(log), func(read textfile.Reader) (*clientRoots, error) {
		return readRoots(read, dir, skipLog)
	})
	if err != nil {
		return nil, err
	}
	skipLog = slog.New(slog.DiscardHandler) // or every reload would repeat the warning
	if len(roots.Get().scopes) == 0 {
		log.Warn("no client can use the allocator until a *.crt or *.pem file is added", "folder", dir)
	}
	return &Clients{roots: roots}, nil
}

func readRoots(read textfile.Reader, dir string, log *slog.Logger) (*clientRoots, error) {
	files, err := os.ReadDir(dir)
	if err != nil {
		return nil, fmt.Errorf("read the allocator's client roots: %w", err)
	}
	var all []*x509.Certificate
	scopes := map[string][]scope{}
	for _, file := range files {
		path, extension := filepath.Join(dir, file.Name()), filepath.Ext(file.Name())
		if extension != ".crt" && extension != ".pem" {
			continue
		}
		roots, err := readCerts(read, path)
		if err != nil {
			log.Warn("skipping a client root", "file", path, "error", err)
			continue
		}
		scope, err := readScope(read, strings.TrimSuffix(path, extension)+".namespaces")
		if err != nil {
			return nil, err
		}
		for _, root := range roots {
			scopes[string(root.Raw)] = append(scopes[string(root.Raw)], scope)
		}
		all = append(all, roots...)
	}
	return &clientRoots{Roots: trust.NewRoots(all), scopes: scopes}, nil
}

func readCerts(read textfile.Reader, path string) ([]*x509.Certificate, error) {
	text, err := read(path)
	if err != nil {
		return nil, err
	}
	return cert.ParseCertsPEM(text)
}

func readScope(read textfile.Reader, path string) (scope, error) {
	text, err := read(path)
	if errors.Is(err, fs.ErrNotExist) {
		return scope{}, nil
	} else if err != nil {
		return scope{}, fmt.Errorf("read the namespaces of a client root: %w", err)
	}
	return scope{confined: true, namespaces: strings.Fields(string(text))}, nil
}

// authenticate returns the scopes of the roots that vouch for a connection's client.
func (c *Clients) authenticate(connection *tls.ConnectionState) (scopes []scope, err error) {
	if connection == nil {
		return nil, errors.New("the connection is not TLS")
	}
	trusted := c.roots.Get()
	roots, err := trusted.Verify(connection.PeerCertificates)
	for _, root := range roots {
		scopes = append(scopes, trusted.scopes[string(root.Raw)]...)
	}
	return scopes, err
}

// authorize returns why a connection may not allocate in the namespace. With nil Clients, anyone may.
func (c *Clients) authorize(connection *tls.ConnectionState, namespace string) error {
	if c == nil {
		return nil
	}
	scopes, err := c.authenticate(connection)
	if err != nil {
		return status.Errorf(codes.Unauthenticated, "the client certificate is not trusted: %v", err)
	}
	if !slices.ContainsFunc(scopes, func(s scope) bool { return !s.confined || slices.Contains(s.namespaces, namespace) }) {
		return status.Errorf(codes.PermissionDenied, "the client certificate is not allowed to allocate in namespace %.64q", namespace)
	}
	return nil
}
