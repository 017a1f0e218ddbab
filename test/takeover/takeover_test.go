// Package takeover_test moves a cluster from Agones to the agent. Agones itself is not
// here: the tests store objects as it does, while the agent is stopped.
package takeover_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	"github.com/regatta-dev/regatta/test/internal/rig"
)

var sandbox *rig.Sandbox

func TestMain(m *testing.M) {
	rig.Main(m, &sandbox, rig.Options{NodesPerCluster: 1, AgentArgs: []string{"--min-port=7100", "--max-port=7103"}})
}

// store creates an object past admission, and returns its UID.
func store(t *testing.T, ns, manifest string) string {
	t.Helper()
	uid, err := sandbox.Cluster("eu").TryKubectl(t, manifest, "create", "-n", ns, "-f", "-", "-o", "jsonpath={.metadata.uid}",
		"--as=system:serviceaccount:regatta-system:regatta-agent", "--as-group=system:masters")
	if err != nil {
		t.Fatal(err)
	}
	return uid
}

func ownedBy(kind, name, uid string) string {
	return fmt.Sprintf("ownerReferences: [{apiVersion: agones.dev/v1, kind: %s, name: %s, uid: %s, controller: true, blockOwnerDeletion: true}]", kind, name, uid)
}

// storeFleet stores a Fleet with a server and a running Pod in each state given.
func storeFleet(t *testing.T, ns string, states ...agonesv1.GameServerState) {
	t.Helper()
	cluster := sandbox.Cluster("eu")
	const pod = "template: {metadata: {}, spec: {containers: [{name: game, image: 'game:1', resources: {}}]}}"
	spec := fmt.Sprintf(`replicas: %d, scheduling: Packed, template: {metadata: {labels: {build: "1"}},
  spec: {health: {}, sdkServer: {}, immutableReplicas: 1, ports: [{name: default, containerPort: 7654}], %s}}`, len(states), pod)
	fleet := store(t, ns, fmt.Sprintf(`{apiVersion: agones.dev/v1, kind: Fleet, metadata: {name: old, annotations: {agones.dev/sdk-version: 1.60.0}},
  spec: {%s, strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 25%%, maxUnavailable: 25%%}}}}`, spec))
	set := store(t, ns, fmt.Sprintf(`{apiVersion: agones.dev/v1, kind: GameServerSet,
  metadata: {name: old-set, labels: {agones.dev/fleet: old, build: "1"}, %s}, spec: {%s}}`, ownedBy("Fleet", "old", fleet), spec))
	address := cluster.Kubectl(t, "get", "node", "node-eu-1", "-o", `jsonpath={.status.addresses[?(@.type=="InternalIP")].address}`)

	for i, state := range states {
		name, port := fmt.Sprint("old-", i), 7100+i
		server := store(t, ns, fmt.Sprintf(`{apiVersion: agones.dev/v1, kind: GameServer,
  metadata: {name: %s, finalizers: [agones.dev/controller], labels: {agones.dev/fleet: old, agones.dev/gameserverset: old-set, build: "1"}, %s},
  spec: {container: game, scheduling: Packed, eviction: {safe: Never}, %s,
    ports: [{name: default, container: game, containerPort: 7654, hostPort: %d, portPolicy: Dynamic, protocol: UDP, range: default}]},
  status: {state: %s, nodeName: node-eu-1, address: %s, addresses: [{type: InternalIP, address: %[6]s}],
    ports: [{name: default, port: %[4]d}], players: null, reservedUntil: null}}`, name, ownedBy("GameServerSet", "old-set", set), pod, port, state, address))
		store(t, ns, fmt.Sprintf(`{apiVersion: v1, kind: Pod,
  metadata: {name: %s, labels: {agones.dev/role: gameserver, agones.dev/gameserver: %[1]s}, annotations: {agones.dev/container: game}, %s},
  spec: {nodeName: node-eu-1, restartPolicy: Never, containers: [{name: game, image: 'game:1', ports: [{containerPort: 7654, hostPort: %d, protocol: UDP}]}]}}`,
			name, ownedBy("GameServer", name, server), port))
	}
	cluster.Kubectl(t, "wait", "pods", "--all", "-n", ns, "--for=condition=Ready", "--timeout=2m")
}

// expectServers checks each server's "state port", in the order of their ports.
func expectServers(t *testing.T, ns string, want ...string) func() error {
	return func() error {
		var list agonesv1.GameServerList
		if err := sandbox.Cluster("eu").List(t.Context(), &list, client.InNamespace(ns)); err != nil {
			return err
		}
		var got []string
		for _, gs := range list.Items {
			got = append(got, fmt.Sprint(gs.Spec.Ports[0].HostPort, " ", gs.Status.State, " ", gs.Labels[agonesv1.LabelGameServerSet]))
		}
		if slices.Sort(got); !slices.Equal(got, want) {
			return fmt.Errorf("the servers are %q, want %q", got, want)
		}
		return nil
	}
}

func TestTheAgentAdoptsWhatAgonesLeft(t *testing.T) {
	cluster, ns := sandbox.Cluster("eu"), sandbox.Namespace(t)
	sandbox.Kill(t, "agent-eu")
	storeFleet(t, ns, agonesv1.StateAllocated, agonesv1.StateReserved, agonesv1.StateScheduled)
	pods := func() string {
		return cluster.Kubectl(t, "get", "pods", "-n", ns, "-o", "jsonpath={.items[*].metadata.uid}")
	}
	before := pods()
	sandbox.Start(t, "agent-eu")

	cluster.Kubectl(t, "wait", "fleet/old", "-n", ns, "--for=jsonpath={.status.allocatedReplicas}=1", "--timeout=2m")
	rig.Consistently(t, 3*time.Second, expectServers(t, ns, "7100 Allocated old-set", "7101 Reserved old-set", "7102 Scheduled old-set"))
	if sets := cluster.Kubectl(t, "get", "gss", "-n", ns, "-o", "jsonpath={.items[*].metadata.name}"); sets != "old-set" || pods() != before {
		t.Errorf("the sets are %q, and the Pods went from %s to %s", sets, before, pods())
	}

	// Agones's sidecars write the state themselves.
	write := func(name, state string) {
		cluster.Kubectl(t, "patch", "gs", name, "-n", ns, "--type=merge", "-p", `{"status":{"state":"`+state+`"}}`)
	}
	write("old-2", "RequestReady")
	cluster.Kubectl(t, "scale", "fleet/old", "-n", ns, "--replicas=4")
	rig.Eventually(t, expectServers(t, ns, "7100 Allocated old-set", "7101 Reserved old-set", "7102 Ready old-set", "7103 Ready old-set"))
	cluster.Kubectl(t, "scale", "fleet/old", "-n", ns, "--replicas=0")
	rig.Eventually(t, expectServers(t, ns, "7100 Allocated old-set", "7101 Reserved old-set"))

	if report := sandbox.CLI(t, "migrate", "check"); !strings.Contains(report, "Kubernetes rights: 2.") || !strings.Contains(report, "from 7100 to 7101") {
		t.Errorf("with two of Agones's sidecars left, the check printed:\n%s", report)
	}
	write("old-0", "Shutdown")
	write("old-1", "Shutdown")
	rig.Eventually(t, expectServers(t, ns))
}

func TestTheCheckAndTheAgentRefuseAClusterThatAgonesStillHolds(t *testing.T) {
	cluster, ns := sandbox.Cluster("eu"), sandbox.Namespace(t)
	store(t, ns, `{apiVersion: v1, kind: Pod, metadata: {name: agones-controller-1, labels: {agones.dev/role: controller}},
  spec: {containers: [{name: controller, image: controller}]}}`)
	store(t, ns, `{apiVersion: v1, kind: Secret, metadata: {name: release, labels: {owner: helm, name: games}}}`)
	store(t, ns, `{apiVersion: autoscaling.agones.dev/v1, kind: FleetAutoscaler, metadata: {name: plugin}, spec: {fleetName: old, policy: {type: Wasm, wasm: {}}}}`)
	store(t, ns, `{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: agones-validation-webhook},
  webhooks: [{name: validations.agones.dev, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {service: {namespace: none, name: agones-controller-service}}}]}`)
	store(t, ns, `{apiVersion: multicluster.agones.dev/v1, kind: GameServerAllocationPolicy, metadata: {name: far},
  spec: {priority: 1, weight: 1, connectionInfo: {namespace: default, secretName: client}}}`)
	store(t, ns, `{apiVersion: agones.dev/v1, kind: Fleet, metadata: {name: windows},
  spec: {template: {spec: {template: {spec: {nodeSelector: {kubernetes.io/os: windows}, containers: [{name: game, image: game}]}}}}}}`)
	cluster.Kubectl(t, "annotate", "crd", "fleets.agones.dev", "meta.helm.sh/release-name=games", "meta.helm.sh/release-namespace="+ns)

	report, err := sandbox.TryCLI(t, "migrate", "check")
	if err == nil {
		t.Error("the check passed")
	}
	for _, want := range []string{
		"does not offer the Wasm policy", "Helm release " + ns + "/games", ns + "/agones-controller-1",
		"BLOCKS  These run on Windows", "Fleet " + ns + "/windows",
		"agones-validation-webhook", "allocationPolicies.namespaces={" + ns + "}",
	} {
		if !strings.Contains(report, want) {
			t.Errorf("the check does not mention %q:\n%s", want, report)
		}
	}
	_, err = sandbox.TryCLI(t, "agent", "--kubeconfig="+filepath.Join(sandbox.Dir, "data", "clusters", "eu", "agent.kubeconfig"),
		"--api-listen=127.0.0.1:0", "--sidecar-listen=127.0.0.1:0", "--http-listen=127.0.0.1:0")
	if err == nil || !strings.Contains(err.Error(), "still runs Agones ("+ns+"/agones-controller-1)") {
		t.Errorf("the agent ended with %v, want a refusal that names the Pod", err)
	}

	// Each remedy that is a command works as printed.
	for line := range strings.Lines(report) {
		if _, command, ok := strings.Cut(line, ": kubectl "); ok {
			cluster.Kubectl(t, strings.Fields(command)...)
		}
	}
	cluster.Kubectl(t, "delete", "fas/plugin", "fleet/windows", "-n", ns)
	if err := cluster.DeleteAllOf(t.Context(), &corev1.Pod{}, client.InNamespace(ns), client.GracePeriodSeconds(0)); err != nil {
		t.Fatal(err)
	}
	if report := sandbox.CLI(t, "migrate", "check", "-o", "json"); strings.Contains(report, `"blocking": true`) {
		t.Errorf("after the remedies the check printed:\n%s", report)
	}
}
