package takeover

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	"github.com/regatta-dev/regatta/agent/internal/gameserver"
)

// Finding is one thing to see to, and how.
type Finding struct {
	// Blocking findings must be gone before the agent starts. The others say how to configure it.
	Blocking bool   `json:"blocking"`
	Problem  string `json:"problem"`
	Remedy   string `json:"remedy"`
}

// Findings returns what the survey shows, in the order in which to deal with it.
func (s *Survey) Findings() []Finding {
	return slices.Concat(s.unsupported(), s.helmReleases(), s.controllers(), s.webhooks(), s.sidecars(), s.policySecrets(), s.portRanges())
}

// unsupported finds the objects that the agent would not admit.
func (s *Survey) unsupported() []Finding {
	var findings []Finding
	report := func(kind string, obj *metav1.ObjectMeta, faults field.ErrorList) {
		if len(faults) > 0 {
			findings = append(findings, Finding{
				Blocking: true,
				Problem:  fmt.Sprintf("%s %s/%s is not valid under Regatta: %v", kind, obj.Namespace, obj.Name, faults.ToAggregate()),
				Remedy:   "Change it while Agones still runs.",
			})
		}
	}
	for i := range s.fleets.Items {
		fleet := s.fleets.Items[i].DeepCopy()
		fleet.Default()
		report("Fleet", &fleet.ObjectMeta, fleet.Validate())
	}
	for i := range s.autoscalers.Items {
		autoscaler := s.autoscalers.Items[i].DeepCopy()
		autoscaler.Default()
		report("FleetAutoscaler", &autoscaler.ObjectMeta, autoscaler.Validate())
	}
	if slices.ContainsFunc(s.pods.Items, func(pod corev1.Pod) bool { return pod.Annotations["autopilot.gke.io/host-port-assignment"] != "" }) {
		findings = append(findings, Finding{
			Blocking: true,
			Problem:  "GKE Autopilot assigns the host ports here, which Regatta does not offer.",
			Remedy:   "Move the fleets to a cluster whose nodes you manage.",
		})
	}
	return findings
}

// helmReleases finds the releases whose removal would delete the CRDs, and with them every server.
func (s *Survey) helmReleases() []Finding {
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

func isAgonesGroup(name string) bool { return strings.HasSuffix("."+name, ".agones.dev") }

func (s *Survey) controllers() []Finding {
	if len(s.agonesPods) == 0 {
		return nil
	}
	return []Finding{{
		Blocking: true,
		Problem:  "Agones is running: " + strings.Join(s.agonesPods, ", ") + ".",
		Remedy:   "Scale its controller, extensions and allocator Deployments to 0.",
	}}
}

// webhooks finds those that would refuse every write once Agones is gone.
func (s *Survey) webhooks() []Finding {
	var findings []Finding
	report := func(kind, name string, targets []admissionv1.WebhookClientConfig) {
		if slices.ContainsFunc(targets, func(c admissionv1.WebhookClientConfig) bool {
			return c.Service != nil && strings.HasPrefix(c.Service.Name, "agones-")
		}) {
			findings = append(findings, Finding{
				Blocking: true,
				Problem:  fmt.Sprintf("The %s %s calls Agones.", kind, name),
				Remedy:   fmt.Sprintf("Delete it once Agones has stopped: kubectl delete %s %s", strings.ToLower(kind), name),
			})
		}
	}
	for _, config := range s.mutating.Items {
		var targets []admissionv1.WebhookClientConfig
		for _, webhook := range config.Webhooks {
			targets = append(targets, webhook.ClientConfig)
		}
		report("MutatingWebhookConfiguration", config.Name, targets)
	}
	for _, config := range s.validating.Items {
		var targets []admissionv1.WebhookClientConfig
		for _, webhook := range config.Webhooks {
			targets = append(targets, webhook.ClientConfig)
		}
		report("ValidatingWebhookConfiguration", config.Name, targets)
	}
	return findings
}

// sidecars finds the games whose sidecars write to the Kubernetes API themselves.
func (s *Survey) sidecars() []Finding {
	count, namespaces := 0, map[string]bool{}
	for i := range s.pods.Items {
		if pod := &s.pods.Items[i]; !gameserver.HasOwnSidecar(pod) {
			count++
			namespaces[pod.Namespace] = true
		}
	}
	if count == 0 {
		return nil
	}
	return []Finding{{
		Problem: fmt.Sprintf("Game Pods with Agones's sidecar, which needs its Kubernetes rights: %d.", count),
		Remedy: fmt.Sprintf("Until they are gone, give the chart --set agones.sidecarsRunning=true --set 'agones.namespaces={%s}'",
			strings.Join(slices.Sorted(maps.Keys(namespaces)), ",")),
	}}
}

// policySecrets finds the namespaces in which the agent must be able to read Secrets.
func (s *Survey) policySecrets() []Finding {
	namespaces := map[string]bool{}
	for _, policy := range s.policies.Items {
		if policy.Spec.ConnectionInfo.SecretName != "" {
			namespaces[policy.Namespace] = true
		}
	}
	if len(namespaces) == 0 {
		return nil
	}
	return []Finding{{
		Problem: "GameServerAllocationPolicies name Secrets, which the agent may not read by default.",
		Remedy:  fmt.Sprintf("Give the chart --set 'allocationPolicies.namespaces={%s}'", strings.Join(slices.Sorted(maps.Keys(namespaces)), ",")),
	}}
}

// portRanges lists the ranges in use, which only Agones's own configuration knows in full.
func (s *Survey) portRanges() []Finding {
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
