package sidecars

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	keyField = "key"
	keyBytes = 32
)

// identity names one Pod, for all time. Its GameServer has the same name.
type identity struct {
	name types.NamespacedName
	pod  types.UID
}

// Key signs tickets. Every replica holds the same one. Losing it costs each
// sidecar one more token check, and nothing else.
type Key struct{ secret []byte }

// LoadKey reads the key from the named Secret, which the first replica to start creates.
func LoadKey(ctx context.Context, c client.Client, name client.ObjectKey) (Key, error) {
	secret := &corev1.Secret{}
	err := c.Get(ctx, name, secret)
	if apierrors.IsNotFound(err) {
		key := make([]byte, keyBytes)
		_, _ = rand.Read(key) // It cannot fail.
		secret = &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: name.Namespace, Name: name.Name}, Data: map[string][]byte{keyField: key}}
		if err = c.Create(ctx, secret); apierrors.IsAlreadyExists(err) {
			err = c.Get(ctx, name, secret)
		}
	}
	if err != nil {
		return Key{}, fmt.Errorf("load the ticket key from Secret %s: %w", name, err)
	}
	if len(secret.Data[keyField]) < keyBytes {
		return Key{}, fmt.Errorf("the field %q of Secret %s has under %d bytes; delete the Secret to have a new key made", keyField, name, keyBytes)
	}
	return Key{secret: secret.Data[keyField]}, nil
}

// issue returns a ticket. It has no expiry, because it is good only while its Pod exists.
func (k Key) issue(who identity) string {
	claim := strings.Join([]string{"v1", who.name.Namespace, who.name.Name, string(who.pod)}, "/")
	return claim + "/" + base64.RawURLEncoding.EncodeToString(k.sign(claim))
}

// verify returns the identity in a ticket that this key signed.
func (k Key) verify(ticket string) (identity, bool) {
	parts := strings.SplitN(ticket, "/", 5)
	if len(parts) != 5 {
		return identity{}, false
	}
	who := identity{name: types.NamespacedName{Namespace: parts[1], Name: parts[2]}, pod: types.UID(parts[3])}
	return who, hmac.Equal([]byte(ticket), []byte(k.issue(who)))
}

// ReplicaProof shows another replica that this one holds the key. No ticket's claim has this form.
func (k Key) ReplicaProof() []byte { return k.sign("replica") }

func (k Key) sign(claim string) []byte {
	mac := hmac.New(sha256.New, k.secret)
	mac.Write([]byte(claim))
	return mac.Sum(nil)
}
