package pki

import (
	"crypto/tls"
	"crypto/x509"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/regatta-dev/regatta/internal/textfile"
)

// Replicas take each step at different times, and a replica's two files may too.
func TestReplicasOneStepApartKnowEachOther(t *testing.T) {
	dir := t.TempDir()
	follow := func(certPEM, keyPEM []byte) *textfile.Followed[Authority] {
		return must(textfile.Follow(func(textfile.Reader) (*Authority, error) { return Parse(certPEM, keyPEM) }))
	}
	first := must(Load(dir, nil)).Get()
	certPEM, keyPEM := first.PEM(), must(os.ReadFile(filepath.Join(dir, KeyFile)))
	for _, step := range []Step{StepAdd, StepSwitch, StepRetire} {
		before := follow(certPEM, keyPEM)
		nextCert, nextKey, err := before.Get().Rotate(step)
		if err != nil {
			t.Fatal(err)
		}
		stages := []*textfile.Followed[Authority]{before, follow(nextCert, keyPEM), follow(certPEM, nextKey), follow(nextCert, nextKey)}
		for i, client := range stages {
			for j, server := range stages {
				shown, _, err := handshake(t, PeerTLS(client, "hub"), &Serving{Authority: server})
				if err == nil {
					_, err = server.Get().VerifyPeer(shown[0])
				}
				if err != nil {
					t.Errorf("during %s, stage %d calling stage %d: %v", step, i, j, err)
				}
			}
		}
		certPEM, keyPEM = nextCert, nextKey
		if _, _, err := stages[3].Get().Rotate(step); err == nil || !strings.Contains(err.Error(), "the next step") {
			t.Errorf("taking %s twice gave %v", step, err)
		}
	}
	if last := must(Parse(certPEM, keyPEM)); last.Has(Pin(first.Signer())) || len(blocksOf(keyPEM, "PRIVATE KEY")) != 1 {
		t.Error("the old CA is still in the files")
	}
}

func TestWhoIsShownAGivenCertificate(t *testing.T) {
	authority, other := must(Load(t.TempDir(), nil)), must(Load(t.TempDir(), nil))
	pair := must(issueOwn(other.Get().issuers[0], x509.Certificate{DNSNames: []string{"hub.example"}, IPAddresses: []net.IP{net.IPv4(192, 0, 2, 1)}}))
	given := must(textfile.Follow(func(textfile.Reader) (*tls.Certificate, error) { return pair, nil }))
	serving := &Serving{Authority: authority, Given: given}
	for name, tc := range map[string]struct {
		client *tls.Config
		want   bool
	}{
		"a caller that asks for its name":   {&tls.Config{ServerName: "hub.example", InsecureSkipVerify: true}, true},
		"a caller that dials an IP address": {&tls.Config{InsecureSkipVerify: true}, true},
		"not one that asks for another":     {&tls.Config{ServerName: "localhost", InsecureSkipVerify: true}, false},
		"not a replica":                     {PeerTLS(authority, "hub-2"), false},
	} {
		t.Run(name, func(t *testing.T) {
			_, shown, err := handshake(t, tc.client, serving)
			if err != nil || shown[0].Equal(pair.Leaf) != tc.want {
				t.Errorf("the handshake gave %v; it should show the given certificate: %t", err, tc.want)
			}
		})
	}
}
