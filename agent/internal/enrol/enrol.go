// Package enrol gets the credential by which a cluster and its hub know each other, and keeps it valid.
//
// The cluster spends a join token on its first certificate, and renews that with the certificate
// itself. A Secret is the only memory of either. A certificate that someone else issues is
// read from its files instead.
package enrol

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/regatta-dev/regatta/internal/tlsfiles"
	uplinkv1 "github.com/regatta-dev/regatta/proto/regatta/uplink/v1"
)

// callTimeout bounds one enrolment or renewal.
const callTimeout = 5 * time.Second

// Options are an Enroller's settings.
type Options struct {
	// Cluster, if set, must be the name that the credential is for.
	Cluster string
	// JoinTokenFile is read whenever the cluster needs to enrol.
	JoinTokenFile string
	Given         Given
	// Kube reads past any cache. Secret is where the credential is kept.
	Kube   client.Client
	Secret client.ObjectKey
	Log    *slog.Logger
}

// Enroller gets and renews the cluster's credential. Of its methods, only Cluster may be called concurrently.
type Enroller struct {
	opts Options
	// refused says that the last hub turned the credential down.
	refused bool
}

// New checks the settings. It contacts nothing.
func New(opts Options) (*Enroller, error) {
	if given := opts.Given; given != (Given{}) && (given.Dir == "" || given.CAFile == "" || opts.Cluster == "") {
		return nil, errors.New("--hub-tls-dir, --hub-ca-file and --cluster-name go together")
	}
	return &Enroller{opts: opts}, nil
}

// Cluster returns the cluster's name at the hub. It works on any replica, and before the cluster has joined.
func (e *Enroller) Cluster(ctx context.Context) (string, error) {
	if e.opts.Cluster != "" {
		return e.opts.Cluster, nil
	}
	secret, err := e.read(ctx)
	if err != nil {
		return "", err
	}
	if cred, err := parseCredential(secret.Data); err == nil {
		return cred.Cluster(), nil
	}
	token, err := readJoinToken(e.opts.JoinTokenFile)
	return token.cluster, err
}

// SetRefused tells the next Obtain whether the hub turned the last credential down.
func (e *Enroller) SetRefused(refused bool) { e.refused = refused }

// Obtain returns a credential to connect with. It enrols if there is none, or
// if this one was refused and there is a join token that has not been spent.
func (e *Enroller) Obtain(ctx context.Context, hub string) (*Credential, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if e.opts.Given.Dir != "" {
		return e.obtainGiven(ctx, hub)
	}
	secret, err := e.read(ctx)
	if err != nil {
		return nil, err
	}
	cred, err := parseCredential(secret.Data)
	token, tokenErr := readJoinToken(e.opts.JoinTokenFile)
	if err != nil || (e.opts.Cluster != "" && cred.Cluster() != e.opts.Cluster) {
		if tokenErr != nil {
			return nil, fmt.Errorf("this cluster has not joined a hub under its name: %w", tokenErr)
		}
		return e.enrol(ctx, hub, secret, token)
	}
	if e.refused && tokenErr == nil && token.hash() != string(secret.Data[keySpentToken]) {
		e.refused = false // if this fails too, the old credential gets another turn
		return e.enrol(ctx, hub, secret, token)
	}
	if time.Now().Before(cred.pair.Leaf.NotAfter) {
		return cred, nil
	}
	return e.renew(ctx, hub, cred)
}

func (e *Enroller) enrol(ctx context.Context, hub string, secret *corev1.Secret, token joinToken) (*Credential, error) {
	if e.opts.Cluster != "" && token.cluster != e.opts.Cluster {
		return nil, fmt.Errorf("the join token is for cluster %q, and this is %q", token.cluster, e.opts.Cluster)
	}
	if secret.Data[keyNextKey] == nil {
		key, err := tlsfiles.NewKeyPEM()
		if err != nil {
			return nil, err
		}
		secret.Data[keyNextKey] = key
		if err := e.write(ctx, secret); err != nil {
			return nil, err
		}
	}
	request, err := certificateRequest(secret.Data[keyNextKey])
	if err != nil {
		return nil, err
	}
	issued, err := join(ctx, hub, token, request)
	if err != nil {
		return nil, err
	}
	secret.Data[keyKey] = secret.Data[keyNextKey]
	secret.Data[keySpentToken] = []byte(token.hash())
	delete(secret.Data, keyNextKey)
	return e.store(ctx, secret, issued)
}

func join(ctx context.Context, hub string, token joinToken, request []byte) (*uplinkv1.Credential, error) {
	conn, err := dial(hub, token.tls())
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	issued, err := uplinkv1.NewUplinkClient(conn).Enrol(ctx, &uplinkv1.EnrolRequest{JoinToken: token.text, CertificateRequest: request})
	if err != nil {
		return nil, fmt.Errorf("join the hub: %w", err)
	}
	return issued, nil
}

// store keeps a certificate, to be renewed when two thirds of its life are gone.
func (e *Enroller) store(ctx context.Context, secret *corev1.Secret, issued *uplinkv1.Credential) (*Credential, error) {
	secret.Data[keyCertificate], secret.Data[keyAuthorities] = issued.GetCertificate(), issued.GetAuthorities()
	cred, err := parseCredential(secret.Data)
	if err != nil {
		return nil, fmt.Errorf("check the hub's certificate against Secret %s: %w", e.opts.Secret, err)
	}
	expires := cred.pair.Leaf.NotAfter
	cred.renewAt = expires.Add(-time.Until(expires) / 3)
	secret.Data[keyRenewAt] = []byte(cred.renewAt.UTC().Format(time.RFC3339Nano))
	if err := e.write(ctx, secret); err != nil {
		return nil, err
	}
	e.opts.Log.Info("got a certificate from the hub", "cluster", cred.Cluster(), "expires", expires)
	return cred, nil
}

// read returns the Secret, or an empty one that has not been stored yet.
func (e *Enroller) read(ctx context.Context) (*corev1.Secret, error) {
	secret := &corev1.Secret{}
	if err := e.opts.Kube.Get(ctx, e.opts.Secret, secret); client.IgnoreNotFound(err) != nil {
		return nil, fmt.Errorf("read Secret %s: %w", e.opts.Secret, err)
	}
	secret.Namespace, secret.Name = e.opts.Secret.Namespace, e.opts.Secret.Name
	if secret.Data == nil {
		secret.Data = map[string][]byte{}
	}
	return secret, nil
}

func (e *Enroller) write(ctx context.Context, secret *corev1.Secret) (err error) {
	if secret.ResourceVersion == "" {
		err = e.opts.Kube.Create(ctx, secret)
	} else {
		err = e.opts.Kube.Update(ctx, secret)
	}
	if err != nil {
		return fmt.Errorf("store Secret %s: %w", e.opts.Secret, err)
	}
	return nil
}
