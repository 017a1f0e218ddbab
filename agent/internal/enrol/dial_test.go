package enrol

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	"golang.org/x/net/dns/dnsmessage"
	"google.golang.org/grpc/connectivity"

	"github.com/regatta-dev/regatta/internal/tlsfiles"
	uplinkv1 "github.com/regatta-dev/regatta/proto/regatta/uplink/v1"
)

// resolveTo has every name stand for the addresses, in that order, until the test ends.
func resolveTo(t *testing.T, addresses ...[4]byte) {
	server, err := new(net.ListenConfig).ListenPacket(t.Context(), "udp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		net.DefaultResolver.PreferGo, net.DefaultResolver.Dial = false, nil
		_ = server.Close()
	})
	net.DefaultResolver.PreferGo, net.DefaultResolver.Dial = true, func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "udp", server.LocalAddr().String())
	}
	go func() {
		packet := make([]byte, 1500)
		for {
			n, from, err := server.ReadFrom(packet)
			var message dnsmessage.Message
			if err != nil || message.Unpack(packet[:n]) != nil {
				return
			}
			message.Response, message.RecursionAvailable = true, true
			for _, address := range addresses {
				if asked := message.Questions[0]; asked.Type == dnsmessage.TypeA {
					header := dnsmessage.ResourceHeader{Name: asked.Name, Class: asked.Class}
					message.Answers = append(message.Answers, dnsmessage.Resource{Header: header, Body: &dnsmessage.AResource{A: address}})
				}
			}
			reply, _ := message.Pack() // without one, the lookup fails the test
			_, _ = server.WriteTo(reply, from)
		}
	}()
}

func TestAHubIsReachedPastADeadAddressOfItsName(t *testing.T) {
	live := httptest.NewUnstartedServer(http.NotFoundHandler())
	live.EnableHTTP2 = true
	live.StartTLS()
	defer live.Close()
	_, port, _ := net.SplitHostPort(live.Listener.Addr().String())
	dead, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.2:"+port) // it accepts nothing
	if err != nil {
		t.Fatal(err)
	}
	defer dead.Close()
	resolveTo(t, [4]byte{127, 0, 0, 2}, [4]byte{127, 0, 0, 1})
	t.Setenv("NO_PROXY", "*")

	conn, err := dial("hub.test:"+port, joinToken{pin: tlsfiles.Fingerprint(live.Certificate().Raw)}.tls())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	conn.Connect()
	for state := conn.GetState(); state != connectivity.Ready; state = conn.GetState() {
		if state == connectivity.TransientFailure || !conn.WaitForStateChange(t.Context(), state) {
			t.Fatal("the attempt failed, although the name's second address answers")
		}
	}
}

func TestAnotherHubIsARefusalAndADeadOneIsNot(t *testing.T) {
	other := httptest.NewUnstartedServer(http.NotFoundHandler())
	other.EnableHTTP2 = true
	other.StartTLS()
	defer other.Close()
	refuses := func() bool {
		conn, err := dial(other.Listener.Addr().String(), joinToken{pin: tlsfiles.Fingerprint(nil)}.tls())
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		_, err = uplinkv1.NewUplinkClient(conn).Renew(t.Context(), &uplinkv1.RenewRequest{})
		return conn.Refused(err)
	}
	if !refuses() {
		t.Error("a hub of another CA did not count as a refusal")
	}
	other.Close()
	if refuses() {
		t.Error("a hub that is down counted as a refusal")
	}
}
