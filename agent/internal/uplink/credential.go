package uplink

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"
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

// credential is how a cluster and its hub know each other.
type credential struct {
	pair    tls.Certificate
	roots   *x509.CertPool
	pins    []string // the fingerprints of roots
	renewAt time.Time
}

func parseCredential(data map[string][]byte) (*credential, error) {
	pair, err := tls.X509KeyPair(withoutBOM(data[keyCertificate]), withoutBOM(data[keyKey]))
	if err != nil {
		return nil, fmt.Errorf("read %s and %s: %w", keyCertificate, keyKey, err)
	}
	c := &credential{pair: pair, roots: x509.NewCertPool()}
	for block, rest := pem.Decode(withoutBOM(data[keyAuthorities])); block != nil; block, rest = pem.Decode(rest) {
		if root, err := x509.ParseCertificate(block.Bytes); err == nil {
			c.roots.AddCert(root)
			c.pins = append(c.pins, fingerprint(root.Raw))
		}
	}
	if len(c.pins) == 0 {
		return nil, fmt.Errorf("%s holds no certificate", keyAuthorities)
	}
	_ = c.renewAt.UnmarshalText(data[keyRenewAt]) // without a time, renewal is due
	return c, nil
}

func withoutBOM(text []byte) []byte { return bytes.TrimPrefix(text, []byte("\ufeff")) }

func (c *credential) same(other *credential) bool {
	return c.pair.Leaf.Equal(other.pair.Leaf) && slices.Equal(c.pins, other.pins)
}

func (c *credential) cluster() string { return c.pair.Leaf.Subject.CommonName }

func (c *credential) tls() *tls.Config {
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
	content, err := os.ReadFile(path)
	if err != nil {
		return joinToken{}, fmt.Errorf("read the join token: %w", err)
	}
	text := strings.Trim(string(content), "\ufeff \t\r\n")
	parts := strings.Split(text, ".")
	if len(parts) != 4 || parts[0] != "regatta-join" {
		return joinToken{}, fmt.Errorf("%s does not hold a token from 'regatta token create --join CLUSTER'", path)
	}
	return joinToken{text: text, cluster: parts[1], pin: parts[2]}, nil
}

func (t joinToken) hash() string { return fingerprint([]byte(t.text)) }

// tls trusts only the authority that the token names.
func (t joinToken) tls() *tls.Config {
	return trusting([]string{t.pin}, func(chain []*x509.Certificate) *x509.CertPool {
		pinned := x509.NewCertPool()
		for _, cert := range chain {
			if fingerprint(cert.Raw) == t.pin {
				pinned.AddCert(cert)
			}
		}
		return pinned
	})
}

func fingerprint(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

func newKey() ([]byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, fmt.Errorf("make a key: %w", err)
	}
	der, err := x509.MarshalPKCS8PrivateKey(key)
	return pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}), err
}

func certificateRequest(keyPEM []byte) ([]byte, error) {
	block, _ := pem.Decode(keyPEM)
	if block == nil {
		return nil, fmt.Errorf("%s is not in PEM", keyNextKey)
	}
	key, err := x509.ParsePKCS8PrivateKey(block.Bytes)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", keyNextKey, err)
	}
	return x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{}, key)
}
