// Package pki is the hub's certificate authority, and the certificates that it
// is given. All of them are files, which it follows as they change.
package pki

import (
	"crypto"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"
)

// The authority's files.
const (
	// CertFile holds every authority that is trusted: one, or two during a rotation.
	CertFile = "ca.crt"
	// KeyFile holds their keys. The first signs.
	KeyFile = "ca.key"
)

// backdate lets a peer whose clock is behind accept a new certificate.
const backdate = 5 * time.Minute

// Authority is the hub's CA at one moment.
type Authority struct {
	*Roots

	// issuers are the authorities whose keys are at hand. The first signs.
	issuers []tls.Certificate
}

// Load follows the authority in dir, which it makes on first use.
func Load(dir string) (*Followed[Authority], error) {
	certFile, keyFile := filepath.Join(dir, CertFile), filepath.Join(dir, KeyFile)
	if exists(certFile) && !exists(keyFile) {
		return nil, fmt.Errorf("%s has no key: restore %s, or delete the certificate and enrol every cluster again", certFile, keyFile)
	}
	keyPEM, err := ReadOrCreate(keyFile, newKeyPEM)
	if err != nil {
		return nil, fmt.Errorf("load the CA's key: %w", err)
	}
	if _, err := ReadOrCreate(certFile, func() ([]byte, error) { return selfSign(keyPEM) }); err != nil {
		return nil, fmt.Errorf("load the CA's certificate: %w", err)
	}
	return Follow(func(contents [][]byte) (*Authority, error) { return Parse(contents[0], contents[1]) }, certFile, keyFile)
}

// Parse reads the contents of CertFile and KeyFile. Only the first key needs
// its certificate, so the files of a rotation can be replaced in either order.
func Parse(certPEM, keyPEM []byte) (*Authority, error) {
	roots, err := parseRoots(certPEM)
	if err != nil {
		return nil, err
	}
	a := &Authority{Roots: roots}
	for _, key := range blocksOf(keyPEM, "PRIVATE KEY") {
		for _, cert := range roots.certs {
			if pair, err := tls.X509KeyPair(certificatePEM(cert.Raw), pem.EncodeToMemory(key)); err == nil {
				a.issuers = append(a.issuers, pair)
				break
			}
		}
		if len(a.issuers) == 0 {
			return nil, errors.New("the first key belongs to none of the certificates")
		}
	}
	if len(a.issuers) == 0 {
		return nil, errors.New("there is no private key in PEM")
	}
	return a, nil
}

// Signer returns the authority that new certificates come from.
func (a *Authority) Signer() *x509.Certificate { return a.issuers[0].Leaf }

// PEM returns the certificates of every trusted authority.
func (a *Authority) PEM() []byte {
	var all []byte
	for _, cert := range a.certs {
		all = append(all, certificatePEM(cert.Raw)...)
	}
	return all
}

// IssueAgent returns a cluster's client certificate, in PEM.
func (a *Authority) IssueAgent(cluster string, key crypto.PublicKey, now time.Time, lifetime time.Duration) ([]byte, error) {
	der, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		Subject:     pkix.Name{CommonName: cluster},
		NotBefore:   now.Add(-backdate),
		NotAfter:    now.Add(lifetime),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}, a.Signer(), key, a.issuers[0].PrivateKey)
	if err != nil {
		return nil, fmt.Errorf("sign a certificate for %s: %w", cluster, err)
	}
	return certificatePEM(der), nil
}

// Issued returns when the authority signed cert, rounded down to a second.
func Issued(cert *x509.Certificate) time.Time { return cert.NotBefore.Add(backdate) }

// issueOwn makes a certificate for this process. Its key never leaves memory,
// so it may last as long as the issuer's, which is beside it.
func issueOwn(issuer tls.Certificate, template x509.Certificate) (*tls.Certificate, error) {
	key, err := newKey()
	if err != nil {
		return nil, fmt.Errorf("make a key: %w", err)
	}
	template.NotBefore, template.NotAfter = time.Now().Add(-backdate), issuer.Leaf.NotAfter
	template.KeyUsage = x509.KeyUsageDigitalSignature
	der, err := x509.CreateCertificate(rand.Reader, &template, issuer.Leaf, key.Public(), issuer.PrivateKey)
	if err != nil {
		return nil, fmt.Errorf("sign a certificate for %s: %w", template.Subject.CommonName, err)
	}
	// The authority follows, for agents that know only its fingerprint.
	return &tls.Certificate{Certificate: slices.Concat([][]byte{der}, issuer.Certificate), PrivateKey: key}, nil
}
