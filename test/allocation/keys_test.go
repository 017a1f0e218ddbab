package allocation_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"time"
)

// An identity is a certificate for 127.0.0.1 that can serve, call and sign.
type identity struct {
	pair            tls.Certificate
	certPEM, keyPEM []byte
}

// newIdentity makes a self-signed identity if the issuer is nil.
func newIdentity(name string, issuer *identity) *identity {
	public, private, err := ed25519.GenerateKey(rand.Reader)
	check(err)
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: name},
		NotBefore:   time.Now().Add(-time.Hour),
		NotAfter:    time.Now().Add(time.Hour),
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		KeyUsage:    x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign,
		IsCA:        true, BasicConstraintsValid: true,
	}
	parent, signer, chain := template, private, []byte(nil)
	if issuer != nil {
		parent, signer, chain = issuer.pair.Leaf, issuer.pair.PrivateKey.(ed25519.PrivateKey), issuer.certPEM
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, parent, public, signer)
	check(err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	check(err)
	id := &identity{
		certPEM: append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), chain...),
		keyPEM:  pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}),
	}
	id.pair, err = tls.X509KeyPair(id.certPEM, id.keyPEM)
	check(err)
	return id
}

func (id *identity) pool() *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AddCert(id.pair.Leaf)
	return pool
}

// keyFolder holds the allocator service's files. Its authority signs every server in these tests.
type keyFolder struct {
	dir               string
	authority, client *identity
}

func newKeyFolder() *keyFolder {
	dir, err := os.MkdirTemp("", "regatta-keys-")
	check(err)
	k := &keyFolder{dir: dir, authority: newIdentity("authority", nil), client: newIdentity("matchmaker", nil)}
	k.serve(newIdentity("allocator", k.authority))
	writeFile(filepath.Join(k.clientsDir(), "matchmaker.crt"), k.client.certPEM)
	writeFile(filepath.Join(k.clientsDir(), "unparsable.pem"), []byte("not a certificate"))
	return k
}

func (k *keyFolder) serverDir() string  { return filepath.Join(k.dir, "server") }
func (k *keyFolder) clientsDir() string { return filepath.Join(k.dir, "clients") }

func (k *keyFolder) serve(id *identity) {
	writeFile(filepath.Join(k.serverDir(), "tls.crt"), id.certPEM)
	writeFile(filepath.Join(k.serverDir(), "tls.key"), id.keyPEM)
}

// clientConfig presents no certificate if as is nil.
func (k *keyFolder) clientConfig(as *identity) *tls.Config {
	config := &tls.Config{RootCAs: k.authority.pool()}
	if as != nil {
		config.Certificates = []tls.Certificate{as.pair}
	}
	return config
}

func writeFile(path string, content []byte) {
	check(os.MkdirAll(filepath.Dir(path), 0o700))
	check(os.WriteFile(path, content, 0o600))
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}
