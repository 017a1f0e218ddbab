package pki

import (
	"crypto/tls"
	"crypto/x509"
	"net"
	"testing"
	"time"

	"github.com/regatta-dev/regatta/internal/tlsfiles"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// handshake returns what each side saw of the other.
func handshake(t *testing.T, client *tls.Config, serving *Serving) (ofClient, ofServer []*x509.Certificate, err error) {
	t.Helper()
	listener := must((&net.ListenConfig{}).Listen(t.Context(), "tcp", "127.0.0.1:0"))
	defer listener.Close()
	seen := make(chan []*x509.Certificate)
	go func() {
		conn := tls.Server(must(listener.Accept()), &tls.Config{GetConfigForClient: serving.Config})
		defer conn.Close()
		_ = conn.HandshakeContext(t.Context()) // the client reports a failure
		seen <- conn.ConnectionState().PeerCertificates
	}()
	conn := tls.Client(must((&net.Dialer{}).DialContext(t.Context(), "tcp", listener.Addr().String())), client)
	defer conn.Close()
	err = conn.HandshakeContext(t.Context())
	return <-seen, conn.ConnectionState().PeerCertificates, err
}

func TestOnlyAHolderOfTheKeyIsAPeer(t *testing.T) {
	ours, theirs := must(Load(t.TempDir(), nil)), must(Load(t.TempDir(), nil))
	shown, _, err := handshake(t, PeerTLS(ours, "hub-2"), &Serving{Authority: ours})
	if err != nil {
		t.Fatal(err)
	}
	if name, err := ours.Get().VerifyPeer(shown[0]); name != "hub-2" {
		t.Errorf("a replica is known as %q, %v", name, err)
	}
	if _, err := theirs.Get().VerifyPeer(shown[0]); err == nil {
		t.Error("another hub took it for one of its replicas")
	}
	if _, _, err := handshake(t, PeerTLS(ours, "hub-2"), &Serving{Authority: theirs}); err == nil {
		t.Error("a replica trusted another hub")
	}
	agent := must(ours.Get().IssueAgent(peerUnit, must(tlsfiles.NewKey()).Public(), time.Now(), time.Hour))
	if _, err := ours.Get().VerifyPeer(must(x509.ParseCertificate(blocksOf(agent, "CERTIFICATE")[0].Bytes))); err == nil {
		t.Error("an agent passed for a replica")
	}
}
