//go:build kubelet && linux

package node

import (
	"net/http"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/regatta-dev/regatta/test/internal/rig"
)

// useHostNetwork moves the agent to the node's own network and to another port, under a match, and back.
func (c *cluster) useHostNetwork(t *testing.T) {
	upgrade := func(values string) {
		run(t, "helm", "upgrade", "regatta-agent", agentChart, inAgentNamespace, "--reset-then-reuse-values", "--set="+values)
		c.awaitAgent(t, inAgentNamespace)
		c.awaitOnlyImage(t, "regatta-system", "regatta:next")
	}
	before := c.startMatch(t, c.game("before-host"))
	run(t, "kubectl", "label", "namespace", "regatta-system", "--overwrite", "pod-security.kubernetes.io/enforce=privileged")
	// The node has no name server of its own, so only the cluster's finds the hub.
	upgrade("hostNetwork=true,replicas=1,ports.sidecars=9444,hub.addresses={regatta-hub.regatta-hub.svc.cluster.local:443}")
	if at := run(t, "kubectl", inAgentNamespace, "get", "pods", "--output=jsonpath={.items[*].status.podIP}"); at != nodeIP {
		t.Fatalf("the agent is at %s, not at its node's address", at)
	}
	during := c.startMatch(t, c.game("during-host"))
	c.joinThroughHub(t, during)
	c.endMatch(t, before)
	c.allocateAtAFollower(t)

	// The only node's ports are taken, so a new Pod could never start beside the old one.
	run(t, "kubectl", inAgentNamespace, "rollout", "restart", "deployment/regatta-agent")
	c.awaitAgent(t, inAgentNamespace)

	upgrade("hostNetwork=false,replicas=2,ports.sidecars=8444")
	c.endMatch(t, during)
}

// allocateAtAFollower starts a second replica on the host network. Having no second node, it gives it other ports.
func (c *cluster) allocateAtAFollower(t *testing.T) {
	template := renderOne[appsv1.Deployment](t, "Deployment", agentChart, inAgentNamespace, "--set=hostNetwork=true,shutdownDelaySeconds=0",
		"--set=allocator.enabled=true,allocator.security=none,ports.api=9543,ports.sidecars=9544,ports.allocator=9545,ports.http=9546").Spec.Template
	follower := &corev1.Pod{Spec: template.Spec} // with no labels, no Service leads to it
	follower.Namespace, follower.Name = "regatta-system", "follower"
	must(t, c.Create(t.Context(), follower))
	run(t, "kubectl", inAgentNamespace, "wait", "--for=condition=Ready", "pod/follower", "--timeout="+rig.Timeout.String())

	gs := c.launch(t, c.game("forwarded"))
	answer := post(t, http.DefaultClient, "http://"+hostPort(nodeIP, 9545)+"/gameserverallocation",
		`{"namespace": "default", "gameServerSelectors": [{"matchLabels": {"name": "forwarded"}}]}`)
	if !strings.Contains(answer, gs.Status.Address) {
		t.Errorf("the follower answered %s", answer)
	}
	if leader := run(t, "kubectl", inAgentNamespace, "get", "lease/regatta-agent", "--output=jsonpath={.spec.holderIdentity}"); strings.Contains(leader, follower.Name) {
		t.Errorf("%s leads, so nothing was forwarded", leader)
	}
	must(t, c.Delete(t.Context(), follower))
	c.awaitGone(t, follower)
}
