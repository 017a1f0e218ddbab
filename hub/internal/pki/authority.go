// Package pki is the hub's certificate authority.
package pki

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

const (
	authorityLifetime = 10 * 365 * 24 * time.Hour
	// backdate lets a peer whose clock is behind accept a new certificate.
	backdate = 5 * time.Minute
)

// Authority signs the hub's and the agents' certificates.
type Authority struct {
	cert  *x509.Certificate
	key   crypto.PrivateKey
	roots *x509.CertPool
}

// Load reads ca.crt and ca.key from dir, and makes them on first use.
func Load(dir string) (*Authority, error) {
	certFile, keyFile := filepath.Join(dir, "ca.crt"), filepath.Join(dir, "ca.key")
	if exists(certFile) && !exists(keyFile) {
		return nil, fmt.Errorf("%s has no key: restore %s, or delete the certificate and enrol every cluster again", certFile, keyFile)
	}
	keyPEM, err := ReadOrCreate(keyFile, newKeyPEM)
	if err != nil {
		return nil, fmt.Errorf("load the CA's key: %w", err)
	}
	certPEM, err := ReadOrCreate(certFile, func() ([]byte, error) { return selfSign(keyPEM) })
	if err != nil {
		return nil, fmt.Errorf("load the CA's certificate: %w", err)
	}
	pair, err := tls.X509KeyPair(certPEM, keyPEM)
	if err != nil {
		return nil, fmt.Errorf("read %s and %s: %w", certFile, keyFile, err)
	}
	if !pair.Leaf.IsCA {
		return nil, fmt.Errorf("%s is not the certificate of an authority", certFile)
	}
	roots := x509.NewCertPool()
	roots.AddCert(pair.Leaf)
	return &Authority{cert: pair.Leaf, key: pair.PrivateKey, roots: roots}, nil
}

// PEM returns the authority's certificate.
func (a *Authority) PEM() []byte { return certificatePEM(a.cert.Raw) }

// Pin returns the fingerprint by which a join token names the authority.
func (a *Authority) Pin() string { return fingerprint(a.cert.Raw) }

// IssueAgent returns a cluster's client certificate, in PEM.
func (a *Authority) IssueAgent(cluster string, key crypto.PublicKey, now time.Time, lifetime time.Duration) ([]byte, error) {
	der, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		Subject:     pkix.Name{CommonName: cluster},
		NotBefore:   now.Add(-backdate),
		NotAfter:    now.Add(lifetime),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}, a.cert, key, a.key)
	if err != nil {
		return nil, fmt.Errorf("sign a certificate for %s: %w", cluster, err)
	}
	return certificatePEM(der), nil
}

// VerifyAgent checks that cert was a cluster's client certificate at the given time.
func (a *Authority) VerifyAgent(cert *x509.Certificate, at time.Time) error {
	_, err := cert.Verify(x509.VerifyOptions{Roots: a.roots, CurrentTime: at, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}})
	return err
}

// Issued returns when the authority signed cert, rounded down to a second.
func Issued(cert *x509.Certificate) time.Time { return cert.NotBefore.Add(backdate) }

// KeyID names a public key, given as a SubjectPublicKeyInfo in DER.
func KeyID(publicKey []byte) string { return fingerprint(publicKey) }

func fingerprint(der []byte) string {
	sum := sha256.Sum256(der)
	return hex.EncodeToString(sum[:])
}

func newKeyPEM() ([]byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	der, err := x509.MarshalPKCS8PrivateKey(key)
	return pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}), err
}

func selfSign(keyPEM []byte) ([]byte, error) {
	block, _ := pem.Decode(keyPEM)
	if block == nil {
		return nil, errors.New("ca.key is not in PEM")
	}
	parsed, err := x509.ParsePKCS8PrivateKey(block.Bytes)
	if err != nil {
		return nil, fmt.Errorf("parse ca.key: %w", err)
	}
	key, ok := parsed.(crypto.Signer)
	if !ok {
		return nil, errors.New("ca.key cannot sign")
	}
	now := time.Now()
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: "Regatta hub CA"},
		NotBefore: now.Add(-backdate), NotAfter: now.Add(authorityLifetime),
		KeyUsage: x509.KeyUsageCertSign,
		IsCA:     true, BasicConstraintsValid: true, MaxPathLenZero: true,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	return certificatePEM(der), err
}

func certificatePEM(der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return !errors.Is(err, fs.ErrNotExist)
}
