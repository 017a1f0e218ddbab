// Package pki makes the sandbox's certificates.
package pki

import (
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"time"

	"k8s.io/client-go/util/keyutil"

	"github.com/regatta-dev/regatta/internal/textfile"
	"github.com/regatta-dev/regatta/internal/tlsfiles"
)

// Lifetime is how long the sandbox's credentials last.
const Lifetime = 365 * 24 * time.Hour

const caFile = "ca.crt"

// Identity is a certificate and its key, with the authority that signed it.
type Identity struct {
	CertFile, KeyFile, CAFile string
}

// IdentityIn names the files that Issue writes for a subject.
func IdentityIn(dir, commonName string) Identity {
	base := filepath.Join(dir, commonName)
	return Identity{CertFile: base + ".crt", KeyFile: base + ".key", CAFile: filepath.Join(dir, caFile)}
}

// TLS serves or dials as this identity, and trusts only peers of its authority.
func (i Identity) TLS() (*tls.Config, error) {
	pair, err := tlsfiles.ReadPair(textfile.Read, i.CertFile, i.KeyFile)
	if err != nil {
		return nil, err
	}
	pool, err := tlsfiles.ReadPool(i.CAFile)
	if err != nil {
		return nil, err
	}
	return &tls.Config{
		Certificates: []tls.Certificate{*pair}, RootCAs: pool, ClientCAs: pool, ClientAuth: tls.RequireAndVerifyClientCert,
	}, nil
}

// Issue makes an authority in dir and has it sign one identity for each
// subject, good for serving on loopback and as a client. The authority's key
// is then forgotten. IdentityIn finds the files.
func Issue(dir string, subjects ...pkix.Name) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	ca := template(pkix.Name{CommonName: "regatta-sandbox-" + filepath.Base(dir)})
	ca.IsCA = true
	ca.KeyUsage = x509.KeyUsageCertSign
	authority, err := tlsfiles.Issue(ca, nil)
	if err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(dir, caFile), tlsfiles.CertPEM(authority.Leaf), 0o600); err != nil {
		return err
	}
	for _, subject := range subjects {
		if err := IdentityIn(dir, subject.CommonName).write(subject, authority); err != nil {
			return fmt.Errorf("issue a certificate for %s: %w", subject.CommonName, err)
		}
	}
	return nil
}

func (i Identity) write(subject pkix.Name, authority *tls.Certificate) error {
	leaf := template(subject)
	leaf.KeyUsage = x509.KeyUsageDigitalSignature
	leaf.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth}
	leaf.DNSNames = []string{"localhost"}
	leaf.IPAddresses = []net.IP{net.IPv4(127, 0, 0, 1)}
	pair, err := tlsfiles.Issue(leaf, authority)
	if err != nil {
		return err
	}
	// Not PKCS #8: the API server also reads a public key from such a file, and only from this form.
	keyPEM, err := keyutil.MarshalPrivateKeyToPEM(pair.PrivateKey)
	if err != nil {
		return err
	}
	return errors.Join(os.WriteFile(i.CertFile, tlsfiles.CertPEM(pair.Leaf), 0o600), os.WriteFile(i.KeyFile, keyPEM, 0o600))
}

func template(subject pkix.Name) *x509.Certificate {
	now := time.Now()
	return &x509.Certificate{Subject: subject, NotBefore: now.Add(-time.Hour), NotAfter: now.Add(Lifetime), BasicConstraintsValid: true}
}
