// Package replicas_test takes replicas of the hub and of the agent away while
// callers allocate. The hub's three share an external etcd, over mutual TLS.
package replicas_test

import (
	"fmt"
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
	traces = startCollector()
	rig.Main(m, &sandbox, rig.Options{
		Hubs: len(hubs), Environment: traces.environment(),
		AgentArgs: []string{leaseFlag, "--allocator-listen={address:allocator}", "--allocator-security=none", "--pprof"},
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

// theOne returns the only replica that has logged began, and has since neither logged ended nor restarted.
func theOne(t testing.TB, began, ended string) string {
	t.Helper()
	var found []string
	rig.Eventually(t, func() error {
		found = nil
		for _, hub := range hubs {
			log := sandbox.Logs(t, hub)
			if strings.LastIndex(log, began) > max(strings.LastIndex(log, ended), strings.LastIndex(log, "looking for other replicas")) {
				found = append(found, hub)
			}
		}
		if len(found) != 1 {
			return fmt.Errorf("%q is the last word of %v, want one replica", began, found)
		}
		return nil
	})
	return found[0]
}

func holder(t testing.TB) string {
	t.Helper()
	return theOne(t, "cluster connected", "cluster disconnected")
}

func placer(t testing.TB) string {
	t.Helper()
	return theOne(t, "this hub now places fleets", "standing for election again")
}
