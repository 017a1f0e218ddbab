// Package replicas_test takes replicas of the hub and of the agent away while
// callers allocate. The hub's three share an external etcd, over mutual TLS.
package replicas_test

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
	"github.com/regatta-dev/regatta/test/internal/rig"
)

const (
	leaseFlag = "--lease-duration=8s"
	template  = `template: {spec: {template: {spec: {containers: [{name: game, image: game}]}}}}`
)

var (
	sandbox *rig.Sandbox
	traces  *collector
	hubs    = []string{"hub-1", "hub-2", "hub-3"}
)

func TestMain(m *testing.M) {
	flag.Parse()
	traces = startCollector()
	rig.Main(m, &sandbox, rig.Options{
		Hubs: len(hubs), Environment: traces.environment(),
		NodesPerCluster: 2 + *burst/250, // a node holds 250 Pods
		AgentArgs:       []string{leaseFlag, "--allocator-listen={address:allocator}", "--allocator-security=none", "--pprof"},
		// A busy machine must not look like the loss of etcd, which ids do not outlive.
		HubArgs: []string{"--etcd-timeout=1m"},
	})
}

func hubAddresses(t testing.TB) []string {
	t.Helper()
	var addresses []string
	for _, hub := range hubs {
		addresses = append(addresses, sandbox.Address(t, hub, "api"))
	}
	return addresses
}

// readyFleet returns a new namespace whose Fleet "arena" every hub replica sees Ready.
func readyFleet(t testing.TB, size int) string {
	t.Helper()
	cluster, ns := sandbox.Cluster("eu"), sandbox.Namespace(t)
	cluster.Apply(t, ns, fmt.Sprintf("{apiVersion: agones.dev/v1, kind: Fleet, metadata: {name: arena}, spec: {replicas: %d, %s}}", size, template))
	cluster.Kubectl(t, "wait", "fleet/arena", "-n", ns, fmt.Sprintf("--for=jsonpath={.status.readyReplicas}=%d", size), "--timeout=10m")
	awaitReady(t, ns, size, hubs...)
	return ns
}

func awaitReady(t testing.TB, ns string, want int, at ...string) {
	t.Helper()
	for _, hub := range at {
		views := hubv1.NewViewsClient(sandbox.DialHub(t, hub, sandbox.AdminToken(t)))
		rig.Eventually(t, func() error {
			list, err := views.ListFleets(t.Context(), &hubv1.ListFleetsRequest{Namespace: ns})
			if err == nil && (len(list.GetFleets()) != 1 || int(list.GetFleets()[0].GetCounts().GetReady()) != want) {
				return fmt.Errorf("%s has {%v}, want %d Ready", hub, list, want)
			}
			return err
		})
	}
}

// theOne returns the only replica whose log, since its last start, fits.
func theOne(t testing.TB, what string, fits func(log string) bool) string {
	t.Helper()
	var found []string
	rig.Eventually(t, func() error {
		found = slices.DeleteFunc(slices.Clone(hubs), func(hub string) bool {
			log := sandbox.Logs(t, hub)
			return !fits(log[max(strings.LastIndex(log, "looking for other replicas"), 0):])
		})
		if len(found) != 1 {
			return fmt.Errorf("the replicas that %s are %v, want one", what, found)
		}
		return nil
	})
	return found[0]
}

// holder counts, because a stream's end may be logged after the start of the one that replaced it.
func holder(t testing.TB) string {
	t.Helper()
	return theOne(t, "hold the cluster's stream", func(log string) bool {
		return strings.Count(log, "cluster connected") > strings.Count(log, "cluster disconnected")
	})
}

func placer(t testing.TB) string {
	t.Helper()
	return theOne(t, "place fleets", func(log string) bool {
		return strings.LastIndex(log, "this hub now places fleets") > strings.LastIndex(log, "standing for election again")
	})
}
