package enrol

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/util/keyutil"

	"github.com/regatta-dev/regatta/internal/textfile"
	"github.com/regatta-dev/regatta/internal/tlsfiles"
)

// The keys of the Secret.
const (
	keyKey         = "tls.key"
	keyCertificate = "tls.crt"
	keyAuthorities = "ca.crt"
	keyRenewAt     = "renew-at"
	// keyNextKey is stored before a join token is spent on it, so that a crash
	// or a lost reply does not waste the token.
	keyNextKey = "next.key"
	// keySpentToken is the hash of the join token that the certificate came by.
	keySpentToken = "join-token-sha256"
)

// Credential is how a cluster and its hub know each other.
type Credential struct {
	pair    tls.Certificate
	roots   *x509.CertPool
	pins    []string // the fingerprints of roots
	renewAt time.Time
}

func parseCredential(data map[string][]byte) (*Credential, error) {
	pair, err := tls.X509KeyPair(textfile.Decode(data[keyCertificate]), textfile.Decode(data[keyKey]))
	if err != nil {
		return nil, fmt.Errorf("read %s and %s: %w", keyCertificate, keyKey, err)
	}
	c := &Credential{pair: pair, roots: x509.NewCertPool()}
	for block, rest := pem.Decode(textfile.Decode(data[keyAuthorities])); block != nil; block, rest = pem.Decode(rest) {
		if root, err := x509.ParseCertificate(block.Bytes); err == nil {
			c.roots.AddCert(root)
			c.pins = append(c.pins, tlsfiles.Fingerprint(root.Raw))
		}
	}
	if len(c.pins) == 0 {
		return nil, fmt.Errorf("%s holds no certificate", keyAuthorities)
	}
	_ = c.renewAt.UnmarshalText(data[keyRenewAt]) // without a time, renewal is due
	return c, nil
}

func (c *Credential) same(other *Credential) bool {
	return c.pair.Leaf.Equal(other.pair.Leaf) && slices.Equal(c.pins, other.pins)
}

// Cluster returns the name that the certificate gives the cluster.
func (c *Credential) Cluster() string { return c.pair.Leaf.Subject.CommonName }

// Dial returns a connection on which the hub knows this cluster. It connects at its first call.
func (c *Credential) Dial(hub string) (*Conn, error) { return dial(hub, c.tls()) }

func (c *Credential) tls() *tls.Config {
	config := trusting(c.pins, func([]*x509.Certificate) *x509.CertPool { return c.roots })
	// Shown even to a hub that names other CAs, so that the hub can say what is wrong with it.
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &c.pair, nil }
	return config
}

// joinToken is "regatta-join.CLUSTER.PIN.SECRET".
type joinToken struct{ text, cluster, pin string }

func readJoinToken(path string) (joinToken, error) {
	if path == "" {
		return joinToken{}, errors.New("give --join-token-file, with a token from 'regatta token create --join CLUSTER'")
	}
	content, err := textfile.Read(path)
	if err != nil {
		return joinToken{}, fmt.Errorf("read the join token: %w", err)
	}
	text := strings.TrimSpace(string(content))
	parts := strings.Split(text, ".")
	if len(parts) != 4 || parts[0] != "regatta-join" {
		return joinToken{}, fmt.Errorf("%s does not hold a token from 'regatta token create --join CLUSTER'", path)
	}
	return joinToken{text: text, cluster: parts[1], pin: parts[2]}, nil
}

func (t joinToken) hash() string { return tlsfiles.Fingerprint([]byte(t.text)) }

// tls trusts only the authority that the token names.
func (t joinToken) tls() *tls.Config {
	return trusting([]string{t.pin}, func(chain []*x509.Certificate) *x509.CertPool {
		pinned := x509.NewCertPool()
		for _, cert := range chain {
			if tlsfiles.Fingerprint(cert.Raw) == t.pin {
				pinned.AddCert(cert)
			}
		}
		return pinned
	})
}

func certificateRequest(keyPEM []byte) ([]byte, error) {
	key, err := keyutil.ParsePrivateKeyPEM(keyPEM)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", keyNextKey, err)
	}
	return x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{}, key)
}

// Given names the files of a certificate that someone else issues and renews.
type Given struct {
	// Dir holds tls.crt and tls.key. With none, the hub issues the certificate.
	Dir string
	// CAFile holds the hub's CA.
	CAFile string
}

// read reads the files afresh. The certificate must be for cluster.
func (g Given) read(cluster string) (*Credential, error) {
	data := map[string][]byte{}
	for key, path := range map[string]string{
		keyCertificate: filepath.Join(g.Dir, keyCertificate), keyKey: filepath.Join(g.Dir, keyKey), keyAuthorities: g.CAFile,
	} {
		var err error
		if data[key], err = os.ReadFile(path); err != nil {
			return nil, fmt.Errorf("read the cluster's certificate: %w", err)
		}
	}
	cred, err := parseCredential(data)
	if err != nil {
		return nil, fmt.Errorf("in %s and %s: %w", g.Dir, g.CAFile, err)
	}
	if cred.Cluster() != cluster {
		return nil, fmt.Errorf("the certificate in %s has the common name %q, and this cluster is %q", g.Dir, cred.Cluster(), cluster)
	}
	return cred, nil
}

// obtainGiven spends a join token only if the certificate was refused: that is
// how a cluster that was removed comes back, whatever its issuer.
func (e *Enroller) obtainGiven(ctx context.Context, hub string) (*Credential, error) {
	cred, err := e.opts.Given.read(e.opts.Cluster)
	if err != nil || !e.refused {
		return cred, err
	}
	token, err := readJoinToken(e.opts.JoinTokenFile)
	if err != nil || token.cluster != e.opts.Cluster {
		return cred, nil //nolint:nilerr // without a token, the certificate gets another turn
	}
	e.refused = false // if the token fails too, the certificate gets another turn
	request, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{}, cred.pair.PrivateKey)
	if err != nil {
		return nil, fmt.Errorf("sign a request with the key in %s: %w", e.opts.Given.Dir, err)
	}
	_, err = join(ctx, hub, token, request)
	return cred, err
}
