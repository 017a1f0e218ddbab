package pki

import (
	"crypto/sha256"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/regatta-dev/regatta/internal/textfile"
	"github.com/regatta-dev/regatta/internal/tlsfiles"
)

// maxVerified bounds the certificates that Roots remembers.
const maxVerified = 4096

// Roots is a set of authorities that client certificates may come from. A nil
// Roots trusts nobody.
type Roots struct {
	certs []*x509.Certificate
	pool  *x509.CertPool

	mu sync.Mutex
	// verified caches chains by the hash of their leaf, so that not every call checks signatures.
	verified map[[sha256.Size]byte][]*x509.Certificate
}

// Pin returns the fingerprint by which join tokens and reports name an authority.
func Pin(cert *x509.Certificate) string { return tlsfiles.Fingerprint(cert.Raw) }

// FollowRoots follows a file of certificates in PEM, and refuses any version
// of it that fails check. For no path it returns nil.
func FollowRoots(path string, check func(*Roots) error) (*textfile.Followed[Roots], error) {
	if path == "" {
		return nil, nil
	}
	return textfile.Follow(func(read textfile.Reader) (*Roots, error) {
		text, err := read(path)
		if err != nil {
			return nil, err
		}
		roots, err := parseRoots(text)
		if err == nil {
			err = check(roots)
		}
		if err != nil {
			return nil, fmt.Errorf("read %s: %w", path, err)
		}
		return roots, nil
	})
}

func parseRoots(content []byte) (*Roots, error) {
	r := &Roots{pool: x509.NewCertPool(), verified: map[[sha256.Size]byte][]*x509.Certificate{}}
	for i, block := range blocksOf(content, "CERTIFICATE") {
		cert, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return nil, fmt.Errorf("certificate %d: %w", i+1, err)
		}
		if !cert.IsCA {
			return nil, fmt.Errorf("certificate %d is not the certificate of an authority", i+1)
		}
		r.certs = append(r.certs, cert)
		r.pool.AddCert(cert)
	}
	if len(r.certs) == 0 {
		return nil, errors.New("there is no certificate in PEM")
	}
	return r, nil
}

// blocksOf returns the PEM blocks whose type ends in kind.
func blocksOf(content []byte, kind string) []*pem.Block {
	var blocks []*pem.Block
	for block, rest := pem.Decode(textfile.Decode(content)); block != nil; block, rest = pem.Decode(rest) {
		if strings.HasSuffix(block.Type, kind) {
			blocks = append(blocks, block)
		}
	}
	return blocks
}

// Certificates returns the authorities, which must not be modified.
func (r *Roots) Certificates() []*x509.Certificate {
	if r == nil {
		return nil
	}
	return r.certs
}

// Has reports whether one of the authorities has this fingerprint.
func (r *Roots) Has(pin string) bool {
	return slices.ContainsFunc(r.Certificates(), func(cert *x509.Certificate) bool { return Pin(cert) == pin })
}

// Verify checks that a chain, leaf first, was a client's at the given time, and
// returns the authority that it ends in.
func (r *Roots) Verify(chain []*x509.Certificate, at time.Time) (*x509.Certificate, error) {
	if r == nil {
		return nil, x509.UnknownAuthorityError{}
	}
	leaf := sha256.Sum256(chain[0].Raw)
	r.mu.Lock()
	known := r.verified[leaf]
	r.mu.Unlock()
	lapsed := func(cert *x509.Certificate) bool { return at.Before(cert.NotBefore) || at.After(cert.NotAfter) }
	if known != nil && !slices.ContainsFunc(known, lapsed) {
		return known[len(known)-1], nil
	}

	intermediates := x509.NewCertPool()
	for _, cert := range chain[1:] {
		intermediates.AddCert(cert)
	}
	found, err := chain[0].Verify(x509.VerifyOptions{
		Roots: r.pool, Intermediates: intermediates, CurrentTime: at, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	})
	if err != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.verified) >= maxVerified {
		clear(r.verified)
	}
	r.verified[leaf] = found[0]
	return found[0][len(found[0])-1], nil
}
