package allocation_test

import (
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	allocationpb "github.com/regatta-dev/regatta/proto/allocation"
	"github.com/regatta-dev/regatta/test/internal/rig"
)

func post(t *testing.T, config *tls.Config, url, body string, headers ...string) (code int, reply string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, url, strings.NewReader(body))
	must(t, err)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	return roundTrip(t, config, request)
}

func roundTrip(t *testing.T, config *tls.Config, request *http.Request) (code int, reply string) {
	t.Helper()
	response, err := (&http.Transport{TLSClientConfig: config, DisableKeepAlives: true}).RoundTrip(request)
	must(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	must(t, err)
	return response.StatusCode, string(text)
}

func TestREST(t *testing.T) {
	t.Parallel()
	s := newStudio(t)
	s.add("arena", 1, devServer(`counters: {rooms: {capacity: 5}}`))
	url := "https://" + sandbox.Address(t, agent, "allocator") + "/gameserverallocation"
	in := `{"namespace": "` + s.namespace + `", `
	addRoom := in + `"unknown": 1, "counters": {"rooms": {"action": "Increment", "amount": "2"}}}`

	for _, step := range []struct {
		name, body string
		headers    []string
		code       int
		reply      string
	}{
		{"no namespace matches nothing", `{}`, nil, 429, `"reason":"NO_CAPACITY"`},
		{"an allocation", addRoom, []string{"Idempotency-Key", "k"}, 200, `"counters":{"rooms":{"count":"2","capacity":"5"}},"lists":{}`},
		{"its repeat", addRoom, []string{"Idempotency-Key", "k"}, 200, `"count":"2"`},
		{"its key for another request", in + `"scheduling": 1}`, []string{"Idempotency-Key", "k"}, 409, `REQUEST_ID_REUSED`},
		{"no server left", addRoom, nil, 429, `"code":8`},
		{"an invalid request", in + `"priorities": [{}]}`, nil, 400, `spec.priorities[0].key`},
		{"an invalid option", addRoom, []string{"Regatta-Wait", "soon"}, 400, `headers[regatta-wait]`},
		{"malformed JSON", in, nil, 400, `"code":3`},
	} {
		code, reply := post(t, keys.clientConfig(keys.client), url, step.body, step.headers...)
		if code != step.code || !strings.Contains(strings.ReplaceAll(reply, " ", ""), step.reply) {
			t.Errorf("%s: %d %s; want %d with %s", step.name, code, reply, step.code, step.reply)
		}
	}
}

// probe returns the code that a client gets in an empty namespace: ResourceExhausted if it may allocate.
func probe(t *testing.T, service allocationpb.AllocationServiceClient, namespace string) codes.Code {
	_, err := service.Allocate(t.Context(), &allocationpb.AllocationRequest{Namespace: namespace})
	return status.Code(err)
}

func TestClientsAreTrustedConfinedAndRevokedWithoutARestart(t *testing.T) {
	t.Parallel()
	root := newIdentity("studio", nil)
	caller := newIdentity("matchmaker", newIdentity("intermediate", root))
	await := func(service allocationpb.AllocationServiceClient, namespace string, want codes.Code) {
		t.Helper()
		rig.Eventually(t, func() error {
			if got := probe(t, service, namespace); got != want {
				return fmt.Errorf("namespace %s gives %v, want %v", namespace, got, want)
			}
			return nil
		})
	}
	for name, as := range map[string]*identity{"no certificate": nil, "an unknown one": caller} {
		if got := probe(t, dial(t, as), "ours"); got != codes.Unavailable {
			t.Errorf("%s gives %v, want a failed handshake", name, got)
		}
	}

	service, file := dial(t, caller), filepath.Join(keys.clientsDir(), "studio")
	writeFile(file+".pem", root.certPEM)
	await(service, "theirs", codes.ResourceExhausted)

	writeFile(file+".namespaces", []byte("\ufeffours\r\nstaging\r\n"))
	await(service, "theirs", codes.PermissionDenied)
	await(service, "ours", codes.ResourceExhausted)

	must(t, os.Remove(file+".pem"))
	await(service, "ours", codes.Unauthenticated)
}

func TestTheServingCertificateReloadsAndSurvivesABadFile(t *testing.T) {
	t.Parallel()
	served := func(want string) func() error {
		return func() error {
			conn, err := (&tls.Dialer{Config: keys.clientConfig(keys.client)}).DialContext(t.Context(), "tcp", sandbox.Address(t, agent, "allocator"))
			if err != nil {
				return err
			}
			defer conn.Close()
			if got := conn.(*tls.Conn).ConnectionState().PeerCertificates[0].Subject.CommonName; got != want {
				return fmt.Errorf("the certificate is %q, want %q", got, want)
			}
			return nil
		}
	}
	writeFile(filepath.Join(keys.serverDir(), "tls.key"), []byte("half written"))
	rig.Eventually(t, func() error {
		must(t, served("allocator")())
		if !strings.Contains(sandbox.Logs(t, agent), "keeping the allocator's old certificates") {
			return fmt.Errorf("%s has not looked at the bad key", agent)
		}
		return nil
	})
	keys.serve(newIdentity("renewed", keys.authority))
	rig.Eventually(t, served("renewed"))
}

func TestPing(t *testing.T) {
	t.Parallel()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+sandbox.Address(t, agent, "ping-http")+"/any/path", nil)
	must(t, err)
	if code, reply := roundTrip(t, nil, request); code != http.StatusOK || reply != "ok" {
		t.Errorf("HTTP: %d %q", code, reply)
	}
	const payload = "probe\x00\x00"
	if got := rig.Exchange(t, sandbox.Address(t, agent, "ping-udp"), payload); got != payload {
		t.Errorf("UDP: %q, want %q", got, payload)
	}
}
