// Package placement_test follows policies from the command line to three real clusters.
package placement_test

import (
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protojson"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
	"github.com/regatta-dev/regatta/test/internal/rig"
)

var sandbox *rig.Sandbox

func TestMain(m *testing.M) {
	rig.Main(m, &sandbox, rig.Options{Clusters: []string{"ap", "eu", "us"}, Hubs: 1, AgentArgs: []string{"--unschedulable-after=1s"}})
}

const (
	threeSpare = "capacity: {buffer: 3, maxReplicas: 30}"
	onlyInEU   = "capacity: {buffer: 2, maxReplicas: 30}, placement: {regions: {eu: 1}}"
)

// game is one test's GlobalFleet, named arena in a namespace of its own.
type game struct {
	t  *testing.T
	ns string
}

func newGame(t *testing.T) game {
	t.Helper()
	rig.Eventually(t, func() error { return allConnected(t) }) // an earlier test may have restarted the hub
	g := game{t: t, ns: sandbox.Namespace(t)}
	t.Cleanup(func() {
		// The test's own context has ended by now.
		cmd := exec.Command(rig.Program("regatta"), "delete", "-f", "-") //nolint:noctx // the CLI bounds its own calls
		cmd.Env, cmd.Stdin = sandbox.Environment(), strings.NewReader(g.policy("v1", threeSpare))
		if _, err := rig.Output(cmd); err != nil {
			t.Error(err)
		}
	})
	return g
}

func allConnected(t *testing.T) error {
	var reply hubv1.ListClustersResponse
	if err := protojson.Unmarshal([]byte(sandbox.CLI(t, "get", "clusters", "-o", "json")), &reply); err != nil {
		return err
	}
	if up := slices.DeleteFunc(reply.GetClusters(), func(c *hubv1.Cluster) bool { return !c.GetUp() }); len(up) < len(sandbox.Clusters()) {
		return fmt.Errorf("only %d clusters are connected", len(up))
	}
	return nil
}

// template never becomes Ready if its image is "broken".
func template(image string) string {
	var annotations string
	if image == "broken" {
		annotations = rig.ReadyAfter + ": never"
	}
	return fmt.Sprintf(`{spec: {ports: [{containerPort: 7654}],
    template: {metadata: {annotations: {%s}}, spec: {containers: [{name: game, image: %s}]}}}}`, annotations, image)
}

func (g game) policy(image, spec string) string {
	return fmt.Sprintf(`{apiVersion: regatta.dev/v1, kind: GlobalFleet, metadata: {name: arena, namespace: %s},
  spec: {fleet: {template: %s}, %s}}`, g.ns, template(image), spec)
}

// try runs a command that reads policies from standard input.
func (g game) try(policies string, args ...string) (string, error) {
	cmd := sandbox.Command(g.t, append(args, "-f", "-")...)
	cmd.Stdin = strings.NewReader(policies)
	return rig.Output(cmd)
}

func (g game) run(policies string, args ...string) string {
	g.t.Helper()
	out, err := g.try(policies, args...)
	if err != nil {
		g.t.Fatal(err)
	}
	return out
}

func (g game) apply(image, spec string) string {
	g.t.Helper()
	return g.run(g.policy(image, spec), "apply")
}

func (g game) status() (*hubv1.GlobalFleet, error) {
	out, err := sandbox.TryCLI(g.t, "get", "globalfleets", "arena", "-n", g.ns, "-o", "json")
	if err != nil {
		return nil, err
	}
	var reply hubv1.ListGlobalFleetsResponse
	if err := protojson.Unmarshal([]byte(out), &reply); err != nil {
		return nil, err
	}
	return reply.GetGlobalFleets()[0], nil
}

// reads checks the GlobalFleet's state, and that its status mentions each of the words.
func (g game) reads(state string, words ...string) func() error {
	return func() error {
		status, err := g.status()
		if err != nil {
			return err
		}
		ok := status.GetState() == state
		for _, word := range words {
			ok = ok && strings.Contains(status.String(), word)
		}
		if status.Spec = nil; !ok {
			return fmt.Errorf("want %s with %q, got %v", state, words, status)
		}
		return nil
	}
}

func (g game) isGone() error {
	if _, err := g.status(); err == nil || !strings.Contains(err.Error(), "no GlobalFleet") {
		return errors.Join(errors.New("the GlobalFleet is still there"), err)
	}
	return nil
}

// has checks the live servers of all clusters, written as "eu: v1 Allocated 1, v1 Ready 2; us: ...".
func (g game) has(want string) func() error {
	return func() error {
		var clusters []string
		for _, cluster := range sandbox.Clusters() {
			tally, err := g.tally(cluster)
			if err != nil {
				return err
			} else if tally != "" {
				clusters = append(clusters, cluster.Name+": "+tally)
			}
		}
		if got := strings.Join(clusters, "; "); got != want {
			return fmt.Errorf("the servers are %q, want %q", got, want)
		}
		return nil
	}
}

func (g game) tally(cluster *rig.Cluster) (string, error) {
	var servers agonesv1.GameServerList
	if err := cluster.List(g.t.Context(), &servers, client.InNamespace(g.ns)); err != nil {
		return "", err
	}
	counts := map[string]int{}
	for _, gs := range servers.Items {
		if !gs.Terminating() {
			counts[gs.Spec.Template.Spec.Containers[0].Image+" "+string(gs.Status.State)]++
		}
	}
	var parts []string
	for _, kind := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprint(kind, " ", counts[kind]))
	}
	return strings.Join(parts, ", "), nil
}

// startMatch allocates in a cluster, past the hub, and returns the server's name.
func (g game) startMatch(cluster string) string {
	g.t.Helper()
	sandbox.Cluster(cluster).AwaitAgent(g.t)
	const allocation = "{apiVersion: allocation.agones.dev/v1, kind: GameServerAllocation, spec: {selectors: [{matchLabels: {agones.dev/fleet: arena}}]}}"
	name, err := sandbox.Cluster(cluster).TryKubectl(g.t, "---\n"+allocation, "create", "-n", g.ns, "-f", "-", "-o", "jsonpath={.status.gameServerName}")
	if err != nil || name == "" {
		g.t.Fatalf("no server in %s: %v", cluster, err)
	}
	return name
}

func (g game) key() client.ObjectKey { return client.ObjectKey{Namespace: g.ns, Name: "arena"} }

func exitCode(err error) int {
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode()
	}
	return 0
}
