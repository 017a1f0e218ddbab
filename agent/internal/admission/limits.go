package admission

import (
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	"github.com/regatta-dev/regatta/agent/internal/ports"
)

// Limits are what this cluster's configuration adds to validation.
type Limits struct {
	PortRanges ports.Ranges
	// MaxListItems is the largest capacity of a list.
	MaxListItems int64
}

func (l Limits) validate(obj object) field.ErrorList {
	inTemplate := field.NewPath("spec", "template", "spec")
	switch obj := obj.(type) {
	case *agonesv1.GameServer:
		return l.Validate(&obj.Spec, field.NewPath("spec"))
	case *agonesv1.GameServerSet:
		return l.Validate(&obj.Spec.Template.Spec, inTemplate)
	case *agonesv1.Fleet:
		return l.Validate(&obj.Spec.Template.Spec, inTemplate)
	default:
		return nil
	}
}

// Validate lists what this cluster cannot give a server with the spec at path.
func (l Limits) Validate(given *agonesv1.GameServerSpec, path *field.Path) field.ErrorList {
	spec := given.DeepCopy()
	spec.Default()
	errs := l.PortRanges.Validate(spec.Ports, path.Child("ports"))
	for _, name := range slices.Sorted(maps.Keys(spec.Lists)) {
		if capacity := spec.Lists[name].Capacity; capacity > l.MaxListItems {
			errs = append(errs, field.Invalid(path.Child("lists").Key(name).Child("capacity"), capacity,
				fmt.Sprintf("must be less than or equal to %d", l.MaxListItems)))
		}
		if length := len(spec.Lists[name].Values); int64(length) > l.MaxListItems {
			errs = append(errs, field.TooMany(path.Child("lists").Key(name).Child("values"), length, int(l.MaxListItems)))
		}
	}
	return errs
}
