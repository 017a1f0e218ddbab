package hub_test

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/regatta-dev/regatta/hub"
	"github.com/regatta-dev/regatta/hub/internal/auth"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
	uplinkv1 "github.com/regatta-dev/regatta/proto/regatta/uplink/v1"
)

// otherCA is an authority that is not the hub's, such as a company's own.
type otherCA struct {
	tls.Certificate

	file string
}

func newOtherCA(t *testing.T) *otherCA {
	ca := &otherCA{file: filepath.Join(t.TempDir(), "roots.crt")}
	ca.Certificate = ca.issue(x509.Certificate{Subject: pkix.Name{CommonName: rand.Text()}, IsCA: true, BasicConstraintsValid: true})
	save(t, ca.file, certPEM(ca.Certificate))
	return ca
}

func (ca *otherCA) issue(template x509.Certificate) tls.Certificate {
	key := newKey()
	parent, signer := ca.Leaf, ca.PrivateKey
	if parent == nil {
		parent, signer = &template, key
	}
	if template.NotAfter.IsZero() {
		template.NotAfter = time.Now().Add(time.Hour)
	}
	if template.NotBefore.IsZero() {
		template.NotBefore = time.Now()
	}
	der := must(x509.CreateCertificate(rand.Reader, &template, parent, key.Public(), signer))
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: must(x509.ParseCertificate(der))}
}

func (ca *otherCA) client(name string) tls.Certificate {
	return ca.issue(x509.Certificate{Subject: pkix.Name{CommonName: name}})
}

func certPEM(cert tls.Certificate) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert.Certificate[0]})
}

func keyPEM(cert tls.Certificate) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(cert.PrivateKey))})
}

// save replaces a file at once, as Kubernetes does a mounted Secret's.
func save(t *testing.T, path string, content []byte) {
	t.Helper()
	if err := os.WriteFile(path+".new", content, 0o600); err != nil {
		t.Fatal(err)
	}
	if err := os.Rename(path+".new", path); err != nil {
		t.Fatal(err)
	}
}

// shows returns the certificate that the hub gives a client, or nil if the client does not trust it.
func (h *testHub) shows(client *tls.Config) *x509.Certificate {
	conn, err := (&tls.Dialer{Config: client}).DialContext(h.t.Context(), "tcp", h.address)
	if err != nil {
		return nil
	}
	defer conn.Close()
	return conn.(*tls.Conn).ConnectionState().PeerCertificates[0]
}

func TestAGivenServingCertificateReloadsAndLeavesAgentsAndReplicasAlone(t *testing.T) {
	t.Parallel()
	ca, dir := newOtherCA(t), t.TempDir()
	certFile, keyFile := filepath.Join(dir, "tls.crt"), filepath.Join(dir, "tls.key")
	first := ca.issue(x509.Certificate{DNSNames: []string{"hub.example"}})
	save(t, certFile, append([]byte("\ufeff"), strings.ReplaceAll(string(certPEM(first)), "\n", "\r\n")...))
	save(t, keyFile, keyPEM(first))
	var log logBook
	h := runHubSpied(t, testConfig(t, func(cfg *hub.Config) { cfg.TLSCertFile, cfg.TLSKeyFile = certFile, keyFile }), log.add)
	caller := &tls.Config{ServerName: "hub.example", RootCAs: x509.NewCertPool()}
	caller.RootCAs.AddCert(ca.Leaf)

	second := ca.issue(x509.Certificate{DNSNames: []string{"hub.example"}, NotAfter: time.Now().Add(2 * time.Hour)})
	save(t, certFile, certPEM(second))
	eventually(t, "a complaint about half a pair", func() bool { return log.has("private key does not match") })
	if !h.shows(caller).Equal(first.Leaf) {
		t.Error("half a new pair displaced the old one")
	}
	save(t, keyFile, keyPEM(second))
	eventually(t, "the new certificate", func() bool { return h.shows(caller).Equal(second.Leaf) })
	if got := h.gauge(`regatta_certificate_expiry_timestamp_seconds{certificate="serving"}`); got != second.Leaf.NotAfter.Unix() {
		t.Errorf("the metric has the expiry %d, want %d", got, second.Leaf.NotAfter.Unix())
	}

	agent := &tls.Config{ServerName: "hub.example", InsecureSkipVerify: true, NextProtos: []string{"h2", uplinkv1.AuthorityProtocolPrefix}}
	if _, err := h.shows(agent).Verify(x509.VerifyOptions{Roots: h.roots}); err != nil {
		t.Errorf("a client that asks for the hub's own certificate got another: %v", err)
	}
}

// gauge returns the value of one series, or 0.
func (h *testHub) gauge(series string) int64 {
	var value float64
	if _, rest, found := strings.Cut(h.metrics(), "\n"+series+" "); found {
		must(fmt.Sscan(rest, &value))
	}
	return int64(value)
}

func TestAClientCertificateHasTheRoleThatItIsBoundTo(t *testing.T) {
	t.Parallel()
	ca := newOtherCA(t)
	h := startHub(t, func(cfg *hub.Config) { cfg.ClientCAFile = ca.file })
	h.join("eu", fleets{"arena": 5})
	tokens := hubv1.NewTokensClient(h.admin)
	bind := func(name, subject string) (*hubv1.CreateTokenResponse, error) {
		return tokens.CreateToken(t.Context(), &hubv1.CreateTokenRequest{Name: name, Subject: subject, Role: "allocate", Namespaces: []string{namespace}})
	}
	if secret := must(bind("matchmaker", "mm")).GetSecret(); secret != "" {
		t.Errorf("a token for certificates has the secret %s", secret)
	}
	const uri = "spiffe://example.com/lobby"
	must(bind("lobby", uri))
	_, err := bind("twin", "mm")
	wantCode(t, err, codes.AlreadyExists)

	impostor := newOtherCA(t)
	impostor.Leaf.RawSubject = ca.Leaf.RawSubject // or the client would not offer its certificate
	matchmaker := ca.client("mm")
	for name, tc := range map[string]struct {
		cert tls.Certificate
		want codes.Code
	}{
		"a bound common name":    {matchmaker, codes.OK},
		"a bound URI":            {ca.issue(x509.Certificate{URIs: []*url.URL{must(url.Parse(uri))}}), codes.OK},
		"a token's name":         {ca.client("matchmaker"), codes.Unauthenticated},
		"no name at all":         {ca.client(""), codes.Unauthenticated},
		"another root":           {impostor.client("mm"), codes.Unauthenticated},
		"a cluster of that name": {must(h.enrol(h.joinToken("mm"), newKey())), codes.Unauthenticated},
		"an expired one":         {ca.issue(x509.Certificate{Subject: pkix.Name{CommonName: "mm"}, NotAfter: time.Now().Add(-time.Minute)}), codes.Unauthenticated},
		"a server's": {
			ca.issue(x509.Certificate{Subject: pkix.Name{CommonName: "mm"}, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}}), codes.Unauthenticated,
		},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := hubv1.NewAllocatorClient(h.dial("", tc.cert)).Allocate(t.Context(), arena())
			wantCode(t, err, tc.want)
		})
	}
	conn := h.dial("", matchmaker)
	_, err = hubv1.NewAllocatorClient(conn).Allocate(t.Context(), &hubv1.AllocateRequest{Namespace: "other", Fleet: "arena"})
	wantCode(t, err, codes.PermissionDenied)
	wantCode(t, h.speak(ca.client("eu"), &uplinkv1.AgentMessage{Sequence: 1}), codes.Unauthenticated)

	overREST := func(header string, certificates ...tls.Certificate) int {
		transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: h.roots, Certificates: certificates}}
		defer transport.CloseIdleConnections()
		request := must(http.NewRequestWithContext(t.Context(), http.MethodPost, "https://"+h.address+"/v1/allocate", strings.NewReader(`{"namespace": "games", "fleet": "arena"}`)))
		request.Header.Set("Grpc-Metadata-"+auth.ChainHeader, header)
		response, err := transport.RoundTrip(request)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		return response.StatusCode
	}
	if got := overREST("", matchmaker); got != http.StatusOK {
		t.Errorf("over REST the certificate got %d", got)
	}
	if got := overREST(base64.StdEncoding.EncodeToString(matchmaker.Leaf.Raw)); got != http.StatusUnauthorized {
		t.Errorf("a certificate in a header, without its key, got %d", got)
	}

	watch := must(hubv1.NewViewsClient(conn).WatchClusters(t.Context(), &hubv1.ListClustersRequest{}))
	must(watch.Recv())
	save(t, ca.file, certPEM(newOtherCA(t).Certificate))
	wantCode(t, endOf(watch), codes.Unauthenticated)
}

func TestAClusterMayBeGivenItsCertificate(t *testing.T) {
	t.Parallel()
	ca := newOtherCA(t)
	h := startHub(t, func(cfg *hub.Config) { cfg.AgentCAFile = ca.file })
	eu := &testAgent{name: "eu", cert: ca.client("eu"), epoch: time.Now(), ready: fleets{"arena": 2}, attempts: map[string]*testServer{}}
	eu.connect(h)
	const expiry = `regatta_cluster_certificate_expiry_timestamp_seconds{clustername="eu"}`
	eventually(t, "eu to be stored", func() bool { return h.gauge(expiry) == eu.cert.Leaf.NotAfter.Unix() })
	_, err := uplinkv1.NewUplinkClient(h.dial("", eu.cert)).Renew(t.Context(), &uplinkv1.RenewRequest{})
	wantCode(t, err, codes.FailedPrecondition)
	wantCode(t, h.speak(ca.client("Not a cluster"), &uplinkv1.AgentMessage{Sequence: 1}), codes.Unauthenticated)

	reissue := func(after time.Time) tls.Certificate {
		eventually(t, "the next second", func() bool { return time.Now().Unix() > after.Unix() })
		return ca.issue(x509.Certificate{Subject: pkix.Name{CommonName: "eu"}, NotAfter: time.Now().Add(2 * time.Hour)})
	}
	next := reissue(eu.cert.Leaf.NotBefore)
	renewed := uplinkv1.NewUplinkClient(h.dial("", next))
	eventually(t, "the new certificate to be noted", func() bool {
		h.check(renewed, nil)
		return h.gauge(expiry) == next.Leaf.NotAfter.Unix()
	})
	h.mustAllocate(arena()) // over the stream that the first key opened

	h.control(hubv1.ControlClustersRequest_ACTION_REMOVE, "eu")
	<-eu.streams[0].ended
	wantCode(t, h.speak(reissue(time.Now()), &uplinkv1.AgentMessage{Sequence: 1}), codes.Unauthenticated)
}

func TestAReloadNeverLetsOneCASignForCallersAndClusters(t *testing.T) {
	t.Parallel()
	callers, agents := newOtherCA(t), newOtherCA(t)
	var log logBook
	h := runHubSpied(t, testConfig(t, func(cfg *hub.Config) { cfg.ClientCAFile, cfg.AgentCAFile = callers.file, agents.file }), log.add)
	must(hubv1.NewTokensClient(h.admin).CreateToken(t.Context(), &hubv1.CreateTokenRequest{Name: "ops", Subject: "ops", Role: "admin"}))

	ownFile := filepath.Join(h.cfg.DataDir, "ca.crt")
	for file, stray := range map[string]*otherCA{callers.file: agents, agents.file: callers, ownFile: callers} {
		save(t, file, append(must(os.ReadFile(file)), certPEM(stray.Certificate)...))
	}
	for file, stray := range map[string]*otherCA{callers.file: agents, agents.file: callers, filepath.Join(h.cfg.DataDir, "ca.key"): callers} {
		eventually(t, "a complaint about "+file, func() bool {
			return log.has(fmt.Sprintf("%s: --client-ca-file holds %q, which also signs", file, stray.Leaf.Subject))
		})
	}
	wantCode(t, h.speak(callers.client("eu"), &uplinkv1.AgentMessage{Sequence: 1}), codes.Unauthenticated)
	for ca, want := range map[*otherCA]codes.Code{callers: codes.OK, agents: codes.Unauthenticated} {
		_, err := hubv1.NewViewsClient(h.dial("", ca.client("ops"))).ListClusters(t.Context(), &hubv1.ListClustersRequest{})
		wantCode(t, err, want)
	}
}

func TestAHubRefusesUnsafeSettings(t *testing.T) {
	t.Parallel()
	ca := newOtherCA(t)
	for want, change := range map[string]func(*hub.Config){
		"give callers a CA of their own": func(cfg *hub.Config) { cfg.ClientCAFile, cfg.AgentCAFile = ca.file, ca.file },
		"also signs the clusters'":       func(cfg *hub.Config) { cfg.ClientCAFile = filepath.Join(cfg.DataDir, "ca.crt") },
		"there is no certificate in PEM": func(cfg *hub.Config) { cfg.AgentCAFile = filepath.Join(cfg.DataDir, "admin.token") },
		"--tls-key-file go together":     func(cfg *hub.Config) { cfg.TLSCertFile = ca.file },
	} {
		if err := hub.Run(t.Context(), testConfig(t, change), discard()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}
