package hub_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/status"

	"github.com/regatta-dev/regatta/hub"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

const namespace = "games"

// testHub is a real hub, in this process.
type testHub struct {
	t                    *testing.T
	cfg                  hub.Config
	address, httpAddress string
	roots                *x509.CertPool
	adminToken           string
	admin                *grpc.ClientConn
	stop                 func()
}

// startHub starts a hub whose clocks are too slow to fire on a loaded machine,
// unless a change says otherwise.
func startHub(t *testing.T, changes ...func(*hub.Config)) *testHub {
	t.Helper()
	return runHub(t, testConfig(t, changes...))
}

func testConfig(t *testing.T, changes ...func(*hub.Config)) hub.Config {
	cfg := hub.DefaultConfig()
	cfg.Listen, cfg.HTTPListen, cfg.DataDir = "127.0.0.1:0", "127.0.0.1:0", t.TempDir()
	cfg.SilentAfter, cfg.AttemptTimeout, cfg.EtcdTimeout, cfg.RetryGrace = time.Minute, time.Minute, time.Minute, time.Minute
	cfg.HandoverGrace = 0
	for _, change := range changes {
		change(&cfg)
	}
	return cfg
}

func runHub(t *testing.T, cfg hub.Config) *testHub {
	t.Helper()
	return runHubSpied(t, cfg, func(string, string) {})
}

// runHubSpied shows spy each attribute that the hub logs.
func runHubSpied(t *testing.T, cfg hub.Config, spy func(key, value string)) *testHub {
	t.Helper()
	return runHubLogged(t, cfg, slog.LevelInfo, spy)
}

func runHubLogged(t *testing.T, cfg hub.Config, level slog.Level, spy func(key, value string)) *testHub {
	t.Helper()
	h := &testHub{t: t, cfg: cfg, roots: x509.NewCertPool()}
	serving, ended := make(chan struct{}), make(chan error, 1)
	log := slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: level, ReplaceAttr: func(_ []string, attr slog.Attr) slog.Attr {
		spy(attr.Key, attr.Value.String())
		switch attr.Key {
		case "address":
			h.address = attr.Value.String()
		case "httpAddress":
			h.httpAddress = attr.Value.String()
			close(serving)
		}
		return attr
	}}))
	ctx, cancel := context.WithCancel(context.WithoutCancel(t.Context()))
	go func() { ended <- hub.Run(ctx, cfg, log) }()
	select {
	case err := <-ended:
		t.Fatalf("the hub did not start: %v", err)
	case <-serving:
	}
	h.stop = sync.OnceFunc(func() {
		cancel()
		if err := <-ended; err != nil {
			t.Errorf("the hub ended with %v", err)
		}
	})
	t.Cleanup(h.stop)
	h.roots.AppendCertsFromPEM(must(os.ReadFile(filepath.Join(cfg.DataDir, "ca.crt"))))
	h.adminToken = strings.TrimSpace(string(must(os.ReadFile(filepath.Join(cfg.DataDir, "admin.token")))))
	h.admin = h.dial(h.adminToken)
	return h
}

func (h *testHub) restart() *testHub {
	h.stop()
	return runHub(h.t, h.cfg)
}

func (h *testHub) dial(token string, certificates ...tls.Certificate) *grpc.ClientConn {
	options := []grpc.DialOption{grpc.WithTransportCredentials(credentials.NewTLS(&tls.Config{RootCAs: h.roots, Certificates: certificates}))}
	if token != "" {
		options = append(options, grpc.WithPerRPCCredentials(bearer(token)))
	}
	conn := must(grpc.NewClient(h.address, options...))
	h.t.Cleanup(func() { _ = conn.Close() })
	return conn
}

type bearer string

func (bearer) RequireTransportSecurity() bool { return true }

func (b bearer) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return map[string]string{"authorization": "Bearer " + string(b)}, nil
}

func (h *testHub) newToken(name, role string, namespaces ...string) string {
	return must(hubv1.NewTokensClient(h.admin).CreateToken(h.t.Context(), &hubv1.CreateTokenRequest{Name: name, Role: role, Namespaces: namespaces})).GetSecret()
}

func (h *testHub) apply(policy string) {
	must(hubv1.NewPolicyServiceClient(h.admin).Apply(h.t.Context(), &hubv1.ApplyRequest{Files: []*hubv1.PolicyFile{{Name: "test.yaml", Text: policy}}}))
}

// applyRoute applies the route "ranked", and puts each cluster in a region of its own name.
func (h *testHub) applyRoute(spec string, clusters ...string) {
	documents := []string{fmt.Sprintf("{apiVersion: regatta.dev/v1, kind: AllocationRoute, metadata: {name: ranked, namespace: %s}, spec: {%s}}", namespace, spec)}
	for _, cluster := range clusters {
		documents = append(documents, fmt.Sprintf("{apiVersion: regatta.dev/v1, kind: Cluster, metadata: {name: %s, labels: {region: %[1]s}}}", cluster))
	}
	h.apply(strings.Join(documents, "\n---\n"))
}

func (h *testHub) control(action hubv1.ControlClustersRequest_Action, cluster string) {
	must(hubv1.NewPolicyServiceClient(h.admin).ControlClusters(h.t.Context(), &hubv1.ControlClustersRequest{Names: []string{cluster}, Action: action}))
}

func (h *testHub) allocate(ctx context.Context, request *hubv1.AllocateRequest) (*hubv1.AllocateResponse, error) {
	return hubv1.NewAllocatorClient(h.admin).Allocate(ctx, request)
}

func (h *testHub) mustAllocate(request *hubv1.AllocateRequest) *hubv1.AllocateResponse {
	h.t.Helper()
	server, err := h.allocate(h.t.Context(), request)
	if err != nil {
		h.t.Fatalf("Allocate(%v): %v", request, err)
	}
	return server
}

func (h *testHub) mustFail(request *hubv1.AllocateRequest, want hubv1.Reason) {
	h.t.Helper()
	if server, err := h.allocate(h.t.Context(), request); hubv1.ReasonOf(err) != want {
		h.t.Fatalf("Allocate(%v) = %v, %v; want %v", request, server, err, want)
	}
}

// answer is how a request ended.
type answer struct {
	server *hubv1.AllocateResponse
	err    error
}

// begin starts a request and does not wait for it.
func (h *testHub) begin(ctx context.Context, request *hubv1.AllocateRequest) <-chan answer {
	done := make(chan answer, 1)
	go func() {
		server, err := h.allocate(ctx, request)
		done <- answer{server, err}
	}()
	return done
}

// eu returns that cluster, or nil if it is not listed.
func (h *testHub) eu() *hubv1.Cluster {
	for _, cluster := range must(hubv1.NewViewsClient(h.admin).ListClusters(h.t.Context(), &hubv1.ListClustersRequest{Name: "eu"})).GetClusters() {
		return cluster
	}
	return nil
}

func (h *testHub) metrics() string {
	response, err := http.DefaultClient.Do(must(http.NewRequestWithContext(h.t.Context(), http.MethodGet, "http://"+h.httpAddress+"/metrics", nil)))
	if err != nil {
		h.t.Fatal(err)
	}
	defer response.Body.Close()
	return string(must(io.ReadAll(response.Body)))
}

func (h *testHub) awaitMetric(line string) {
	h.t.Helper()
	eventually(h.t, "the metric "+line, func() bool { return strings.Contains(h.metrics(), "\n"+line+"\n") })
}

func arena() *hubv1.AllocateRequest {
	return &hubv1.AllocateRequest{Namespace: namespace, Fleet: "arena"}
}

func withID(request *hubv1.AllocateRequest, id string) *hubv1.AllocateRequest {
	request.RequestId = id
	return request
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func wantCode(t *testing.T, err error, want codes.Code) {
	t.Helper()
	if status.Code(err) != want {
		t.Errorf("got %v, want %v", err, want)
	}
}

// must is for the steps that set a test up.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
