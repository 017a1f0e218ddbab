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

// noteInterval bounds how often one cluster can have its record rewritten.
const noteInterval = time.Second

// Record is the stored form of a cluster. It outlives the cluster's removal,
// or else the cluster's certificate would register it again.
type Record struct {
	// Key is the id of the key that speaks for the cluster; empty once removed.
	Key   string    `json:"key"`
	Since time.Time `json:"since"`
	// Revoked is the key before. A replica that is cut off from etcd may go on renewing it.
	Revoked string `json:"revoked,omitempty"`
	// Certificate is the last that the cluster has shown, at the time Noted.
	Certificate Certificate `json:"certificate,omitzero"`
	Noted       time.Time   `json:"noted,omitzero"`
}

// Certificate is what the hub keeps of a cluster's certificate.
type Certificate struct {
	// Issuer is the pin of its root.
	Issuer  string    `json:"issuer"`
	Expires time.Time `json:"expires"`
	// Given says that it is not from the hub's CA.
	Given bool `json:"given,omitempty"`
	// Trusted holds the pins by which the agent knows the hub, once it has said.
	Trusted []string `json:"trusted,omitempty"`
}

// claim is a verified certificate.
type claim struct {
	Certificate

	cluster, key string
	issued       time.Time
}

// accepts also holds for a certificate that is newer than the record, which is
// what a restored etcd meets, and what another issuer's renewal looks like. But
// that issuer knows nothing of a removal, so its certificates cannot undo one.
func (r Record) accepts(c claim) bool {
	switch {
	case c.key == r.Key:
		return true
	case c.key == r.Revoked, c.Given && r.Key == "":
		return false
	}
	return c.issued.After(r.Since)
}

// after returns the record once the cluster has shown a claim that it accepts,
// and whether that is worth a write. The zero Record is a cluster that etcd lacks.
func (r Record) after(c claim, now time.Time) (Record, bool) {
	next := r
	// A stream outlives the certificate that opened it, so the keys that another
	// issuer goes through all stay good.
	if c.key != r.Key && (!c.Given || !r.Certificate.Given) {
		next.Key, next.Since, next.Revoked = c.key, c.issued, r.Key
	}
	next.Certificate, next.Noted = c.Certificate, now
	if c.Trusted == nil {
		next.Certificate.Trusted = r.Certificate.Trusted
	}
	return next, next.Key != r.Key || (!next.Certificate.same(r.Certificate) && now.Sub(r.Noted).Abs() >= noteInterval)
}

func (c Certificate) same(other Certificate) bool {
	return c.Issuer == other.Issuer && c.Expires.Equal(other.Expires) && slices.Equal(c.Trusted, other.Trusted)
}
