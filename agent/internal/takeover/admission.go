package takeover

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
)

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
