package certs

import (
	"bytes"
	"crypto/x509"
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"
)

func TestTheServingCertificateIsAlwaysValid(t *testing.T) {
	now := time.Now()
	certPEM, keyPEM, err := newAuthority(now)
	if err != nil {
		t.Fatal(err)
	}
	issuer, err := newIssuer(certPEM, keyPEM, []string{"agent.example"}, func() time.Time { return now })
	if err != nil {
		t.Fatal(err)
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(issuer.CABundle())
	serials := map[string]bool{}
	for range 100 {
		served, err := issuer.Certificate(nil)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := served.Leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: "agent.example", CurrentTime: now}); err != nil {
			t.Fatalf("at %s: %v", now, err)
		}
		serials[served.Leaf.SerialNumber.String()] = true
		now = now.Add(24 * time.Hour)
	}
	if len(serials) != 7 {
		t.Errorf("served %d certificates in 100 days, want one every 16 days", len(serials))
	}
}

func TestAFolderFollowsGoodFilesAndIgnoresBadOnes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		write := func(name string, content []byte) {
			if err := os.WriteFile(filepath.Join(dir, name), content, 0o600); err != nil {
				t.Fatal(err)
			}
		}
		rotate := func() []byte {
			certPEM, keyPEM, err := newAuthority(time.Now())
			if err != nil {
				t.Fatal(err)
			}
			write("tls.crt", certPEM)
			write("tls.key", keyPEM)
			write("ca.crt", certPEM)
			return certPEM
		}
		rotate()
		folder, err := LoadFolder(dir, slog.New(slog.DiscardHandler))
		if err != nil {
			t.Fatal(err)
		}
		before, _ := folder.Certificate(nil)

		bundle := rotate()
		time.Sleep(rereadAfter)
		rotated, _ := folder.Certificate(nil)
		if rotated.Leaf.Equal(before.Leaf) || !bytes.Equal(folder.CABundle(), bundle) {
			t.Fatal("the new files were not taken up")
		}

		write("tls.key", []byte("half written"))
		time.Sleep(rereadAfter)
		if kept, _ := folder.Certificate(nil); kept != rotated {
			t.Error("a broken key replaced the certificate in use")
		}
	})
}
