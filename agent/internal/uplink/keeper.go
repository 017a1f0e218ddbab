package uplink

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	uplinkv1 "github.com/regatta-dev/regatta/proto/regatta/uplink/v1"
)

// keeperTimeout bounds one enrolment or renewal.
const keeperTimeout = 5 * time.Second

// keeper keeps the cluster's credential in a Secret, which is its only memory,
// or follows the files of one that is given.
// It is not for concurrent use, but for read.
type keeper struct {
	kube      client.Client
	name      client.ObjectKey
	cluster   string
	tokenFile string
	given     Given
	forwarder *forwarder
	log       *slog.Logger
	// refused says that the last hub turned the credential down.
	refused bool
}

// obtain returns a credential to connect with. It enrols if there is none, or
// if this one was refused and there is a join token that has not been spent.
func (k *keeper) obtain(ctx context.Context, hub string) (*credential, error) {
	ctx, cancel := context.WithTimeout(ctx, keeperTimeout)
	defer cancel()
	if k.given.Dir != "" {
		return k.obtainGiven(ctx, hub)
	}
	secret, err := k.read(ctx)
	if err != nil {
		return nil, err
	}
	cred, err := parseCredential(secret.Data)
	token, tokenErr := readJoinToken(k.tokenFile)
	if err != nil || (k.cluster != "" && cred.cluster() != k.cluster) {
		if tokenErr != nil {
			return nil, fmt.Errorf("this cluster has not joined a hub under its name: %w", tokenErr)
		}
		return k.enrol(ctx, hub, secret, token)
	}
	if k.refused && tokenErr == nil && token.hash() != string(secret.Data[keySpentToken]) {
		k.refused = false // if this fails too, the old credential gets another turn
		return k.enrol(ctx, hub, secret, token)
	}
	if time.Now().Before(cred.pair.Leaf.NotAfter) {
		return cred, nil
	}
	cred, err = k.renew(ctx, hub, cred)
	k.refused = isRefusal(err)
	return cred, err
}

func (k *keeper) enrol(ctx context.Context, hub string, secret *corev1.Secret, token joinToken) (*credential, error) {
	if k.cluster != "" && token.cluster != k.cluster {
		return nil, fmt.Errorf("the join token is for cluster %q, and this is %q", token.cluster, k.cluster)
	}
	if secret.Data[keyNextKey] == nil {
		key, err := newKey()
		if err != nil {
			return nil, err
		}
		secret.Data[keyNextKey] = key
		if err := k.write(ctx, secret); err != nil {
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
	secret.Data[keyKey], secret.Data[keySpentToken] = secret.Data[keyNextKey], []byte(token.hash())
	delete(secret.Data, keyNextKey)
	return k.keep(ctx, secret, issued)
}

func (k *keeper) renew(ctx context.Context, hub string, cred *credential) (*credential, error) {
	conn, err := dial(hub, cred.tls())
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	issued, err := uplinkv1.NewUplinkClient(conn).Renew(ctx, &uplinkv1.RenewRequest{})
	if err != nil {
		return nil, fmt.Errorf("renew the cluster's certificate: %w", err)
	}
	secret, err := k.read(ctx)
	if err != nil {
		return nil, err
	}
	return k.keep(ctx, secret, issued)
}

// keep stores a certificate, to be renewed when two thirds of its life are gone.
func (k *keeper) keep(ctx context.Context, secret *corev1.Secret, issued *uplinkv1.Credential) (*credential, error) {
	secret.Data[keyCertificate], secret.Data[keyAuthorities] = issued.GetCertificate(), issued.GetAuthorities()
	cred, err := parseCredential(secret.Data)
	if err != nil {
		return nil, fmt.Errorf("check the hub's certificate against Secret %s: %w", k.name, err)
	}
	expires := cred.pair.Leaf.NotAfter
	cred.renewAt = expires.Add(-time.Until(expires) / 3)
	secret.Data[keyRenewAt] = []byte(cred.renewAt.UTC().Format(time.RFC3339Nano))
	if err := k.write(ctx, secret); err != nil {
		return nil, err
	}
	k.log.Info("got a certificate from the hub", "cluster", cred.cluster(), "expires", expires)
	return cred, nil
}

// read returns the Secret, or an empty one that has not been stored yet.
func (k *keeper) read(ctx context.Context) (*corev1.Secret, error) {
	secret := &corev1.Secret{}
	if err := k.kube.Get(ctx, k.name, secret); client.IgnoreNotFound(err) != nil {
		return nil, fmt.Errorf("read Secret %s: %w", k.name, err)
	}
	secret.Namespace, secret.Name = k.name.Namespace, k.name.Name
	if secret.Data == nil {
		secret.Data = map[string][]byte{}
	}
	return secret, nil
}

func (k *keeper) write(ctx context.Context, secret *corev1.Secret) (err error) {
	if secret.ResourceVersion == "" {
		err = k.kube.Create(ctx, secret)
	} else {
		err = k.kube.Update(ctx, secret)
	}
	if err != nil {
		return fmt.Errorf("store Secret %s: %w", k.name, err)
	}
	return nil
}
