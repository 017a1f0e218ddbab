package v1

import (
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Validate refuses what Agones refuses, and beyond that only what could not work.
// The rest of what looks mistaken is a warning, which says what will happen.

// Warnings lists what looks mistaken, but is accepted, in a server that has its defaults.
func (gs *GameServer) Warnings() field.ErrorList {
	return gs.Spec.warnings(field.NewPath("spec"))
}

// Warnings lists what looks mistaken, but is accepted, in a set that has its defaults.
func (s *GameServerSet) Warnings() field.ErrorList {
	return slices.Concat(s.Spec.Template.warnings(), priorityWarnings(s.Spec.Priorities))
}

// Warnings lists what looks mistaken, but is accepted, in a Fleet that has its defaults.
func (f *Fleet) Warnings() field.ErrorList {
	return slices.Concat(f.Spec.Template.warnings(), priorityWarnings(f.Spec.Priorities))
}

func (t *GameServerTemplateSpec) warnings() field.ErrorList {
	spec := t.Spec.DeepCopy()
	spec.Default()
	return spec.warnings(field.NewPath("spec", "template", "spec"))
}

func (s *GameServerSpec) warnings(path *field.Path) field.ErrorList {
	var found field.ErrorList
	for i, port := range s.Ports {
		if port.PortPolicy == PortPolicyStatic && port.HostPort == 0 {
			found = append(found, field.Required(path.Child("ports").Index(i).Child("hostPort"),
				"without it a Static port opens no host port, and the status shows the container port"))
		}
	}
	if port := s.SDKServer.HealthPort(); port != SidecarHealthPort {
		found = append(found, field.Invalid(path.Child("sdkServer"), SidecarHealthPort,
			fmt.Sprintf("is where the SDK server usually answers probes; it will answer them on %d", port)))
	}
	const cut = "is above the capacity of %d; the first change cuts it down to that"
	for _, name := range slices.Sorted(maps.Keys(s.Counters)) {
		if c := s.Counters[name]; c.Count > c.Capacity {
			found = append(found, field.Invalid(path.Child("counters").Key(name).Child("count"), c.Count, fmt.Sprintf(cut, c.Capacity)))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.Lists)) {
		if l := s.Lists[name]; int64(len(l.Values)) > l.Capacity {
			found = append(found, field.Invalid(path.Child("lists").Key(name).Child("values"), len(l.Values), fmt.Sprintf(cut, l.Capacity)))
		}
	}
	return found
}

func priorityWarnings(priorities []Priority) field.ErrorList {
	var found field.ErrorList
	for i, priority := range priorities {
		at := field.NewPath("spec", "priorities").Index(i)
		if priority.Type == "" {
			found = append(found, field.Required(at.Child("type"), "without it the key is taken to name a counter"))
		}
		if priority.Key == "" {
			found = append(found, field.Required(at.Child("key"), "without it the priority has no effect"))
		}
	}
	return found
}
