//go:build kubelet && linux

package node

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/durationpb"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
	"github.com/regatta-dev/regatta/test/internal/rig"
)

const arena = `
apiVersion: regatta.dev/v1
kind: GlobalFleet
metadata: {name: arena, namespace: default}
spec:
  fleet:
    template:
      spec:
        ports: [{name: default, containerPort: 7654}]
        template:
          spec:
            containers: [{name: game, image: "regatta-example-game:%s"}]
  capacity: {buffer: 2, maxReplicas: 6}
`

func (c *cluster) resumeMatch(t *testing.T) {
	say(t, addressOf(c.firstMatch), "READY")
	c.await(t, c.firstMatch, "Ready", "")
}

// fromArena allocates a server of the placed fleet, through the hub.
func (c *cluster) fromArena(t *testing.T, id string) (gs *agonesv1.GameServer, address string) {
	t.Helper()
	got, err := c.hub.Allocate(t.Context(), &hubv1.AllocateRequest{Namespace: "default", Fleet: "arena", RequestId: id, Wait: durationpb.New(rig.Timeout)}, grpc.WaitForReady(true))
	must(t, err)
	return c.game(got.GetGameServerName()), hostPort(got.GetAddress(), got.GetPorts()[0].GetPort())
}

func (c *cluster) playThroughHub(t *testing.T) {
	_, err := try(t, fmt.Sprintf(arena, c.version), "kubectl", inHub("apply", "-f", "-")...)
	must(t, err)
	gs, address := c.fromArena(t, "first")
	if !strings.HasPrefix(address, nodeIP+":") {
		t.Errorf("the server is at %s, not on its node", address)
	}
	say(t, address, "hello")
	say(t, address, "EXIT")
	c.awaitGone(t, gs)
	c.awaitGone(t, podOf(gs))
}

func (c *cluster) playWithoutDNS(t *testing.T) {
	gs := c.game("nameless")
	gs.Spec.Template.Spec.DNSPolicy = corev1.DNSDefault // the node itself has no name server
	say(t, addressOf(c.launch(t, gs)), "hello")
}

func (c *cluster) crash(t *testing.T) {
	gs := c.startMatch(t, c.game("crash"))
	pod := podOf(gs)
	must(t, c.Get(t.Context(), client.ObjectKeyFromObject(pod), pod))
	container := strings.TrimPrefix(pod.Status.ContainerStatuses[0].ContainerID, "containerd://")
	run(t, "ctr", "--namespace=k8s.io", "tasks", "kill", "--signal=SIGKILL", container)
	c.await(t, gs, "Unhealthy", "Crashed")
}

// strictHealth makes a server Unhealthy after twelve seconds without a ping.
func strictHealth(gs *agonesv1.GameServer) *agonesv1.GameServer {
	gs.Spec.Health = agonesv1.Health{InitialDelaySeconds: 4, PeriodSeconds: 2, FailureThreshold: 4}
	return gs
}

func (c *cluster) hang(t *testing.T) {
	gs := c.launch(t, strictHealth(c.game("hang")))
	say(t, addressOf(gs), "UNHEALTHY")
	c.await(t, gs, "Unhealthy", "HealthCheckFailed")
}

func (c *cluster) startSlowly(t *testing.T) {
	gs := strictHealth(c.game("slow"))
	gs.Spec.Template.Spec.InitContainers = []corev1.Container{{Name: "download", Image: "idle:test", Args: []string{"18s"}}}
	gs = c.launch(t, gs) // Unhealthy is final, so a server that gets Ready never was
	say(t, addressOf(gs), "EXIT")
	c.awaitGone(t, gs)
}

func (c *cluster) evict(t *testing.T) {
	evict := func(gs *agonesv1.GameServer) error {
		return c.SubResource("eviction").Create(t.Context(), podOf(gs), &policyv1.Eviction{})
	}
	willing := c.game("willing")
	willing.Spec.Eviction = &agonesv1.Eviction{Safe: agonesv1.EvictionSafeAlways}
	willing, guarded := c.startMatch(t, willing), c.startMatch(t, c.game("guarded"))

	if err := evict(guarded); !apierrors.IsTooManyRequests(err) {
		t.Fatalf("evicting a match gave %v, not a refusal", err)
	}
	must(t, evict(willing))
	wantEnd(t, c.await(t, willing, "Unhealthy", "PodDeleted"), `"cause":"EVICTED"`)
	say(t, addressOf(guarded), "still there?")
}

// overflowDisk has a Pod evicted before its game starts. Once that runs, the kubelet reports
// this kind of eviction as the game's own exit, which nothing in the Pod tells apart.
func (c *cluster) overflowDisk(t *testing.T) {
	gs := c.game("overflow")
	gs.Spec.Template.Spec.InitContainers = []corev1.Container{{
		Name: "download", Image: "idle:test",
		// The Pod's hosts file alone is over this limit.
		Resources: corev1.ResourceRequirements{Limits: corev1.ResourceList{corev1.ResourceEphemeralStorage: resource.MustParse("1")}},
	}}
	must(t, c.Create(t.Context(), gs))
	c.await(t, gs, "Unhealthy", "PodFailed: Evicted")
}

func (c *cluster) playRestricted(t *testing.T) {
	c.addNamespace(t, "strict", "restricted")
	gs := c.game("strict")
	gs.Namespace = "strict"
	gs.Spec.Ports[0].PortPolicy = agonesv1.PortPolicyNone // the profile forbids host ports
	gs.Spec.Template.Spec.Containers[0].SecurityContext = &corev1.SecurityContext{
		RunAsNonRoot:             new(true),
		AllowPrivilegeEscalation: new(false),
		Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		SeccompProfile:           &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
	}
	gs = c.startMatch(t, gs)
	var address string
	rig.Eventually(t, func() error {
		addresses := c.await(t, gs, "Allocated", "").Status.Addresses
		i := slices.IndexFunc(addresses, func(a corev1.NodeAddress) bool { return a.Type == "PodIP" })
		if i < 0 {
			return fmt.Errorf("there is no PodIP among %v", addresses)
		}
		address = hostPort(addresses[i].Address, gs.Status.Ports[0].Port)
		return nil
	})
	say(t, address, "EXIT")
	c.awaitGone(t, gs)
}

func (c *cluster) drain(t *testing.T) {
	c.addNamespace(t, "drain", "privileged")
	inDrain := func(name string) *agonesv1.GameServer {
		gs := c.game(name)
		gs.Namespace, gs.Spec.Template.Labels = "drain", map[string]string{"drain": "true"}
		return gs
	}
	// Only a server that a set will replace is retired.
	fleet := &agonesv1.Fleet{}
	fleet.Namespace, fleet.Name = "drain", "idle"
	fleet.Spec.Replicas, fleet.Spec.Template.Spec = 1, inDrain("idle").Spec
	must(t, c.Create(t.Context(), fleet))
	run(t, "kubectl", "--namespace=drain", "wait", "--for=jsonpath={.status.readyReplicas}=1", "fleet/idle", "--timeout="+rig.Timeout.String())
	idle := inDrain(run(t, "kubectl", "--namespace=drain", "get", "gameservers", "--output=jsonpath={.items[0].metadata.name}"))
	match := c.startMatch(t, inDrain("match"))

	drained := make(chan error, 1)
	go func() {
		// There is no other node for the agent to move to, so only these Pods are drained.
		_, err := try(t, "", "kubectl", "drain", nodeName, "--pod-selector=drain", "--delete-emptydir-data", "--timeout="+rig.Timeout.String())
		drained <- err
	}()
	c.awaitGone(t, idle)
	rig.Consistently(t, 2*time.Second, func() error {
		if len(drained) > 0 {
			return fmt.Errorf("the drain ended during a match: %w", <-drained)
		}
		say(t, addressOf(match), "still there?")
		return nil
	})
	say(t, addressOf(match), "EXIT")
	must(t, <-drained)
}
