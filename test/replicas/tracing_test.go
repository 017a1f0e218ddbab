package replicas_test

import (
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"google.golang.org/grpc/metadata"
	"k8s.io/client-go/rest"

	"github.com/regatta-dev/regatta/test/internal/rig"
)

// Parts of the way from a caller's span to the write, as patterns.
const (
	callersSpan = "b7ad6b7169203331"
	relay       = " > hub: relay"
	throughHub  = " > hub: allocate > hub: ask cluster(" + relay + ")? > agent: allocate"
	toLeader    = " > agent: allocate > agent: regatta.replica.v1.ForwardService/Allocate > agent: allocate for follower"
	toHub       = " > agent: regatta.uplink.v1.Uplink/Allocate"
	write       = " > agent: write GameServer"
)

// trace is a caller's, and its id also serves as the request's.
type trace string

func newTrace() trace {
	id := make([]byte, 16)
	_, _ = rand.Read(id) // never fails
	return trace(hex.EncodeToString(id))
}

func (id trace) parent() string { return "00-" + string(id) + "-" + callersSpan + "-01" }

// await returns the first path from the caller's span that matches.
func (id trace) await(t *testing.T, pattern string) (path string) {
	t.Helper()
	want := regexp.MustCompile("^" + callersSpan + pattern + "$")
	rig.Eventually(t, func() error {
		paths := traces.paths(string(id))
		i := slices.IndexFunc(paths, want.MatchString)
		if i < 0 {
			return fmt.Errorf("no span is at %s; the trace has\n%s", want, strings.Join(paths, "\n"))
		}
		path = paths[i]
		return nil
	})
	return path
}

func (id trace) awaitLogged(t *testing.T, component string) {
	t.Helper()
	line := regexp.MustCompile(fmt.Sprintf(`"traceId":"%s".*"requestId":"%[1]s".*"result":"ALLOCATED"`, id))
	rig.Eventually(t, func() error {
		if !line.MatchString(sandbox.Logs(t, component)) {
			return fmt.Errorf("%s has not logged %s", component, line)
		}
		return nil
	})
}

// post allocates over HTTP within a new trace, and repeats the request until it is served.
func post(t *testing.T, client *http.Client, url, body string) trace {
	t.Helper()
	id := newTrace()
	rig.Eventually(t, func() error {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, url, strings.NewReader(body))
		if err != nil {
			return err
		}
		request.Header = http.Header{"Content-Type": {"application/json"}, "Traceparent": {id.parent()}, "Idempotency-Key": {string(id)}}
		if strings.HasSuffix(url, "/v1/allocate") {
			request.Header.Set("Authorization", "Bearer "+sandbox.AdminToken(t))
		}
		response, err := client.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if answer, _ := io.ReadAll(response.Body); !strings.Contains(string(answer), `"arena-`) {
			return fmt.Errorf("%s: %s", response.Status, answer)
		}
		return nil
	})
	return id
}

func TestAnAllocationAtTheHubIsOneTraceDownToTheWrite(t *testing.T) {
	m, relayed := newMatchmaker(t, readyFleet(t, 4), rig.Timeout), 0
	for replica := range hubs {
		id := newTrace()
		if _, err := m.allocate(metadata.AppendToOutgoingContext(t.Context(), "traceparent", id.parent()), replica, string(id)); err != nil {
			t.Fatal(err)
		}
		relayed += strings.Count(id.await(t, throughHub+write), relay)
		id.await(t, " > hub: allocate > hub: store answer")
	}
	if relayed == 0 {
		t.Error("no trace passed through the replica that holds the cluster's stream")
	}

	client := &http.Client{Transport: &http.Transport{TLSClientConfig: sandbox.HubTLS(t)}}
	defer client.CloseIdleConnections()
	id := post(t, client, "https://"+sandbox.Address(t, "hub-2", "api")+"/v1/allocate", fmt.Sprintf(`{"namespace": %q, "fleet": "arena"}`, m.namespace))
	id.await(t, throughHub+write)
	id.awaitLogged(t, "hub-2")
}

func TestAnAllocationAtAFollowingAgentIsOneTraceDownToTheWrite(t *testing.T) {
	for _, variable := range traces.environment() { // for the second agent
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
	// If a busy machine cost the leader its lease, the requests would take another way.
	leader, ns, cluster := startLeader(t, "--lease-duration=30s"), readyFleet(t, 2), sandbox.Cluster("eu")

	kube, err := rest.HTTPClientFor(cluster.Config)
	if err != nil {
		t.Fatal(err)
	}
	id := post(t, kube, cluster.Config.Host+"/apis/allocation.agones.dev/v1/namespaces/"+ns+"/gameserverallocations",
		`{"apiVersion": "allocation.agones.dev/v1", "kind": "GameServerAllocation"}`)
	id.await(t, toLeader+write)
	id.awaitLogged(t, "agent-eu")

	id = post(t, http.DefaultClient, "http://"+sandbox.Address(t, "agent-eu", "allocator")+"/gameserverallocation",
		fmt.Sprintf(`{"namespace": %q, "multiClusterSetting": {"enabled": true}}`, ns))
	id.await(t, toLeader+toHub+throughHub+write)

	if err := leader.Process.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	awaitLeader(t, "agent-1")
}
