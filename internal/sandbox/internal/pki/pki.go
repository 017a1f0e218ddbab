// Package pki makes the sandbox's certificates. The keys are ECDSA, which are
// far cheaper than RSA both to make and to use.
package pki

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"time"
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
	pair, err := tls.LoadX509KeyPair(i.CertFile, i.KeyFile)
	if err != nil {
		return nil, fmt.Errorf("load %s: %w", i.CertFile, err)
	}
	ca, err := os.ReadFile(i.CAFile)
	if err != nil {
		return nil, err
	}
	pool := x509.NewCertPool()
	pool.AppendCertsFromPEM(ca)
	return &tls.Config{Certificates: []tls.Certificate{pair}, RootCAs: pool, ClientCAs: pool, ClientAuth: tls.RequireAndVerifyClientCert}, nil
}

// Issue makes an authority in dir and has it sign one identity for each
// subject, good for serving on loopback and as a client. The authority's key
// is then forgotten. The result is keyed by common name.
func Issue(dir string, subjects ...pkix.Name) (map[string]Identity, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	caKey, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, fmt.Errorf("make a key: %w", err)
	}
	ca := template(pkix.Name{CommonName: "regatta-sandbox-" + filepath.Base(dir)})
	ca.IsCA, ca.KeyUsage = true, x509.KeyUsageCertSign
	signer := authority{certificate: ca, key: caKey, dir: dir}
	if err := signer.sign(ca, caKey, filepath.Join(dir, caFile)); err != nil {
		return nil, err
	}
	identities := map[string]Identity{}
	for _, subject := range subjects {
		if identities[subject.CommonName], err = signer.issue(subject); err != nil {
			return nil, fmt.Errorf("issue a certificate for %s: %w", subject.CommonName, err)
		}
	}
	return identities, nil
}

type authority struct {
	certificate *x509.Certificate
	key         *ecdsa.PrivateKey
	dir         string
}

func (a authority) issue(subject pkix.Name) (Identity, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return Identity{}, err
	}
	der, err := x509.MarshalECPrivateKey(key)
	if err != nil {
		return Identity{}, err
	}
	leaf := template(subject)
	leaf.KeyUsage = x509.KeyUsageDigitalSignature
	leaf.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth}
	leaf.DNSNames, leaf.IPAddresses = []string{"localhost"}, []net.IP{net.IPv4(127, 0, 0, 1)}
	identity := IdentityIn(a.dir, subject.CommonName)
	return identity, errors.Join(a.sign(leaf, key, identity.CertFile), writePEM(identity.KeyFile, "EC PRIVATE KEY", der))
}

func (a authority) sign(certificate *x509.Certificate, key *ecdsa.PrivateKey, file string) error {
	der, err := x509.CreateCertificate(rand.Reader, certificate, a.certificate, key.Public(), a.key)
	if err != nil {
		return fmt.Errorf("sign %s: %w", file, err)
	}
	return writePEM(file, "CERTIFICATE", der)
}

func template(subject pkix.Name) *x509.Certificate {
	now := time.Now()
	return &x509.Certificate{Subject: subject, NotBefore: now.Add(-time.Hour), NotAfter: now.Add(Lifetime), BasicConstraintsValid: true}
}

func writePEM(file, kind string, der []byte) error {
	return os.WriteFile(file, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600)
}
