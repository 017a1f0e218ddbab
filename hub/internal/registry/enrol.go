package registry

import (
	"cmp"
	"context"
	"crypto"
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/regatta-dev/regatta/hub/internal/auth"
	"github.com/regatta-dev/regatta/hub/internal/pki"
	"github.com/regatta-dev/regatta/hub/internal/store"
	uplinkv1 "github.com/regatta-dev/regatta/proto/regatta/uplink/v1"
)

const joinPrefix = "joins/"

// join is the stored form of a join token, under the token's hash.
type join struct {
	Cluster string    `json:"cluster"`
	Expires time.Time `json:"expires"`
	// By is the caller that made it.
	By string `json:"by,omitempty"`
	// Key is the id of the key that used it, and Used is when.
	Key  string    `json:"key,omitempty"`
	Used time.Time `json:"used,omitzero"`
}

// NewJoinToken returns a token with which one key can enrol cluster until it expires.
func (r *Registry) NewJoinToken(ctx context.Context, cluster string, expires time.Time) (string, error) {
	if err := auth.CheckName("the cluster's name", cluster); err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, store.Timeout)
	defer cancel()
	token := strings.Join([]string{"regatta-join", cluster, pki.Pin(r.opts.Authority.Get().Signer()), rand.Text()}, ".")
	lease, err := r.opts.Store.Client.Grant(ctx, int64(time.Until(expires).Seconds())+1)
	if err == nil {
		record := store.Encode(join{Cluster: cluster, Expires: expires, By: auth.CallerOf(ctx).Name})
		_, err = r.opts.Store.Commit(ctx, nil, clientv3.OpPut(joinPrefix+auth.Hash(token), record, clientv3.WithLease(lease.ID)))
	}
	if err != nil {
		return "", store.Unavailable("store the join token", err)
	}
	return token, nil
}

// Enrol makes the request's key the one that speaks for the token's cluster.
func (r *Registry) Enrol(ctx context.Context, request *uplinkv1.EnrolRequest) (*uplinkv1.Credential, error) {
	csr, err := x509.ParseCertificateRequest(request.GetCertificateRequest())
	if err == nil {
		err = csr.CheckSignature()
	}
	if err != nil {
		return nil, status.Errorf(codes.InvalidArgument, "read the certificate request: %v", err)
	}
	key := pki.KeyID(csr.RawSubjectPublicKeyInfo)
	token, err := r.spend(ctx, request.GetJoinToken(), key)
	if err != nil {
		return nil, err
	}
	// A repeat must not undo a removal or an enrolment that came after its first use.
	known := r.clusters.Latest()[token.Cluster]
	if known.Key != key && known.Since.After(token.Used) {
		return nil, status.Error(codes.Unauthenticated, "this join token has been used")
	}
	credential, err := r.issue(r.opts.Authority.Get(), token.Cluster, csr.PublicKey)
	if err != nil {
		return nil, err
	}
	stored, err := r.write(ctx, token.Cluster, Record{Key: key, Since: time.Now(), Revoked: cmp.Or(known.Key, known.Revoked)})
	if stored {
		auth.Audit(r.opts.Log, cmp.Or(token.By, "a join token"), "cluster enrolled", "cluster", token.Cluster, "key", key)
	}
	if err != nil {
		return nil, err
	}
	return credential, nil
}

// Renew issues a fresh certificate for the key of an accepted one.
func (r *Registry) Renew(cert *x509.Certificate) (*uplinkv1.Credential, error) {
	if !namesIssuer(cert, r.opts.Authority.Get().Roots) {
		return nil, status.Error(codes.FailedPrecondition, "the hub renews only the certificates that it has issued")
	}
	return r.issue(r.opts.Authority.Get().Renewing(cert), cert.Subject.CommonName, cert.PublicKey)
}

// spend binds a token to the first key that presents it.
func (r *Registry) spend(ctx context.Context, secret, key string) (join, error) {
	ctx, cancel := context.WithTimeout(ctx, store.Timeout)
	defer cancel()
	path := joinPrefix + auth.Hash(secret)
	found, err := r.opts.Store.Client.Get(ctx, path)
	if err != nil {
		return join{}, store.Unavailable("read the join token", err)
	}
	var token join
	if len(found.Kvs) == 0 || json.Unmarshal(found.Kvs[0].Value, &token) != nil || time.Now().After(token.Expires) {
		return join{}, status.Error(codes.Unauthenticated, "this join token has expired, or the hub never issued it")
	}
	if token.Key == "" {
		spent := join{Cluster: token.Cluster, Expires: token.Expires, By: token.By, Key: key, Used: time.Now()}
		revision, err := r.opts.Store.Commit(ctx, []clientv3.Cmp{store.Unchanged(path, found.Kvs[0].ModRevision)},
			clientv3.OpPut(path, store.Encode(spent), clientv3.WithIgnoreLease()))
		if err != nil {
			return join{}, store.Unavailable("spend the join token", err)
		}
		if revision != 0 {
			token = spent
		}
	}
	if token.Key != key {
		return join{}, status.Error(codes.Unauthenticated, "this join token has been used")
	}
	return token, nil
}

func (r *Registry) issue(authority *pki.Authority, cluster string, key crypto.PublicKey) (*uplinkv1.Credential, error) {
	cert, err := authority.IssueAgent(cluster, key, time.Now(), r.opts.CertificateLifetime)
	if err != nil {
		return nil, status.Error(codes.InvalidArgument, err.Error())
	}
	return &uplinkv1.Credential{Certificate: cert, Authorities: authority.PEM()}, nil
}
