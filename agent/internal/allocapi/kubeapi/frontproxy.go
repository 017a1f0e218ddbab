package kubeapi

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/regatta-dev/regatta/agent/internal/allocapi/trust"
)

const (
	// The settings are read again when they are old, and sooner for a caller that
	// they reject, which may be an API server with a renewed authority.
	settingsLife = time.Minute
	rereadAfter  = 2 * time.Second
	readTimeout  = 5 * time.Second
)

// FrontProxy recognises the API server by the certificate that it proxies
// with. The API server has already authenticated and authorised the user.
type FrontProxy struct {
	// Reader reads the ConfigMap in which the API server publishes its settings.
	Reader client.Reader

	mu       sync.Mutex
	readAt   time.Time
	settings *proxySettings // the last that could be read
	readErr  error
}

type proxySettings struct {
	roots *trust.Roots
	names []string // empty allows any
}

// Verify returns why the connection is not the API server's, or nil if it is.
func (p *FrontProxy) Verify(ctx context.Context, connection *tls.ConnectionState) error {
	if connection == nil || len(connection.PeerCertificates) == 0 {
		return errors.New("no client certificate was presented")
	}
	if p.verify(ctx, connection, settingsLife) == nil {
		return nil
	}
	return p.verify(ctx, connection, rereadAfter)
}

func (p *FrontProxy) verify(ctx context.Context, connection *tls.ConnectionState, maxAge time.Duration) error {
	settings, err := p.current(ctx, maxAge)
	if settings == nil {
		return err
	}
	if _, err := settings.roots.Verify(connection.PeerCertificates); err != nil {
		return err
	}
	if name := connection.PeerCertificates[0].Subject.CommonName; len(settings.names) > 0 && !slices.Contains(settings.names, name) {
		return fmt.Errorf("%q is not among the API server's --requestheader-allowed-names", name)
	}
	return nil
}

func (p *FrontProxy) current(ctx context.Context, maxAge time.Duration) (*proxySettings, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if time.Since(p.readAt) >= maxAge {
		var settings *proxySettings
		if settings, p.readErr = p.read(ctx); p.readErr == nil {
			p.settings = settings
		}
		p.readAt = time.Now()
	}
	return p.settings, p.readErr
}

func (p *FrontProxy) read(ctx context.Context) (*proxySettings, error) {
	// Others share the result, so it must not depend on this caller staying.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), readTimeout)
	defer cancel()
	key := client.ObjectKey{Namespace: "kube-system", Name: "extension-apiserver-authentication"}
	var published corev1.ConfigMap
	if err := p.Reader.Get(ctx, key, &published); err != nil {
		return nil, fmt.Errorf("read ConfigMap %s: %w", key, err)
	}
	roots, err := cert.ParseCertsPEM([]byte(published.Data["requestheader-client-ca-file"]))
	if err != nil {
		return nil, fmt.Errorf("ConfigMap %s has no usable requestheader-client-ca-file; is the aggregation layer on? %w", key, err)
	}
	settings := &proxySettings{roots: trust.NewRoots(roots)}
	if names := published.Data["requestheader-allowed-names"]; names != "" {
		if err := json.Unmarshal([]byte(names), &settings.names); err != nil {
			return nil, fmt.Errorf("parse requestheader-allowed-names of ConfigMap %s: %w", key, err)
		}
	}
	return settings, nil
}
