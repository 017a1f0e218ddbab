//go:build kubelet && linux

package node

import (
	"fmt"
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
)

// These tests read what the charts render for platforms that the node cannot stand in for.

const (
	withEtcd    = "--set=etcd.endpoints={https://etcd:2379}"
	onOpenShift = "--api-versions=security.openshift.io/v1"
)

// renderPod returns the template of a chart's Pods.
func renderPod(t *testing.T, chart string, options ...string) corev1.PodTemplateSpec {
	t.Helper()
	kind := map[string]string{agentChart: "Deployment", hubChart: "StatefulSet"}[chart]
	// A StatefulSet has its template in the same place.
	return renderOne[appsv1.Deployment](t, kind, append(options, chart)...).Spec.Template
}

func TestAPrivateGKEClusterReachesTheAgent(t *testing.T) {
	agent := renderPod(t, agentChart).Spec.Containers[0]
	if !slices.Contains(agent.Args, "--api-listen=:10250") || !slices.Contains(agent.Ports, corev1.ContainerPort{Name: "api", ContainerPort: 10250, Protocol: corev1.ProtocolTCP}) {
		t.Errorf("the agent's API is not on 10250: it has the ports %v and the flags %v", agent.Ports, agent.Args)
	}
}

func TestPodsServeForAsLongAsConnectionsMayCome(t *testing.T) {
	for name, tc := range map[string]struct {
		chart   string
		options []string
		want    int64
	}{
		"an agent with no load balancer": {agentChart, nil, 5},
		"an allocator behind one":        {agentChart, []string{"--set=allocator.enabled=true"}, 120},
		"ping behind one":                {agentChart, []string{"--set=ping.udp.enabled=true"}, 120},
		"an allocator in the cluster":    {agentChart, []string{"--set=allocator.enabled=true,allocator.service.type=ClusterIP"}, 5},
		"an agent told to wait longer":   {agentChart, []string{"--set=shutdownDelaySeconds=300"}, 300},
		"an agent told not to wait":      {agentChart, []string{"--set=allocator.enabled=true,shutdownDelaySeconds=0"}, 0},
		"a lone hub, which none covers":  {hubChart, []string{"--set=service.type=LoadBalancer"}, 0},
		"hubs with no load balancer":     {hubChart, []string{withEtcd, "--set=replicas=3"}, 5},
		"hubs behind one":                {hubChart, []string{withEtcd, "--set=replicas=3,service.type=LoadBalancer"}, 120},
		"hubs told to wait longer":       {hubChart, []string{withEtcd, "--set=replicas=3,shutdownDelaySeconds=300"}, 300},
	} {
		t.Run(name, func(t *testing.T) {
			pod := renderPod(t, tc.chart, tc.options...).Spec
			if server := pod.Containers[0]; tc.chart == hubChart {
				var got int64
				if server.Lifecycle != nil {
					got = server.Lifecycle.PreStop.Sleep.Seconds
				}
				if got != tc.want {
					t.Errorf("the hub is told to stop after %d s, want %d", got, tc.want)
				}
			} else if flag := fmt.Sprintf("--shutdown-delay=%ds", tc.want); !slices.Contains(server.Args, flag) {
				t.Errorf("%s is not among %v", flag, server.Args)
			}
			if got := *pod.TerminationGracePeriodSeconds; got != tc.want+30 {
				t.Errorf("the Pod is killed after %d s, want %d", got, tc.want+30)
			}
		})
	}
}

func TestALoadBalancerHasTimeToFindANewAgent(t *testing.T) {
	if got := renderOne[appsv1.Deployment](t, "Deployment", agentChart, "--set=allocator.enabled=true").Spec.MinReadySeconds; got != 120 {
		t.Errorf("the last old Pod goes %d s after a new one is ready, want 120", got)
	}
}

func TestPodsStayOutOfAMeshUnlessAskedIn(t *testing.T) {
	for _, chart := range []string{agentChart, hubChart} {
		labels := renderPod(t, chart, everyOption(chart)).Labels
		if labels["sidecar.istio.io/inject"] != "false" || labels["istio.io/dataplane-mode"] != "none" {
			t.Errorf("the Pods of %s have the labels %v", chart, labels)
		}
		if labels := renderPod(t, chart, `--set-string=podLabels.sidecar\.istio\.io/inject=true`).Labels; labels["sidecar.istio.io/inject"] != "true" {
			t.Errorf("asked into the mesh, the Pods of %s have the labels %v", chart, labels)
		}
	}
}

func TestNodeAutoscalersSpareOnlyALoneReplica(t *testing.T) {
	for chart, replicated := range map[string][]string{agentChart: nil, hubChart: {withEtcd, "--set=replicas=3"}} {
		lone, several := renderPod(t, chart, "--set=replicas=1").Annotations, renderPod(t, chart, replicated...).Annotations
		for key, spare := range map[string]string{"karpenter.sh/do-not-disrupt": "true", "cluster-autoscaler.kubernetes.io/safe-to-evict": "false"} {
			if lone[key] != spare || several[key] != "" {
				t.Errorf("in %s, %s is %q for one replica and %q for several", chart, key, lone[key], several[key])
			}
		}
	}
}

func TestOpenShiftIsLeftToAssignTheHubsGroup(t *testing.T) {
	for name, tc := range map[string]struct {
		options []string
		want    int64
	}{
		"elsewhere the volume needs one": {nil, 65532},
		"on OpenShift there is none":     {[]string{onOpenShift}, 0},
		"one that was chosen stays":      {[]string{onOpenShift, "--set=podSecurityContext.fsGroup=1000650001"}, 1000650001},
		"it can be left out anywhere":    {[]string{"--set=podSecurityContext.runAsUser=null,podSecurityContext.fsGroup=null"}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			var got int64
			if group := renderPod(t, hubChart, tc.options...).Spec.SecurityContext.FSGroup; group != nil {
				got = *group
			}
			if got != tc.want {
				t.Errorf("fsGroup is %d, want %d", got, tc.want)
			}
		})
	}
}

// A replica on the host network calls from its node's address, which no Pod selector matches.
func TestTheNetworkPolicyAdmitsAReplicaOnTheHostNetwork(t *testing.T) {
	for _, hostNetwork := range []bool{false, true} {
		policy := renderOne[networkingv1.NetworkPolicy](t, "NetworkPolicy", agentChart, fmt.Sprint("--set=networkPolicy.enabled=true,hostNetwork=", hostNetwork))
		open := slices.ContainsFunc(policy.Spec.Ingress, func(rule networkingv1.NetworkPolicyIngressRule) bool {
			return rule.Ports[0].Port.StrVal == "sidecars" && len(rule.From) == 0
		})
		if open != hostNetwork {
			t.Errorf("with hostNetwork %t, any address may reach the sidecars' port: %t", hostNetwork, open)
		}
	}
}
