// Package tlsfiles makes keys and certificates, and reads and encodes their files.
// To parse PEM that is already in memory, use client-go's cert and keyutil.
package tlsfiles

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"encoding/pem"
	"fmt"

	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/regatta-dev/regatta/internal/textfile"
)

// NewKey makes an ECDSA key, which is far cheaper than RSA both to make and to use.
func NewKey() (crypto.Signer, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, fmt.Errorf("make a key: %w", err)
	}
	return key, nil
}

// Issue makes a key and a certificate for it, with Leaf set. With a nil issuer it is self-signed.
func Issue(template *x509.Certificate, issuer *tls.Certificate) (*tls.Certificate, error) {
	key, err := NewKey()
	if err != nil {
		return nil, err
	}
	if issuer == nil {
		issuer = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	leaf, err := Sign(template, key.Public(), issuer)
	if err != nil {
		return nil, err
	}
	return &tls.Certificate{Certificate: [][]byte{leaf.Raw}, PrivateKey: key, Leaf: leaf}, nil
}

// Sign makes a certificate for a key that exists already.
func Sign(template *x509.Certificate, key crypto.PublicKey, issuer *tls.Certificate) (*x509.Certificate, error) {
	der, err := x509.CreateCertificate(rand.Reader, template, issuer.Leaf, key, issuer.PrivateKey)
	if err != nil {
		return nil, fmt.Errorf("sign a certificate for %s: %w", template.Subject.CommonName, err)
	}
	return x509.ParseCertificate(der)
}

// Fingerprint returns the SHA-256 of a certificate's or a key's DER, in hex.
func Fingerprint(der []byte) string {
	sum := sha256.Sum256(der)
	return hex.EncodeToString(sum[:])
}

// CertPEM encodes certificates.
func CertPEM(certs ...*x509.Certificate) []byte {
	text, _ := cert.EncodeCertificates(certs...) // it fails only if a write to memory does
	return text
}

// KeyPEM encodes a key in PKCS #8.
func KeyPEM(key crypto.PrivateKey) ([]byte, error) {
	der, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, fmt.Errorf("encode a key: %w", err)
	}
	return pem.EncodeToMemory(&pem.Block{Type: keyutil.PrivateKeyBlockType, Bytes: der}), nil
}

// NewKeyPEM makes a key and encodes it.
func NewKeyPEM() ([]byte, error) {
	key, err := NewKey()
	if err != nil {
		return nil, err
	}
	return KeyPEM(key)
}

// ReadPair reads a certificate and its key. Outside textfile.Follow, pass textfile.Read.
func ReadPair(read textfile.Reader, certFile, keyFile string) (*tls.Certificate, error) {
	certPEM, err := read(certFile)
	if err != nil {
		return nil, err
	}
	keyPEM, err := read(keyFile)
	if err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair(certPEM, keyPEM)
	if err != nil {
		return nil, fmt.Errorf("read %s and %s: %w", certFile, keyFile, err)
	}
	return &pair, nil
}

// ReadPool reads a file of roots. It skips any that do not parse, but one must.
func ReadPool(path string) (*x509.CertPool, error) {
	text, err := textfile.Read(path)
	if err != nil {
		return nil, err
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(text) {
		return nil, fmt.Errorf("%s holds no certificate in PEM", path)
	}
	return pool, nil
}
