// Package certs provides the certificate that the agent serves to the API server
// and to sidecars, and tells the API server whom to trust.
package certs

import "crypto/tls"

// Source is a serving certificate that may change over time.
type Source interface {
	// Certificate returns the current certificate; it fits tls.Config.GetCertificate.
	Certificate(*tls.ClientHelloInfo) (*tls.Certificate, error)
	// CABundle returns the PEM certificates that verify it.
	CABundle() []byte
}

// ServerConfig returns a TLS configuration that serves the source's certificate.
func ServerConfig(source Source) *tls.Config {
	return &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: source.Certificate, NextProtos: []string{"h2", "http/1.1"}}
}
