package pki

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"net"
	"time"
)

// ServerTLS returns the hub's side of TLS, with a certificate for names and
// for loopback. Its key never leaves this process's memory, so it may last as
// long as the authority's, which is beside it.
func (a *Authority) ServerTLS(names []string) (*tls.Config, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, fmt.Errorf("make the serving key: %w", err)
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: "regatta-hub"},
		NotBefore: time.Now().Add(-backdate), NotAfter: a.cert.NotAfter,
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	for _, name := range append([]string{"localhost", "127.0.0.1", "::1"}, names...) {
		if ip := net.ParseIP(name); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, name)
		}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, a.cert, key.Public(), a.key)
	if err != nil {
		return nil, fmt.Errorf("sign the serving certificate: %w", err)
	}
	return &tls.Config{
		// The authority follows, for agents that know only its fingerprint.
		Certificates: []tls.Certificate{{Certificate: [][]byte{der, a.cert.Raw}, PrivateKey: key}},
		// Each call verifies the certificate, because renewal accepts an expired one.
		ClientAuth: tls.RequestClientCert,
		ClientCAs:  a.roots,
		MinVersion: tls.VersionTLS12,
	}, nil
}
