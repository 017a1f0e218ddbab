package certs

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/keyutil"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/regatta-dev/regatta/internal/tlsfiles"
)

const (
	authorityLifetime = 20 * 365 * 24 * time.Hour
	leafLifetime      = 30 * 24 * time.Hour
	// clockSkew is how far a peer's clock may lag.
	clockSkew = time.Hour
)

// Issuer signs its own serving certificates. Replicas share only the authority:
// each keeps its certificate in memory, so rotation needs no coordination.
type Issuer struct {
	authority tls.Certificate
	bundle    []byte
	names     []string
	now       func() time.Time

	mu   sync.Mutex
	leaf *tls.Certificate
}

// LoadIssuer returns an issuer for the DNS names. Its authority is in the named
// Secret, which the first replica to start creates.
func LoadIssuer(ctx context.Context, c client.Client, key client.ObjectKey, names []string) (*Issuer, error) {
	certPEM, keyPEM, err := newAuthority(time.Now())
	if err != nil {
		return nil, fmt.Errorf("make a certificate authority: %w", err)
	}
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name},
		Type:       corev1.SecretTypeTLS,
		Data:       map[string][]byte{corev1.TLSCertKey: certPEM, corev1.TLSPrivateKeyKey: keyPEM},
	}
	if err = c.Create(ctx, secret); apierrors.IsAlreadyExists(err) {
		secret = &corev1.Secret{}
		err = c.Get(ctx, key, secret)
	}
	if err != nil {
		return nil, fmt.Errorf("load the certificate authority from Secret %s: %w", key, err)
	}
	issuer, err := newIssuer(secret.Data[corev1.TLSCertKey], secret.Data[corev1.TLSPrivateKeyKey], names, time.Now)
	if err != nil {
		return nil, fmt.Errorf("read Secret %s (delete it to have a new one made): %w", key, err)
	}
	return issuer, nil
}

func newIssuer(certPEM, keyPEM []byte, names []string, now func() time.Time) (*Issuer, error) {
	authority, err := tls.X509KeyPair(certPEM, keyPEM)
	if err != nil {
		return nil, err
	}
	return &Issuer{authority: authority, bundle: certPEM, names: names, now: now}, nil
}

// CABundle returns the authority's certificate.
func (i *Issuer) CABundle() []byte { return i.bundle }

// Certificate returns the serving certificate, renewed once half its life is over.
func (i *Issuer) Certificate(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	now := i.now()
	if i.leaf == nil || i.leaf.Leaf.NotAfter.Sub(now) < leafLifetime/2 {
		leaf, err := tlsfiles.Issue(&x509.Certificate{
			Subject:     pkix.Name{CommonName: "regatta-agent"},
			DNSNames:    i.names,
			NotBefore:   now.Add(-clockSkew),
			NotAfter:    now.Add(leafLifetime),
			KeyUsage:    x509.KeyUsageDigitalSignature,
			ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		}, &i.authority)
		if err != nil {
			return nil, fmt.Errorf("issue a serving certificate: %w", err)
		}
		i.leaf = leaf
	}
	return i.leaf, nil
}

func newAuthority(now time.Time) (certPEM, keyPEM []byte, err error) {
	authority, err := tlsfiles.Issue(&x509.Certificate{
		Subject:               pkix.Name{CommonName: "regatta-agent-ca"},
		NotBefore:             now.Add(-clockSkew),
		NotAfter:              now.Add(authorityLifetime),
		KeyUsage:              x509.KeyUsageCertSign,
		IsCA:                  true,
		BasicConstraintsValid: true,
	}, nil)
	if err != nil {
		return nil, nil, err
	}
	keyPEM, err = keyutil.MarshalPrivateKeyToPEM(authority.PrivateKey)
	return tlsfiles.CertPEM(authority.Leaf), keyPEM, err
}
