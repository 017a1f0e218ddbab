package registry

import (
	"slices"
	"time"
)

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
