// Package registry knows which clusters belong to the hub, and by which keys.
package registry

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/x509"
	"encoding/json"
	"log/slog"
	"maps"
	"slices"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/regatta-dev/regatta/hub/internal/auth"
	"github.com/regatta-dev/regatta/hub/internal/pki"
	"github.com/regatta-dev/regatta/hub/internal/store"
	"github.com/regatta-dev/regatta/hub/internal/view"
	"github.com/regatta-dev/regatta/internal/textfile"
)

// Prefix holds the clusters' records, by name.
const Prefix = "clusters/"

// maxTrusted bounds the CAs that an agent may say it trusts.
const maxTrusted = 16

// Options are a Registry's parts.
type Options struct {
	Store     *store.Store
	Authority *textfile.Followed[pki.Authority]
	// AgentRoots sign the certificates that clusters are given by others. It may be nil.
	AgentRoots *textfile.Followed[pki.Roots]
	View       *view.View
	// CertificateLifetime is that of the agents' certificates.
	CertificateLifetime time.Duration
	Log                 *slog.Logger
}

// Registry keeps the view's list of clusters. Its errors are gRPC statuses.
type Registry struct {
	opts     Options
	clusters *store.Table[Record]
}

// Load reads the stored clusters into the view; Run keeps them current.
func Load(ctx context.Context, opts Options) (*Registry, error) {
	clusters, err := store.LoadTable(ctx, opts.Store, Prefix, func(name string, cluster Record) {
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

// Await returns once this replica has seen a write to a cluster that was made at revision.
func (r *Registry) Await(ctx context.Context, revision int64) error {
	return r.clusters.Await(ctx, revision)
}

// Enrolled reports whether a cluster has joined and not been removed. It reads
// etcd, which may be ahead of the view.
func (r *Registry) Enrolled(ctx context.Context, name string) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, store.Timeout)
	defer cancel()
	found, err := r.opts.Store.Client.Get(ctx, Prefix+name)
	if err != nil {
		return false, store.Unavailable("read cluster "+name, err)
	}
	var cluster Record
	return len(found.Kvs) > 0 && json.Unmarshal(found.Kvs[0].Value, &cluster) == nil && cluster.Key != "", nil
}

// Records returns every cluster, removed ones too, by name.
func (r *Registry) Records() map[string]Record { return maps.Clone(r.clusters.Latest()) }

// Certificates returns the last certificate of each cluster that has not been removed.
func (r *Registry) Certificates() map[string]Certificate {
	all := map[string]Certificate{}
	for name, cluster := range r.clusters.Latest() {
		if cluster.Key != "" {
			all[name] = cluster.Certificate
		}
	}
	return all
}

// Register records an accepted certificate, and its holder if etcd has forgotten it.
func (r *Registry) Register(ctx context.Context, chain []*x509.Certificate) error {
	c, err := r.verify(chain, time.Now())
	if err != nil {
		return err
	}
	return r.note(ctx, c)
}

// Check is Register for an agent that says which CAs it trusts. It reports
// whether a renewal would give that agent other ones.
func (r *Registry) Check(ctx context.Context, chain []*x509.Certificate, trusted []string) (renew bool, err error) {
	if len(trusted) > maxTrusted || slices.ContainsFunc(trusted, func(pin string) bool { return len(pin) != 2*sha256.Size }) {
		return false, status.Errorf(codes.InvalidArgument, "trusted must be at most %d SHA-256 fingerprints", maxTrusted)
	}
	c, err := r.verify(chain, time.Now())
	if err != nil {
		return false, err
	}
	c.Trusted = slices.Compact(slices.Sorted(slices.Values(trusted)))
	authority := r.opts.Authority.Get().Renewing(chain[0])
	if !c.Given && (c.Issuer != pki.Pin(authority.Signer()) || !slices.Equal(c.Trusted, authority.Pins())) {
		return true, nil // a renewal needs no etcd
	}
	return false, r.note(ctx, c)
}

func (r *Registry) note(ctx context.Context, c claim) error {
	known, ok := r.clusters.Latest()[c.cluster]
	next, changed := known.after(c, time.Now())
	if !changed || (ok && !known.accepts(c)) {
		return nil
	}
	unchanged := store.Absent(Prefix + c.cluster)
	if ok {
		unchanged = clientv3.Compare(clientv3.Value(Prefix+c.cluster), "=", store.Encode(known))
	}
	stored, err := r.write(ctx, c.cluster, next, unchanged)
	if stored && next.Key != known.Key {
		auth.Audit(r.opts.Log, "its certificate", "cluster registered", "cluster", c.cluster, "key", c.key)
	}
	return err
}

// Remove revokes a cluster's credential, ends its stream and drops it from the
// view. Its workloads are left as they are.
func (r *Registry) Remove(ctx context.Context, name string) error {
	// The view also has the connected clusters that etcd has forgotten.
	if !slices.ContainsFunc(r.opts.View.Snapshot(), func(c *view.Cluster) bool { return c.Name == name }) {
		return status.Errorf(codes.NotFound, "no cluster named %.63q has joined", name)
	}
	known := r.clusters.Latest()[name]
	_, err := r.write(ctx, name, Record{Since: time.Now(), Revoked: cmp.Or(known.Key, known.Revoked)})
	if err == nil {
		auth.Audit(r.opts.Log, auth.CallerOf(ctx).Name, "cluster revoked", "cluster", name)
	}
	return err
}

// write stores a cluster if the conditions hold, and waits until it takes effect.
func (r *Registry) write(ctx context.Context, name string, cluster Record, conditions ...clientv3.Cmp) (stored bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, store.Timeout)
	defer cancel()
	var revision int64
	if err = r.opts.Store.Recognise(ctx); err == nil {
		revision, err = r.opts.Store.Commit(ctx, conditions, clientv3.OpPut(Prefix+name, store.Encode(cluster)))
	}
	stored = revision != 0
	if stored {
		err = r.clusters.Await(ctx, revision)
	}
	if err != nil {
		return stored, store.Unavailable("store cluster "+name, err)
	}
	return stored, nil
}
