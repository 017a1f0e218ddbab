package takeover

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	"github.com/regatta-dev/regatta/agent/internal/gameserver"
	"github.com/regatta-dev/regatta/agent/internal/nodes"
)

// Finding is one thing to see to, and how.
type Finding struct {
	// Blocking findings must be gone before the agent starts. The others say how to configure it, or what will differ.
	Blocking bool   `json:"blocking"`
	Problem  string `json:"problem"`
	Remedy   string `json:"remedy"`
	// Objects are those that the problem speaks of, each as "Kind namespace/name".
	Objects []string `json:"objects,omitempty"`
}

// about returns the finding for the given objects, or nothing if there are none.
func (f Finding) about(objects []string) []Finding {
	f.Objects = slices.Compact(slices.Sorted(slices.Values(objects)))
	return f.when(len(objects) > 0)
}

// when returns the finding if it applies.
func (f Finding) when(applies bool) []Finding {
	if !applies {
		return nil
	}
	return []Finding{f}
}

func describe(kind string, object metav1.Object) string {
	return kind + " " + object.GetNamespace() + "/" + object.GetName()
}

// inFleetOrSet reports whether a Fleet or a set made the object, from a template of its own.
func inFleetOrSet(object metav1.Object) bool {
	owner := metav1.GetControllerOf(object)
	return owner != nil && owner.APIVersion == agonesv1.GroupVersion.String()
}

// Findings returns what the snapshot shows, in the order in which to deal with it.
func (s *Snapshot) Findings() []Finding {
	return slices.Concat(
		s.autopilot(), s.admission(), s.differences(), s.room(), // while Agones runs
		s.helmReleases(), s.gitOps(), s.controllers(), s.webhooks(), // to stop it
		s.hostNetwork(), s.sidecars(), s.policySecrets(), s.portRanges(), // to install the agent
	)
}

func (s *Snapshot) autopilot() []Finding {
	assigned := func(pod corev1.Pod) bool { return pod.Annotations["autopilot.gke.io/host-port-assignment"] != "" }
	return Finding{
		Blocking: true,
		Problem:  "GKE Autopilot assigns the host ports here, which Regatta does not offer.",
		Remedy:   "Move the fleets to a cluster whose nodes you manage.",
	}.when(slices.ContainsFunc(s.pods.Items, assigned))
}

// helmReleases finds the releases whose removal would delete the CRDs, and with them every server.
func (s *Snapshot) helmReleases() []Finding {
	owners := map[string]Finding{}
	for _, crd := range s.crds.Items {
		name, namespace := crd.Annotations["meta.helm.sh/release-name"], crd.Annotations["meta.helm.sh/release-namespace"]
		installed := slices.ContainsFunc(s.releases.Items, func(secret metav1.PartialObjectMetadata) bool {
			return secret.Namespace == namespace && secret.Labels["name"] == name
		})
		if isAgonesGroup(crd.Name) && installed && crd.Labels["app.kubernetes.io/part-of"] != "regatta" {
			owners[namespace+"/"+name] = Finding{
				Blocking: true,
				Problem:  fmt.Sprintf("The Helm release %s/%s owns the CRDs. Uninstalling it would delete every game server.", namespace, name),
				Remedy:   fmt.Sprintf("Have Helm forget it instead: kubectl delete secret -n %s -l owner=helm,name=%s", namespace, name),
			}
		}
	}
	var findings []Finding
	for _, release := range slices.Sorted(maps.Keys(owners)) {
		findings = append(findings, owners[release])
	}
	return findings
}

// gitOps finds CRDs whose tool would start Agones again, or prune them along with every server.
func (s *Snapshot) gitOps() []Finding {
	var names []string
	for _, crd := range s.crds.Items {
		tracked := crd.Annotations["argocd.argoproj.io/tracking-id"] != "" || crd.Labels["argocd.argoproj.io/instance"] != "" ||
			crd.Labels["helm.toolkit.fluxcd.io/name"] != "" || crd.Labels["kustomize.toolkit.fluxcd.io/name"] != ""
		if tracked && isAgonesGroup(crd.Name) && crd.Labels["app.kubernetes.io/part-of"] != "regatta" {
			names = append(names, "CustomResourceDefinition "+crd.Name)
		}
	}
	return Finding{
		Problem: "Argo CD or Flux manages these. It would start Agones again, and pruning them would delete every game server.",
		Remedy:  "Before you stop Agones, delete its Application without cascading, or suspend its Flux object and then delete that.",
	}.about(names)
}

func isAgonesGroup(name string) bool { return strings.HasSuffix("."+name, ".agones.dev") }

func (s *Snapshot) controllers() []Finding {
	running := agonesAmong(s.pods.Items)
	return Finding{
		Blocking: true,
		Problem:  "Agones is running: " + strings.Join(running, ", ") + ".",
		Remedy:   "Scale its controller, extensions and allocator Deployments to 0.",
	}.when(len(running) > 0)
}

// webhooks finds those that would refuse every write once Agones is gone.
func (s *Snapshot) webhooks() []Finding {
	var findings []Finding
	report := func(kind, name string, target admissionv1.WebhookClientConfig) {
		findings = append(findings, Finding{
			Blocking: true,
			Problem:  fmt.Sprintf("The %s %s calls Agones.", kind, name),
			Remedy:   fmt.Sprintf("Delete it once Agones has stopped: kubectl delete %s %s", strings.ToLower(kind), name),
		}.when(target.Service != nil && strings.HasPrefix(target.Service.Name, "agones-"))...)
	}
	for _, config := range s.mutating.Items {
		for _, webhook := range config.Webhooks {
			report("MutatingWebhookConfiguration", config.Name, webhook.ClientConfig)
		}
	}
	for _, config := range s.validating.Items {
		for _, webhook := range config.Webhooks {
			report("ValidatingWebhookConfiguration", config.Name, webhook.ClientConfig)
		}
	}
	return slices.CompactFunc(findings, func(a, b Finding) bool { return a.Problem == b.Problem }) // one for each configuration
}

// sidecars finds the games whose sidecars write to the Kubernetes API themselves.
func (s *Snapshot) sidecars() []Finding {
	count, namespaces := 0, map[string]bool{}
	for i := range s.pods.Items {
		if pod := &s.pods.Items[i]; pod.Labels[agonesv1.LabelRole] == agonesv1.RoleGameServer && !gameserver.HasOwnSidecar(pod) {
			count++
			namespaces[pod.Namespace] = true
		}
	}
	return Finding{
		Problem: fmt.Sprintf("Game Pods with Agones's sidecar, which needs its Kubernetes rights: %d.", count),
		Remedy: fmt.Sprintf("Until they are gone, give the chart --set agones.sidecarsRunning=true --set 'agones.namespaces={%s}'",
			strings.Join(slices.Sorted(maps.Keys(namespaces)), ",")),
	}.when(count > 0)
}

// policySecrets finds the namespaces in which the agent must be able to read Secrets.
func (s *Snapshot) policySecrets() []Finding {
	namespaces := map[string]bool{}
	for _, policy := range s.policies.Items {
		if policy.Spec.ConnectionInfo.SecretName != "" {
			namespaces[policy.Namespace] = true
		}
	}
	return Finding{
		Problem: "GameServerAllocationPolicies name Secrets, which the agent may not read by default.",
		Remedy:  fmt.Sprintf("Give the chart --set 'allocationPolicies.namespaces={%s}'", strings.Join(slices.Sorted(maps.Keys(namespaces)), ",")),
	}.when(len(namespaces) > 0)
}

// portRanges lists the ranges in use, which only Agones's own configuration knows in full.
func (s *Snapshot) portRanges() []Finding {
	used := map[string][]int32{}
	for _, gs := range s.servers.Items {
		for _, port := range gs.Spec.Ports {
			if port.Drawn() && port.HostPort != 0 {
				used[port.Range] = append(used[port.Range], port.HostPort)
			}
		}
	}
	var findings []Finding
	for _, name := range slices.Sorted(maps.Keys(used)) {
		values := "gameServers.portRanges." + name
		if name == agonesv1.DefaultPortRange {
			values = "gameServers.minPort and gameServers.maxPort"
		}
		findings = append(findings, Finding{
			Problem: fmt.Sprintf("Servers hold ports from %d to %d of the range %q.", slices.Min(used[name]), slices.Max(used[name]), name),
			Remedy:  "Give the chart the same range that Agones had, in " + values + ".",
		})
	}
	return findings
}

// systemPoolTaint marks the nodes that Agones keeps for itself. The agent's chart tolerates it.
const systemPoolTaint = "agones.dev/agones-system"

// agentRequests are the default of the agent's chart.
var agentRequests = corev1.ResourceList{
	corev1.ResourceCPU:    resource.MustParse("100m"),
	corev1.ResourceMemory: resource.MustParse("128Mi"),
}

// room finds a cluster in which the agent would stay Pending after Agones has stopped. It preempts no Pod, since that could end a match.
func (s *Snapshot) room() []Finding {
	occupants := map[string][]corev1.Container{}
	for _, pod := range s.pods.Items {
		if !isAgones(&pod) {
			sidecars := slices.DeleteFunc(slices.Clone(pod.Spec.InitContainers), func(c corev1.Container) bool { return c.RestartPolicy == nil })
			occupants[pod.Spec.NodeName] = slices.Concat(occupants[pod.Spec.NodeName], sidecars, pod.Spec.Containers)
		}
	}
	fits := func(node corev1.Node) bool { return admitsAgent(&node) && hasRoom(&node, occupants[node.Name]) }
	return Finding{
		Problem: "No Linux node has room for the agent, so nothing would be allocated from the moment that Agones stops until one has.",
		Remedy:  "Add a node first, or give the chart tolerations for one that has room.",
	}.when(!slices.ContainsFunc(s.nodes.Items, fits))
}

func admitsAgent(node *corev1.Node) bool {
	repels := func(taint corev1.Taint) bool {
		return taint.Key != systemPoolTaint && taint.Effect != corev1.TaintEffectPreferNoSchedule
	}
	return !nodes.DrainTaints{}.Closed(node) && node.Labels[corev1.LabelOSStable] != string(corev1.Windows) && !slices.ContainsFunc(node.Spec.Taints, repels)
}

func hasRoom(node *corev1.Node, occupants []corev1.Container) bool {
	for name, wanted := range agentRequests {
		free := node.Status.Allocatable[name].DeepCopy()
		for _, container := range occupants {
			free.Sub(container.Resources.Requests[name])
		}
		if free.Cmp(wanted) < 0 {
			return false
		}
	}
	return true
}

// hostNetwork carries over Agones's answer to an API server that cannot reach Pod addresses.
func (s *Snapshot) hostNetwork() []Finding {
	return Finding{
		Problem: "Agones runs on the host's network, so the API server probably cannot reach Pod addresses.",
		Remedy:  "Give the chart --set hostNetwork=true",
	}.when(slices.ContainsFunc(s.pods.Items, func(pod corev1.Pod) bool { return isAgones(&pod) && pod.Spec.HostNetwork }))
}
