// Package registry knows which clusters belong to the hub, and by which keys.
package registry

import (
	"context"
	"crypto/x509"
	"log/slog"
	"slices"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/regatta-dev/regatta/hub/internal/pki"
	"github.com/regatta-dev/regatta/hub/internal/store"
	"github.com/regatta-dev/regatta/hub/internal/view"
)

const (
	clusterPrefix = "clusters/"
	// renewalGrace lets a cluster that was switched off come back unaided.
	renewalGrace = 30 * 24 * time.Hour
)

// record is the stored form of a cluster. It outlives the cluster's removal,
// or else the cluster's certificate would register it again.
type record struct {
	// Key is the id of the one key that speaks for the cluster; empty once removed.
	Key   string    `json:"key"`
	Since time.Time `json:"since"`
}

// accepts also holds for a certificate that is newer than the record, which
// is what a restored etcd meets.
func (r record) accepts(cert *x509.Certificate) bool {
	return r.Key == pki.KeyID(cert.RawSubjectPublicKeyInfo) || pki.Issued(cert).After(r.Since)
}

// Options are a Registry's parts.
type Options struct {
	Store     *store.Store
	Authority *pki.Followed[pki.Authority]
	// AgentRoots sign the certificates that clusters are given by others. It may be nil.
	AgentRoots *pki.Followed[pki.Roots]
	View       *view.View
	// CertificateLifetime is that of the agents' certificates.
	CertificateLifetime time.Duration
	Log                 *slog.Logger
}

// Registry keeps the view's list of clusters. Its errors are gRPC statuses.
type Registry struct {
	opts     Options
	clusters *store.Table[record]
}

// Load reads the stored clusters into the view; Run keeps them current.
func Load(ctx context.Context, opts Options) (*Registry, error) {
	clusters, err := store.LoadTable(ctx, opts.Store, clusterPrefix, func(name string, cluster record) {
		if cluster.Key == "" {
			opts.View.Remove(name)
		} else {
			opts.View.Add(name)
		}
	})
	if err != nil {
		return nil, err
	}
	return &Registry{opts: opts, clusters: clusters}, nil
}

// Run follows etcd until ctx ends.
func (r *Registry) Run(ctx context.Context) { r.clusters.Run(ctx) }

// Identify returns the cluster that a certificate speaks for.
func (r *Registry) Identify(chain []*x509.Certificate, allowLapsed bool) (string, error) {
	cert, at := chain[0], time.Now()
	if pki.IsPeer(cert) {
		return "", status.Error(codes.Unauthenticated, "the client certificate is a hub replica's")
	}
	if late := at.Sub(cert.NotAfter); allowLapsed && late > 0 && late < renewalGrace {
		at = cert.NotAfter
	}
	if _, err := r.opts.Authority.Get().Verify(chain, at); err != nil {
		return "", status.Errorf(codes.Unauthenticated, "the client certificate is not valid: %v", err)
	}
	if err := r.Revoked(cert); err != nil {
		return "", err
	}
	return cert.Subject.CommonName, nil
}

// Revoked says why a certificate that was once accepted no longer is, or returns nil.
func (r *Registry) Revoked(cert *x509.Certificate) error {
	name := cert.Subject.CommonName
	if cluster, ok := r.clusters.Get(name); ok && !cluster.accepts(cert) {
		return status.Errorf(codes.Unauthenticated, "cluster %s was removed, or enrolled with another key: it needs a new join token", name)
	}
	return nil
}

// Register records the holder of an accepted certificate if etcd has forgotten it.
func (r *Registry) Register(ctx context.Context, cert *x509.Certificate) error {
	name, key := cert.Subject.CommonName, pki.KeyID(cert.RawSubjectPublicKeyInfo)
	known, ok := r.clusters.Get(name)
	if ok && (known.Key == key || !known.accepts(cert)) {
		return nil
	}
	unchanged := store.Absent(clusterPrefix + name)
	if ok {
		unchanged = clientv3.Compare(clientv3.Value(clusterPrefix+name), "=", store.Encode(known))
	}
	return r.write(ctx, name, record{Key: key, Since: pki.Issued(cert)}, unchanged)
}

// Remove revokes a cluster's credential, ends its stream and drops it from the
// view. Its workloads are left as they are.
func (r *Registry) Remove(ctx context.Context, name string) error {
	// The view also has the connected clusters that etcd has forgotten.
	if !slices.ContainsFunc(r.opts.View.Snapshot(), func(c *view.Cluster) bool { return c.Name == name }) {
		return status.Errorf(codes.NotFound, "no cluster named %.63q has joined", name)
	}
	return r.write(ctx, name, record{Since: time.Now()})
}

// write stores a cluster if the conditions hold, and waits until it takes effect.
func (r *Registry) write(ctx context.Context, name string, cluster record, conditions ...clientv3.Cmp) error {
	ctx, cancel := context.WithTimeout(ctx, store.Timeout)
	defer cancel()
	reply, err := r.opts.Store.Client.Txn(ctx).If(conditions...).Then(clientv3.OpPut(clusterPrefix+name, store.Encode(cluster))).Commit()
	if err == nil && reply.Succeeded {
		err = r.clusters.Await(ctx, reply.Header.Revision)
	}
	if err != nil {
		return store.Unavailable("store cluster "+name, err)
	}
	return nil
}
