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
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"k8s.io/client-go/util/keyutil"

	"github.com/regatta-dev/regatta/internal/textfile"
	"github.com/regatta-dev/regatta/internal/tlsfiles"
)

// The authority's files.
const (
	// CertFile holds every authority that is trusted: one, or two during a rotation.
	CertFile = "ca.crt"
	// KeyFile holds their keys. The first signs.
	KeyFile = "ca.key"
)

const (
	authorityLifetime = 10 * 365 * 24 * time.Hour
	// backdate lets a peer whose clock is behind accept a new certificate.
	backdate = 5 * time.Minute
)

// Authority is the hub's CA at one moment.
type Authority struct {
	*Roots

	// issuers are the authorities whose keys are at hand. The first signs.
	issuers []tls.Certificate
}

// Load follows the authority in dir, which it makes on first use. It refuses
// files whose certificates fail check, unless that is nil.
func Load(dir string, check func(*Roots) error) (*textfile.Followed[Authority], error) {
	certFile, keyFile := filepath.Join(dir, CertFile), filepath.Join(dir, KeyFile)
	if err := createMissing(certFile, keyFile); err != nil {
		return nil, err
	}
	return textfile.Follow(func(read textfile.Reader) (*Authority, error) {
		certPEM, err := read(certFile)
		if err != nil {
			return nil, err
		}
		keyPEM, err := read(keyFile)
		if err != nil {
			return nil, err
		}
		authority, err := Parse(certPEM, keyPEM)
		if err == nil && check != nil {
			err = check(authority.Roots)
		}
		if err != nil {
			return nil, fmt.Errorf("read %s and %s: %w", certFile, keyFile, err)
		}
		return authority, nil
	})
}

// createMissing writes the key first, so that a crash in between can be recovered from.
func createMissing(certFile, keyFile string) error {
	if exists(certFile) && !exists(keyFile) {
		return fmt.Errorf("%s has no key: restore %s, or delete the certificate and enrol every cluster again", certFile, keyFile)
	}
	keyPEM, err := textfile.ReadOrCreate(keyFile, tlsfiles.NewKeyPEM)
	if err != nil {
		return fmt.Errorf("load the CA's key: %w", err)
	}
	if _, err := textfile.ReadOrCreate(certFile, func() ([]byte, error) { return selfSign(keyPEM) }); err != nil {
		return fmt.Errorf("load the CA's certificate: %w", err)
	}
	return nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

// selfSign returns a new authority's certificate for a key, in PEM.
func selfSign(keyPEM []byte) ([]byte, error) {
	parsed, err := keyutil.ParsePrivateKeyPEM(keyPEM)
	if err != nil {
		return nil, fmt.Errorf("parse %s: %w", KeyFile, err)
	}
	key, ok := parsed.(crypto.Signer)
	if !ok {
		return nil, fmt.Errorf("%s cannot sign", KeyFile)
	}
	now := time.Now()
	template := &x509.Certificate{
		// Some clients tell authorities apart by name alone, and a rotation has two.
		Subject:   pkix.Name{CommonName: "Regatta hub CA " + rand.Text()[:8]},
		NotBefore: now.Add(-backdate), NotAfter: now.Add(authorityLifetime),
		KeyUsage: x509.KeyUsageCertSign,
		IsCA:     true, BasicConstraintsValid: true, MaxPathLenZero: true,
	}
	cert, err := tlsfiles.Sign(template, key.Public(), &tls.Certificate{Leaf: template, PrivateKey: key})
	if err != nil {
		return nil, err
	}
	return tlsfiles.CertPEM(cert), nil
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
			if pair, err := tls.X509KeyPair(tlsfiles.CertPEM(cert), pem.EncodeToMemory(key)); err == nil {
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
func (a *Authority) PEM() []byte { return tlsfiles.CertPEM(a.certs...) }

// IssueAgent returns a cluster's client certificate, in PEM.
func (a *Authority) IssueAgent(cluster string, key crypto.PublicKey, now time.Time, lifetime time.Duration) ([]byte, error) {
	cert, err := tlsfiles.Sign(&x509.Certificate{
		Subject:     pkix.Name{CommonName: cluster},
		NotBefore:   now.Add(-backdate),
		NotAfter:    now.Add(lifetime),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}, key, &a.issuers[0])
	if err != nil {
		return nil, err
	}
	return tlsfiles.CertPEM(cert), nil
}

// KeyID names a public key, given as a SubjectPublicKeyInfo in DER.
func KeyID(publicKey []byte) string { return tlsfiles.Fingerprint(publicKey) }

// Issued returns when the authority signed cert, rounded down to a second.
func Issued(cert *x509.Certificate) time.Time { return cert.NotBefore.Add(backdate) }

// issueOwn makes a certificate for this process. Its key never leaves memory,
// so it may last as long as the issuer's, which is beside it.
func issueOwn(issuer tls.Certificate, template x509.Certificate) (*tls.Certificate, error) {
	template.NotBefore, template.NotAfter = time.Now().Add(-backdate), issuer.Leaf.NotAfter
	template.KeyUsage = x509.KeyUsageDigitalSignature
	pair, err := tlsfiles.Issue(&template, &issuer)
	if err != nil {
		return nil, err
	}
	// The chain includes the authority, for agents that know only its fingerprint.
	pair.Certificate = append(pair.Certificate, issuer.Certificate...)
	return pair, nil
}
