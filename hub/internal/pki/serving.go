package pki

import (
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"net"
	"slices"
	"strings"
	"sync"

	"github.com/regatta-dev/regatta/internal/textfile"
	"github.com/regatta-dev/regatta/internal/tlsfiles"
	uplinkv1 "github.com/regatta-dev/regatta/proto/regatta/uplink/v1"
)

// Serving is the hub's side of TLS.
type Serving struct {
	Authority *textfile.Followed[Authority]
	// Names go into the hub's own certificate, besides loopback.
	Names []string
	// Given, if not nil, is shown to the callers that ask for one of its names.
	Given *textfile.Followed[tls.Certificate]
	// ClientRoots are named to clients, besides the authority. Any may be nil.
	ClientRoots []*textfile.Followed[Roots]

	own ownCertificates
}

// FollowPair follows a certificate and its key. For no paths it returns nil.
func FollowPair(certFile, keyFile string) (*textfile.Followed[tls.Certificate], error) {
	if certFile == "" {
		return nil, nil
	}
	return textfile.Follow(func(read textfile.Reader) (*tls.Certificate, error) {
		return tlsfiles.ReadPair(read, certFile, keyFile)
	})
}

// Config returns the settings for one handshake.
func (s *Serving) Config(hello *tls.ClientHelloInfo) (*tls.Config, error) {
	authority := s.Authority.Get()
	cert, err := s.certificate(authority, hello)
	if err != nil {
		return nil, err
	}
	named := authority.pool.Clone()
	for _, roots := range s.ClientRoots {
		for _, root := range roots.Get().Certificates() {
			named.AddCert(root)
		}
	}
	return &tls.Config{
		Certificates: []tls.Certificate{*cert},
		// The handshake does not verify the certificate, because renewal accepts an expired one. Each call does.
		ClientAuth: tls.RequestClientCert,
		ClientCAs:  named,
		MinVersion: tls.VersionTLS12,
	}, nil
}

// certificate gives agents and replicas one from an authority that they say
// they know, so that neither a given certificate nor a rotation shuts them out.
func (s *Serving) certificate(authority *Authority, hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
	asksForOwn := slices.ContainsFunc(hello.SupportedProtos, func(protocol string) bool {
		return strings.HasPrefix(protocol, uplinkv1.AuthorityProtocolPrefix)
	})
	if given := s.Given.Get(); given != nil && !asksForOwn && isFor(given.Leaf, hello.ServerName) {
		return given, nil
	}
	known := slices.IndexFunc(authority.issuers, func(issuer tls.Certificate) bool {
		return slices.Contains(hello.SupportedProtos, uplinkv1.AuthorityProtocol(Pin(issuer.Leaf)))
	})
	return s.own.from(authority, max(known, 0), s.template)
}

// isFor takes a client that names no server to have dialled an IP address.
func isFor(cert *x509.Certificate, serverName string) bool {
	if serverName == "" {
		return len(cert.IPAddresses) > 0
	}
	return cert.VerifyHostname(serverName) == nil
}

func (s *Serving) template() x509.Certificate {
	template := x509.Certificate{
		Subject:     pkix.Name{CommonName: "regatta-hub"},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	for _, name := range append([]string{"localhost", "127.0.0.1", "::1"}, s.Names...) {
		if ip := net.ParseIP(name); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, name)
		}
	}
	return template
}

// ownCertificates caches this process's certificate from each issuer of the latest authority.
type ownCertificates struct {
	mu        sync.Mutex
	authority *Authority
	byIssuer  []*tls.Certificate
}

func (o *ownCertificates) from(authority *Authority, issuer int, template func() x509.Certificate) (*tls.Certificate, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.authority != authority {
		o.authority = authority
		o.byIssuer = make([]*tls.Certificate, len(authority.issuers))
	}
	if o.byIssuer[issuer] == nil {
		pair, err := issueOwn(authority.issuers[issuer], template())
		if err != nil {
			return nil, err
		}
		o.byIssuer[issuer] = pair
	}
	return o.byIssuer[issuer], nil
}
