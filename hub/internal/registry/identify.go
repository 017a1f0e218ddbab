package registry

import (
	"bytes"
	"crypto/x509"
	"errors"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/regatta-dev/regatta/hub/internal/auth"
	"github.com/regatta-dev/regatta/hub/internal/pki"
)

// renewalGrace lets a cluster that was switched off come back unaided.
const renewalGrace = 30 * 24 * time.Hour

// Identify returns the cluster that a chain of certificates speaks for.
func (r *Registry) Identify(chain []*x509.Certificate, allowLapsed bool) (string, error) {
	at := time.Now()
	if late := at.Sub(chain[0].NotAfter); allowLapsed && late > 0 && late < renewalGrace {
		at = chain[0].NotAfter
	}
	c, err := r.verify(chain, at)
	if err != nil {
		return "", err
	}
	if known, ok := r.clusters.Latest()[c.cluster]; ok && !known.accepts(c) {
		return "", removed(c.cluster)
	}
	return c.cluster, nil
}

// Revoked says why the stream that a certificate opened must end, or returns nil.
// A stream outlives the certificate's expiry and its CA, as long as the cluster
// has moved on to another.
func (r *Registry) Revoked(cert *x509.Certificate) error {
	authority, agentRoots := r.opts.Authority.Get(), r.opts.AgentRoots.Get()
	c := claimOf(cert, !namesIssuer(cert, authority.Roots))
	known, ok := r.clusters.Latest()[c.cluster]
	if !ok {
		return nil
	} else if !known.accepts(c) {
		return removed(c.cluster)
	}
	issuer := known.Certificate.Issuer
	if issuer != "" && !authority.Has(issuer) && !agentRoots.Has(issuer) && c.Given && !namesIssuer(cert, agentRoots) {
		return status.Errorf(codes.Unauthenticated, "the certificate of cluster %s is from a CA that the hub no longer trusts", c.cluster)
	}
	return nil
}

func (r *Registry) verify(chain []*x509.Certificate, at time.Time) (claim, error) {
	cert, roots := chain[0], r.opts.Authority.Get().Roots
	given := !namesIssuer(cert, roots)
	if given {
		roots = r.opts.AgentRoots.Get()
	}
	root, err := roots.Verify(chain, at)
	if err == nil && pki.IsPeer(cert) {
		err = errors.New("it is a hub replica's")
	}
	if err == nil && auth.CheckName("", cert.Subject.CommonName) != nil {
		err = errors.New("its common name is not a cluster's name")
	}
	if err != nil {
		return claim{}, status.Errorf(codes.Unauthenticated, "the client certificate is not valid: %v", err)
	}
	c := claimOf(cert, given)
	c.Issuer = pki.Pin(root)
	return c, nil
}

func claimOf(cert *x509.Certificate, given bool) claim {
	c := claim{
		Certificate: Certificate{Expires: cert.NotAfter, Given: given},
		cluster:     cert.Subject.CommonName, key: pki.KeyID(cert.RawSubjectPublicKeyInfo), issued: cert.NotBefore,
	}
	if !given {
		c.issued = pki.Issued(cert)
	}
	return c
}

// namesIssuer reports whether cert says that it is from one of roots. It checks no signature.
func namesIssuer(cert *x509.Certificate, roots *pki.Roots) bool {
	return slices.ContainsFunc(roots.Certificates(), func(root *x509.Certificate) bool {
		return bytes.Equal(cert.RawIssuer, root.RawSubject)
	})
}

func removed(cluster string) error {
	return status.Errorf(codes.Unauthenticated, "cluster %s was removed, or enrolled with another key: it needs a new join token", cluster)
}
