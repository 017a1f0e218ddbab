//go:build kubelet && linux

package node

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/regatta-dev/regatta/test/internal/rig"
)

// These stages follow docs/guides/migrating.md, with a chart that stands in for Agones's.

const inAgonesNamespace = "--namespace=agones-system"

const podsWithRegattasSidecar = `{range .items[?(@.metadata.annotations.regatta\.dev/agent-ca)]}{.metadata.namespace}/{.metadata.name}{"\n"}{end}`

// oldMatch is a server in play. Its sidecar is in local mode, so it is unknown to the agent as Agones's is.
const oldMatch = `{apiVersion: agones.dev/v1, kind: GameServer, metadata: {name: old, finalizers: [agones.dev/controller]},
  spec: {container: game, scheduling: Packed, eviction: {safe: Never}, template: {spec: {containers: [{name: game, image: game}]}},
    ports: [{name: default, container: game, containerPort: 7654, hostPort: 7777, portPolicy: Dynamic, protocol: UDP, range: default}]},
  status: {state: Allocated, nodeName: ` + nodeName + `, address: ` + nodeIP + `, ports: [{name: default, port: 7777}]}}`

const oldPod = `{apiVersion: v1, kind: Pod,
  metadata: {name: old, labels: {agones.dev/role: gameserver, agones.dev/gameserver: old}, annotations: {agones.dev/container: game},
    ownerReferences: [{apiVersion: agones.dev/v1, kind: GameServer, name: old, uid: %s, controller: true}]},
  spec: {serviceAccountName: agones-sdk, restartPolicy: Never,
    initContainers: [{name: agones-gameserver-sidecar, image: "regatta-sidecar:%s", args: [--local], restartPolicy: Always}],
    containers: [{name: game, image: "regatta-example-game:%[2]s", ports: [{containerPort: 7654, hostPort: 7777, protocol: UDP}]}]}}`

// agonesChart returns the stand-in, with CRDs that its uninstall would delete.
func agonesChart(t *testing.T) string {
	chart := t.TempDir()
	must(t, os.CopyFS(chart, os.DirFS("testdata/agones")))
	must(t, os.CopyFS(filepath.Join(chart, "templates"), os.DirFS(inCheckout(agentChart+"/manifests/crds"))))
	return chart
}

func (c *cluster) playUnderAgones(t *testing.T) {
	// Most installations were made by Helm 3, which applies on the client's side.
	run(t, "helm", "install", "agones", agonesChart(t), inAgonesNamespace, "--create-namespace", "--server-side=false")
	c.addAllocatorSecrets(t, inAgonesNamespace)
	run(t, "kubectl", "wait", "--for=condition=Established", "crd/gameservers.agones.dev")
	uid, err := try(t, oldMatch, "kubectl", "create", "--filename=-", "--output=jsonpath={.metadata.uid}")
	must(t, err)
	_, err = try(t, fmt.Sprintf(oldPod, uid, c.version), "kubectl", "create", "--filename=-")
	must(t, err)
	run(t, "kubectl", "wait", "--for=condition=Ready", "pod/old", "--timeout="+rig.Timeout.String())
	c.wantOldMatch(t)
}

func (c *cluster) wantOldMatch(t *testing.T) {
	t.Helper()
	say(t, addressOf(c.await(t, c.game("old"), "Allocated", "")), "still there?")
	if !may(t, "default:agones-sdk", "patch", "gameservers") {
		t.Error("Agones's sidecar has lost its rights")
	}
}

func (c *cluster) moveFromAgones(t *testing.T) {
	c.playUnderAgones(t)
	report, err := try(t, "", "regatta", "migrate", "check")
	if err == nil || !strings.Contains(report, "The Helm release agones-system/agones owns the CRDs") {
		t.Errorf("under Agones, the check ended with %v and printed:\n%s", err, report)
	}

	run(t, "kubectl", "delete", "secret", inAgonesNamespace, "--selector=owner=helm,name=agones")
	run(t, "kubectl", "scale", "deployment", inAgonesNamespace, "agones-controller", "agones-extensions", "agones-allocator", "--replicas=0")
	run(t, "kubectl", "delete", "mutatingwebhookconfiguration", "agones-mutation-webhook", "zzz-agones-mutation-webhook")
	run(t, "kubectl", "delete", "validatingwebhookconfiguration", "agones-validation-webhook")
	until(t, "regatta", "migrate", "check")
	run(t, "helm", "install", "regatta-agent", agentChart, inAgonesNamespace, "--values=test/node/testdata/agones-names.yaml",
		"--take-ownership", "--force-conflicts", "--set=agones.sidecarsRunning=true", "--set=agones.namespaces={default}")
	c.awaitAgent(t, inAgonesNamespace)

	c.wantOldMatch(t)
	c.callAgonesNames(t, "agones-system")
	say(t, addressOf(c.startMatch(t, c.game("new"))), "hello")
}

func (c *cluster) moveBackToAgones(t *testing.T) {
	run(t, "helm", "uninstall", "regatta-agent", inAgonesNamespace)
	manifests := run(t, "helm", "template", "agones", agonesChart(t), inAgonesNamespace, "--show-only=templates/objects.yaml")
	if _, err := try(t, manifests, "kubectl", "apply", "--server-side", "--force-conflicts", "--dry-run=server", "--filename=-"); err == nil || !strings.Contains(err.Error(), "duplicate entries") {
		t.Errorf("applied server-side, the stand-in gave %v; want it refused, as Agones's chart is", err)
	}
	run(t, "helm", "install", "agones", agonesChart(t), inAgonesNamespace, "--server-side=false", "--take-ownership")
	run(t, "kubectl", inAgonesNamespace, "wait", "--for=jsonpath={.status.readyReplicas}=1", "deployment/agones-controller", "--timeout="+rig.Timeout.String())
	if left := run(t, "kubectl", "get", "pods", "--all-namespaces", "--output=jsonpath="+podsWithRegattasSidecar); !strings.Contains(left, "default/new") || strings.Contains(left, "default/old") {
		t.Errorf("the Pods with Regatta's sidecar are %q, want the new match and not the old", left)
	}

	c.wantOldMatch(t)
	say(t, addressOf(c.await(t, c.game("new"), "Allocated", "")), "still there?")
}
