package multicluster

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/regatta-dev/regatta/internal/textfile"
)

const (
	// identityLife is how long a changed Secret may go unnoticed.
	identityLife  = 10 * time.Second
	maxIdentities = 1024
)

// An identity is a client certificate and the roots to trust.
type identity struct {
	tls *tls.Config
	sum [sha256.Size]byte // of what it was made from
}

type identityKey struct {
	secret   client.ObjectKey
	serverCA string
}

// identityFor returns the identity with which to call a cluster.
func (r *Router) identityFor(ctx context.Context, namespace string, cluster clusterInfo) (*identity, error) {
	key := identityKey{secret: client.ObjectKey{Namespace: namespace, Name: cluster.SecretName}, serverCA: string(cluster.ServerCA)}
	if who, ok := r.identities.Get(key); ok {
		return who.(*identity), nil
	}
	if cluster.SecretName == "" {
		return nil, fmt.Errorf("the policy for cluster %q has allocationEndpoints but no secretName", cluster.ClusterName)
	}
	var secret corev1.Secret
	if err := r.options.Secrets.Get(ctx, key.secret, &secret); err != nil {
		return nil, fmt.Errorf("read Secret %s for cluster %q: %w", key.secret, cluster.ClusterName, err)
	}
	who, err := newIdentity(secret.Data, cluster.ServerCA)
	if err != nil {
		return nil, fmt.Errorf("use Secret %s for cluster %q: %w", key.secret, cluster.ClusterName, err)
	}
	r.identities.Add(key, who, identityLife)
	return who, nil
}

func newIdentity(secret map[string][]byte, serverCA []byte) (*identity, error) {
	pair, err := tls.X509KeyPair(textfile.Decode(secret[corev1.TLSCertKey]), textfile.Decode(secret[corev1.TLSPrivateKeyKey]))
	if err != nil {
		return nil, fmt.Errorf("load tls.crt and tls.key: %w", err)
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12, Certificates: []tls.Certificate{pair}}
	roots := slices.Concat(textfile.Decode(serverCA), []byte("\n"), textfile.Decode(secret["ca.crt"]))
	if len(serverCA)+len(secret["ca.crt"]) > 0 {
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(roots) {
			return nil, errors.New("neither the policy's serverCa nor ca.crt holds a PEM certificate")
		}
	}
	return &identity{tls: config, sum: sha256.Sum256(slices.Concat(secret[corev1.TLSCertKey], []byte{0}, roots))}, nil
}
