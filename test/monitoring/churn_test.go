package monitoring_test

import (
	"flag"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.etcd.io/etcd/client/pkg/v3/transport"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/regatta-dev/regatta/test/internal/rig"
)

var churned = flag.Int("fleets", 20, "how many GlobalFleets come and go")

const perWave = 10

func TestFleetsComeAndGoAndLeaveNothing(t *testing.T) {
	t.Parallel()
	sandbox := rig.Start(t, rig.Options{
		Hubs: 1, HubArgs: []string{"--pprof"}, AgentArgs: []string{"--pprof", "--request-id-window=2s"},
	})
	g := newGame(t, sandbox)
	etcd := dialEtcd(t, sandbox)
	began := g.traces(etcd)
	settle := func() {
		rig.Eventually(t, func() error {
			if diff := cmp.Diff(began, g.traces(etcd)); diff != "" {
				return fmt.Errorf("the fleets have left something (+):\n%s", diff)
			}
			return nil
		})
	}
	g.useAndDelete("first") // what is made on first use is no leak
	settle()
	objects := map[string]int{"hub-1": g.heapObjects("hub-1"), "agent-eu": g.heapObjects("agent-eu")}

	for wave := range *churned / perWave {
		g.useAndDelete(fmt.Sprint("wave-", wave))
	}
	settle()
	// No bound holds yet: an agent reports each removal for ten minutes, and keeps its latest events to fold repeats.
	for component, before := range objects {
		t.Logf("%s held %d objects, and holds %d", component, before, g.heapObjects(component))
	}
}

// useAndDelete places a wave of fleets, plays a match on each, and deletes them.
func (g game) useAndDelete(wave string) {
	var policies strings.Builder
	for i := range perWave {
		policies.WriteString(g.globalFleet(fmt.Sprint(wave, "-", i), "capacity: {buffer: 1, maxReplicas: 1}"))
	}
	g.send("apply", policies.String())
	for i := range perWave {
		g.allocate(fmt.Sprint(wave, "-", i), "")
	}
	g.send("delete", policies.String())
	g.sandbox.Cluster("eu").Kubectl(g.t, "delete", "gameservers", "--all", "--wait=false", "--ignore-not-found", "-n", g.ns)
}

// traces lists the series that name a namespace, the hub's keys, and the cluster's objects.
func (g game) traces(etcd *clientv3.Client) (all []string) {
	for line := range strings.Lines(g.sandbox.Metrics(g.t, "hub-1") + g.sandbox.Metrics(g.t, "agent-eu")) {
		if strings.Contains(line, g.ns) {
			all = append(all, line)
		}
	}
	stored, err := etcd.Get(g.t.Context(), "/regatta/", clientv3.WithPrefix(), clientv3.WithKeysOnly())
	if err != nil {
		g.t.Fatal(err)
	}
	for _, kv := range stored.Kvs {
		// These come and go with time, not with fleets.
		if key := string(kv.Key); !regexp.MustCompile(`^/regatta/(election|joins|receipts|views)/`).MatchString(key) {
			all = append(all, key)
		}
	}
	cluster := g.sandbox.Cluster("eu")
	all = append(all, strings.Fields(cluster.Kubectl(g.t, "get", "fleets,fleetautoscalers,gameserversets,gameservers,pods", "-n", g.ns, "-o", "name"))...)
	all = append(all, strings.Fields(cluster.Kubectl(g.t, "get", "configmaps", "-A", "-l", "regatta.dev/global-fleet", "-o", "name"))...)
	slices.Sort(all)
	return all
}

func dialEtcd(t *testing.T, sandbox *rig.Sandbox) *clientv3.Client {
	file := func(name string) string { return filepath.Join(sandbox.Dir, "data", "hub-etcd", name) }
	config, err := transport.TLSInfo{TrustedCAFile: file("ca.crt"), CertFile: file("client.crt"), KeyFile: file("client.key")}.ClientConfig()
	if err != nil {
		t.Fatal(err)
	}
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{sandbox.Address(t, "etcd", "api")}, TLS: config})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = client.Close() })
	return client
}

// heapObjects returns how many objects a program holds after a collection.
func (g game) heapObjects(component string) int {
	address := "http://" + g.sandbox.Address(g.t, component, "http") + "/debug/pprof/heap?gc=1&debug=1"
	request, err := http.NewRequestWithContext(g.t.Context(), http.MethodGet, address, nil)
	if err != nil {
		g.t.Fatal(err)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		g.t.Fatal(err)
	}
	defer response.Body.Close()
	profile, err := io.ReadAll(response.Body)
	found := regexp.MustCompile(`# HeapObjects = (\d+)`).FindSubmatch(profile)
	if err != nil || found == nil {
		g.t.Fatalf("no heap profile from %s: %v", component, err)
	}
	objects, _ := strconv.Atoi(string(found[1])) // it is all digits
	return objects
}
