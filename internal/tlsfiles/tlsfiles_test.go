package tlsfiles_test

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/regatta-dev/regatta/internal/textfile"
	"github.com/regatta-dev/regatta/internal/tlsfiles"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestWhatIsIssuedVerifiesAfterWindowsSavedIt(t *testing.T) {
	save := func(name string, text []byte) string {
		path := filepath.Join(t.TempDir(), name)
		if err := os.WriteFile(path, must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(text)), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	expiry := time.Now().Add(time.Hour)
	ca := must(tlsfiles.Issue(&x509.Certificate{
		Subject: pkix.Name{CommonName: "ca"}, NotAfter: expiry, IsCA: true, BasicConstraintsValid: true,
	}, nil))
	issued := must(tlsfiles.Issue(&x509.Certificate{DNSNames: []string{"hub.example"}, NotAfter: expiry}, ca))
	certFile, keyFile := save("tls.crt", tlsfiles.CertPEM(issued.Leaf)), save("tls.key", must(tlsfiles.KeyPEM(issued.PrivateKey)))

	pair := must(tlsfiles.ReadPair(textfile.Read, certFile, keyFile))
	roots := must(tlsfiles.ReadPool(save("ca.crt", tlsfiles.CertPEM(ca.Leaf))))
	if _, err := pair.Leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: "hub.example"}); err != nil {
		t.Error(err)
	}

	otherKey := save("other.key", must(tlsfiles.NewKeyPEM()))
	if _, err := tlsfiles.ReadPair(textfile.Read, certFile, otherKey); err == nil || !strings.Contains(err.Error(), otherKey) {
		t.Errorf("another's key gave %v", err)
	}
	if _, err := tlsfiles.ReadPool(keyFile); err == nil {
		t.Error("a key passed for roots")
	}
}
