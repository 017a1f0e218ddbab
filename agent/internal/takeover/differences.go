package takeover

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	"github.com/regatta-dev/regatta/agent/internal/budget"
	"github.com/regatta-dev/regatta/agent/internal/gameserver"
	"github.com/regatta-dev/regatta/agent/internal/nodes"
)

// workload is a Fleet, or a set or server that nothing owns: what a user wrote, and can change.
type workload struct {
	name string
	spec *agonesv1.GameServerSpec
	pod  *corev1.PodSpec
	// account is the one that Agones gives a Pod that names none. It may be nil.
	account *corev1.ServiceAccount
}

// podDifferences are the ways in which the agent's Pod differs from the one that Agones makes of the same template.
var podDifferences = []struct {
	applies func(workload) bool
	Finding
}{
	{runsOnWindows, Finding{
		Blocking: true,
		Problem:  "These run on Windows, for which Regatta has no sidecar. None of their servers could be replaced.",
		Remedy:   "Move them to a cluster that keeps Agones.",
	}},
	{mountsAgonesVolume, Finding{
		Blocking: true,
		Problem:  `These mount the volume "empty", which Agones adds to a Pod and Regatta does not.`,
		Remedy:   "Declare it in the template as an emptyDir, under another name.",
	}},
	{probesAgonesSidecar, Finding{
		Blocking: true,
		Problem:  "These probe Agones's sidecar on port 8080, where Regatta's does not listen.",
		Remedy:   "Remove the probe, or give it the path /gshealthz, which follows the sidecar.",
	}},
	{skipsPingChecks, Finding{
		Problem: "These have a liveness probe of their own, so Agones does not check their health pings. Regatta does, and fails a game that sends none.",
		Remedy:  "Unless the game calls Health, set health.disabled: true.",
	}},
	{outlivesItsGame, Finding{
		Problem: "These restart their game or run other containers, so Agones sees a crash only by its missed pings. Regatta fails the server at once.",
		Remedy:  "Have the game exit only when its server is done.",
	}},
	{reliesOnAgonesAccount, Finding{
		Problem: "These name no service account, and get pull Secrets or a cloud identity from agones-sdk. Under Regatta they run as the account default.",
		Remedy:  "Set serviceAccountName: agones-sdk in the template.",
	}},
}

// differences names the objects that will behave differently under the agent.
func (s *Snapshot) differences() []Finding {
	var findings []Finding
	workloads := s.workloads()
	for _, difference := range podDifferences {
		var names []string
		for _, w := range workloads {
			if difference.applies(w) {
				names = append(names, w.name)
			}
		}
		findings = append(findings, difference.about(names)...)
	}
	return slices.Concat(findings, s.scaleDownOrder(), s.autoscalerTiming(), s.overruled(), s.drainingNodes(), s.newBudgets())
}

func (s *Snapshot) workloads() []workload {
	var all []workload
	add := func(kind string, object metav1.Object, spec *agonesv1.GameServerSpec) {
		if inFleetOrSet(object) {
			return
		}
		w := workload{name: describe(kind, object), spec: spec, pod: &spec.Template.Spec}
		for i, account := range s.accounts.Items {
			if account.Namespace == object.GetNamespace() {
				w.account = &s.accounts.Items[i]
			}
		}
		all = append(all, w)
	}
	for i := range s.fleets.Items {
		add("Fleet", &s.fleets.Items[i], &s.fleets.Items[i].Spec.Template.Spec)
	}
	for i := range s.sets.Items {
		add("GameServerSet", &s.sets.Items[i], &s.sets.Items[i].Spec.Template.Spec)
	}
	for i := range s.servers.Items {
		add("GameServer", &s.servers.Items[i], &s.servers.Items[i].Spec)
	}
	return all
}

func runsOnWindows(w workload) bool {
	if w.pod.NodeSelector[corev1.LabelOSStable] == string(corev1.Windows) || w.pod.OS != nil && w.pod.OS.Name == corev1.Windows {
		return true
	}
	if w.pod.Affinity == nil || w.pod.Affinity.NodeAffinity == nil || w.pod.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
		return false
	}
	for _, term := range w.pod.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms {
		for _, rule := range term.MatchExpressions {
			if rule.Key == corev1.LabelOSStable && rule.Operator == corev1.NodeSelectorOpIn && slices.Contains(rule.Values, string(corev1.Windows)) {
				return true
			}
		}
	}
	return false
}

func mountsAgonesVolume(w workload) bool {
	const name = "empty"
	if slices.ContainsFunc(w.pod.Volumes, func(volume corev1.Volume) bool { return volume.Name == name }) {
		return false
	}
	return slices.ContainsFunc(slices.Concat(w.pod.InitContainers, w.pod.Containers), func(c corev1.Container) bool {
		return slices.ContainsFunc(c.VolumeMounts, func(mount corev1.VolumeMount) bool { return mount.Name == name })
	})
}

func probesAgonesSidecar(w workload) bool {
	for _, c := range slices.Concat(w.pod.InitContainers, w.pod.Containers) {
		for _, probe := range []*corev1.Probe{c.StartupProbe, c.LivenessProbe, c.ReadinessProbe} {
			if probe != nil && probe.HTTPGet != nil && probe.HTTPGet.Port.IntVal == gameserver.AgonesHealthPort && probe.HTTPGet.Path == "/healthz" {
				return true
			}
		}
	}
	return false
}

func skipsPingChecks(w workload) bool {
	return !w.spec.Health.Disabled && slices.ContainsFunc(w.pod.Containers, func(c corev1.Container) bool {
		isGame := c.Name == w.spec.Container || len(w.pod.Containers) == 1
		return isGame && c.LivenessProbe != nil && (c.LivenessProbe.HTTPGet == nil || c.LivenessProbe.HTTPGet.Path != gameserver.GameHealthPath)
	})
}

func outlivesItsGame(w workload) bool {
	return len(w.pod.Containers) > 1 || w.pod.RestartPolicy != "" && w.pod.RestartPolicy != corev1.RestartPolicyNever
}

func reliesOnAgonesAccount(w workload) bool {
	if w.pod.ServiceAccountName != "" || w.account == nil {
		return false
	}
	identities := []string{"iam.gke.io/gcp-service-account", "eks.amazonaws.com/role-arn", "azure.workload.identity/client-id"}
	return len(w.account.ImagePullSecrets) > 0 || slices.ContainsFunc(identities, func(key string) bool { return w.account.Annotations[key] != "" })
}

func (s *Snapshot) scaleDownOrder() []Finding {
	var names []string
	for _, fleet := range s.fleets.Items {
		if fleet.Spec.Scheduling == agonesv1.Distributed {
			names = append(names, describe("Fleet", &fleet))
		}
	}
	return Finding{
		Problem: "These are Distributed, and will shrink from the fullest node first. Agones removes the oldest server first.",
		Remedy:  "Set priorities if the order matters.",
	}.about(names)
}

func (s *Snapshot) autoscalerTiming() []Finding {
	var names []string
	for _, autoscaler := range s.autoscalers.Items {
		if autoscaler.Spec.Policy.Webhook == nil {
			names = append(names, describe("FleetAutoscaler", &autoscaler))
		}
	}
	return Finding{
		Problem: "These will grow their Fleet at once, and shrink it only after demand has been low for a whole sync interval.",
		Remedy:  "To change that wait, set the annotation regatta.dev/scale-down-delay.",
	}.about(names)
}

func (s *Snapshot) overruled() []Finding {
	byFleet := map[string][]string{}
	for _, autoscaler := range s.autoscalers.Items {
		fleet := autoscaler.Namespace + "/" + autoscaler.Spec.FleetName
		byFleet[fleet] = append(byFleet[fleet], describe("FleetAutoscaler", &autoscaler))
	}
	var names []string
	for _, rivals := range byFleet {
		if len(rivals) > 1 {
			names = append(names, rivals...)
		}
	}
	return Finding{
		Problem: "These share a Fleet with another autoscaler. Under Agones the last to run decides; under Regatta, the oldest that yields a size.",
		Remedy:  "Join them in one Chain policy.",
	}.about(names)
}

func (s *Snapshot) drainingNodes() []Finding {
	draining := map[string]bool{}
	for i, node := range s.nodes.Items {
		draining[node.Name] = nodes.DrainTaints{}.Closed(&s.nodes.Items[i])
	}
	var names []string
	for _, gs := range s.servers.Items {
		if gs.Status.State == agonesv1.StateReady && draining[gs.Status.NodeName] {
			names = append(names, describe("GameServer", &gs))
		}
	}
	return Finding{
		Problem: "These are Ready on a node that is cordoned, being removed or not Ready. They will get no match, and those of a set will be replaced.",
		Remedy:  "Uncordon the node if it should go on serving.",
	}.about(names)
}

func (s *Snapshot) newBudgets() []Finding {
	var names []string
	for _, gs := range s.servers.Items {
		if !slices.ContainsFunc(s.budgets.Items, func(b metav1.PartialObjectMetadata) bool { return b.Namespace == gs.Namespace }) {
			names = append(names, "Namespace "+gs.Namespace)
		}
	}
	return Finding{
		Problem: fmt.Sprintf("These will get the disruption budget %s, so that a drain waits for their matches.", budget.Name),
		Remedy:  "Set eviction.safe on servers that a drain may end.",
	}.about(names)
}

// admitted is an object that the agent's admission judges.
type admitted interface {
	metav1.Object
	Default()
	Validate() field.ErrorList
	Warnings() field.ErrorList
}

// admission finds the objects that the agent would refuse, or warn about, if they were made anew.
func (s *Snapshot) admission() []Finding {
	var findings []Finding
	judge := func(kind string, object admitted) {
		if inFleetOrSet(object) {
			return
		}
		object.Default()
		names := []string{describe(kind, object)}
		if faults := object.Validate(); len(faults) > 0 {
			findings = append(findings, Finding{
				// A server that exists is never made again, so it plays on.
				Blocking: kind != "GameServer",
				Problem:  fmt.Sprintf("This is not valid under Regatta: %v", faults.ToAggregate()),
				Remedy:   "Change it while Agones still runs.",
				Objects:  names,
			})
		}
		for _, warning := range object.Warnings() {
			findings = append(findings, Finding{Problem: warning.Error(), Remedy: "Change it unless that is what you want.", Objects: names})
		}
	}
	for i := range s.fleets.Items {
		judge("Fleet", s.fleets.Items[i].DeepCopy())
	}
	for i := range s.sets.Items {
		judge("GameServerSet", s.sets.Items[i].DeepCopy())
	}
	for i := range s.servers.Items {
		judge("GameServer", asWritten(&s.servers.Items[i]))
	}
	for i := range s.autoscalers.Items {
		judge("FleetAutoscaler", s.autoscalers.Items[i].DeepCopy())
	}
	return findings
}

// asWritten returns a copy of a server without the port numbers that were drawn for it, which a manifest may not give.
func asWritten(stored *agonesv1.GameServer) *agonesv1.GameServer {
	gs := stored.DeepCopy()
	for i := range gs.Spec.Ports {
		port := &gs.Spec.Ports[i]
		if port.Drawn() {
			port.HostPort = 0
		}
		if port.PortPolicy == agonesv1.PortPolicyPassthrough {
			port.ContainerPort = 0
		}
	}
	return gs
}
