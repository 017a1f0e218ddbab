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

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"k8s.io/client-go/util/cert"

	"github.com/regatta-dev/regatta/agent/internal/allocapi/trust"
	"github.com/regatta-dev/regatta/internal/textfile"
)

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

// A permit is what one connection may do.
type permit struct {
	refusal error
	scopes  []scope
}

func (c *Clients) permit(connection *tls.ConnectionState) permit {
	if c == nil {
		return permit{scopes: []scope{{}}}
	}
	if connection == nil {
		return permit{refusal: errors.New("the connection is not TLS")}
	}
	trusted := c.roots.Get()
	roots, err := trusted.Verify(connection.PeerCertificates)
	p := permit{refusal: err}
	for _, root := range roots {
		p.scopes = append(p.scopes, trusted.scopes[string(root.Raw)]...)
	}
	return p
}

func (p permit) check(namespace string) error {
	if p.refusal != nil {
		return status.Errorf(codes.Unauthenticated, "the client certificate is not trusted: %v", p.refusal)
	}
	if !slices.ContainsFunc(p.scopes, func(s scope) bool { return !s.confined || slices.Contains(s.namespaces, namespace) }) {
		return status.Errorf(codes.PermissionDenied, "the client certificate is not allowed to allocate in namespace %.64q", namespace)
	}
	return nil
}
