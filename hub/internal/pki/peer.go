package pki

import (
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/regatta-dev/regatta/internal/textfile"
	uplinkv1 "github.com/regatta-dev/regatta/proto/regatta/uplink/v1"
)

// peerUnit marks a replica's certificate. The hub writes the whole of an
// agent's subject, so only a holder of the authority's key can have it.
const peerUnit = "Regatta hub replica"

// PeerTLS returns the settings with which the named replica calls the others.
// It checks no host name: the authority signs serving certificates for hubs alone.
func PeerTLS(authority *textfile.Followed[Authority], replica string) *tls.Config {
	var own ownCertificates
	template := func() x509.Certificate {
		return x509.Certificate{
			Subject:     pkix.Name{CommonName: replica, OrganizationalUnit: []string{peerUnit}},
			ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
		}
	}
	return &tls.Config{
		MinVersion: tls.VersionTLS13,
		// It names no authority, because these settings outlive rotations.
		NextProtos: []string{"h2", uplinkv1.AuthorityProtocolPrefix},
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			return own.from(authority.Get(), 0, template)
		},
		InsecureSkipVerify: true, // replaced by VerifyConnection
		VerifyConnection: func(state tls.ConnectionState) error {
			options := x509.VerifyOptions{Roots: authority.Get().pool, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}}
			if _, err := state.PeerCertificates[0].Verify(options); err != nil {
				return fmt.Errorf("the other replica does not share this one's %s: %w", CertFile, err)
			}
			return nil
		},
	}
}

// IsPeer reports whether a certificate claims to be a replica's.
func IsPeer(cert *x509.Certificate) bool {
	return slices.Contains(cert.Subject.OrganizationalUnit, peerUnit)
}

// VerifyPeer returns the replica that a certificate belongs to.
func (a *Authority) VerifyPeer(cert *x509.Certificate) (string, error) {
	if !IsPeer(cert) {
		return "", errors.New("it is not a hub replica's")
	}
	if _, err := a.Verify([]*x509.Certificate{cert}, time.Now()); err != nil {
		return "", err
	}
	return cert.Subject.CommonName, nil
}
