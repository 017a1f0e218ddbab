package enrol

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"testing"
	"time"

	"github.com/regatta-dev/regatta/internal/tlsfiles"
)

type signer struct {
	cert *x509.Certificate
	key  ed25519.PrivateKey
}

// issue makes an authority if it is given no parent.
func issue(t *testing.T, parent *signer, usage ...x509.ExtKeyUsage) *signer {
	t.Helper()
	public, key, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: rand.Text()}, NotAfter: time.Now().Add(time.Hour),
		ExtKeyUsage: usage, IsCA: parent == nil, BasicConstraintsValid: true,
	}
	if parent == nil {
		parent = &signer{template, key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, parent.cert, public, parent.key)
	if err != nil {
		t.Fatal(err)
	}
	cert, err := x509.ParseCertificate(der)
	if err != nil {
		t.Fatal(err)
	}
	return &signer{cert, key}
}

func TestAJoinTokenTrustsOnlyItsOwnHub(t *testing.T) {
	ours, theirs := issue(t, nil), issue(t, nil)
	verify := joinToken{pin: tlsfiles.Fingerprint(ours.cert.Raw)}.tls().VerifyConnection
	for name, tc := range map[string]struct {
		leaf, authority *signer
		trusted         bool
	}{
		"the hub":                              {issue(t, ours, x509.ExtKeyUsageServerAuth), ours, true},
		"another hub":                          {issue(t, theirs, x509.ExtKeyUsageServerAuth), theirs, false},
		"another hub that shows our authority": {issue(t, theirs, x509.ExtKeyUsageServerAuth), ours, false},
		"a cluster that poses as the hub":      {issue(t, ours, x509.ExtKeyUsageClientAuth), ours, false},
	} {
		t.Run(name, func(t *testing.T) {
			err := verify(tls.ConnectionState{PeerCertificates: []*x509.Certificate{tc.leaf.cert, tc.authority.cert}})
			if (err == nil) != tc.trusted || errors.Is(err, errOtherHub) == tc.trusted {
				t.Errorf("got %v; trusted should be %t", err, tc.trusted)
			}
		})
	}
}
