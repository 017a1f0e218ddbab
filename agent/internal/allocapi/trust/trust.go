// Package trust checks client certificates on every request, so that a change
// of roots also reaches the connections that are already open.
package trust

import (
	"crypto/sha256"
	"crypto/x509"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/util/cache"
)

const (
	// A verdict is kept briefly, because checking a chain costs more than choosing a server.
	verdictLife = time.Minute
	maxVerdicts = 1024
)

// Roots is a fixed set of trusted certificates.
type Roots struct {
	pool     *x509.CertPool
	verdicts *cache.LRUExpireCache
}

// NewRoots trusts the certificates, and whatever they have signed.
func NewRoots(certificates []*x509.Certificate) *Roots {
	r := &Roots{pool: x509.NewCertPool(), verdicts: cache.NewLRUExpireCache(maxVerdicts)}
	for _, c := range certificates {
		r.pool.AddCert(c)
	}
	return r
}

// Verify returns the roots that vouch for a client, given the chain that it
// presented in a TLS handshake. Names are not checked.
func (r *Roots) Verify(presented []*x509.Certificate) ([]*x509.Certificate, error) {
	if len(presented) == 0 {
		return nil, errors.New("no client certificate was presented")
	}
	leaf := presented[0]
	key := sha256.Sum256(leaf.Raw)
	if roots, ok := r.verdicts.Get(key); ok {
		return roots.([]*x509.Certificate), nil
	}
	intermediates := x509.NewCertPool()
	for _, c := range presented[1:] {
		intermediates.AddCert(c)
	}
	chains, err := leaf.Verify(x509.VerifyOptions{Roots: r.pool, Intermediates: intermediates, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}})
	if err != nil {
		return nil, err
	}
	var roots []*x509.Certificate
	for _, chain := range chains {
		roots = append(roots, chain[len(chain)-1])
	}
	r.verdicts.Add(key, roots, min(verdictLife, time.Until(leaf.NotAfter)))
	return roots, nil
}
