package admission

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"
	strictjson "sigs.k8s.io/json"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	autoscalingv1 "github.com/regatta-dev/regatta/agent/api/autoscaling/v1"
	"github.com/regatta-dev/regatta/agent/internal/ports"
)

// review judges a create or an update.
func (l Limits) review(request admissionv1.AdmissionRequest, now time.Time) (refusals field.ErrorList, warnings []string) {
	obj, unknown, errs := decode(request.Kind.Kind, request.Object.Raw)
	if len(errs) > 0 {
		return errs, nil
	}
	obj.Default() // a 0 is stored as written, and judged by what it means
	faults, oddities := l.faults(obj), obj.Warnings()
	// The client has chosen how unknown fields are treated, as it does for the rest of the object.
	switch fieldValidation(request) {
	case metav1.FieldValidationStrict:
		faults = append(unknown, faults...)
	case metav1.FieldValidationIgnore:
	default:
		oddities = append(unknown, oddities...)
	}

	// Agones, or an agent with other settings, may have stored what would be refused
	// now. That must not stand in the way of an edit. A create has no old object.
	var stored field.ErrorList
	old, oldUnknown, _ := decode(request.Kind.Kind, request.OldObject.Raw)
	if old != nil {
		old.Default()
		stored = slices.Concat(oldUnknown, l.faults(old))
	}
	for _, fault := range faults {
		if slices.ContainsFunc(stored, func(had *field.Error) bool { return had.Error() == fault.Error() }) {
			warnings = append(warnings, fault.Error()+" (accepted only because it is stored already)")
		} else {
			refusals = append(refusals, fault)
		}
	}
	for _, oddity := range oddities {
		warnings = append(warnings, oddity.Error()+" (accepted)")
	}
	return append(refusals, changeFaults(obj, old, now)...), warnings
}

// faults lists what is wrong with an object, in this cluster.
func (l Limits) faults(obj object) field.ErrorList {
	return append(obj.Validate(), l.validate(obj)...)
}

// changeFaults lists what is wrong with putting obj in the place of old, which may be nil.
func changeFaults(obj, old object, now time.Time) field.ErrorList {
	switch obj := obj.(type) {
	case *agonesv1.GameServerSet:
		if old, ok := old.(*agonesv1.GameServerSet); ok {
			return obj.ValidateUpdate(old)
		}
	case *autoscalingv1.FleetAutoscaler:
		old, _ := old.(*autoscalingv1.FleetAutoscaler)
		return obj.ValidateEnds(old, now)
	}
	return nil
}

// fieldValidation reads the option of that name, which creates and updates both have.
func fieldValidation(request admissionv1.AdmissionRequest) string {
	var options metav1.UpdateOptions
	if json.Unmarshal(request.Options.Raw, &options) != nil {
		return metav1.FieldValidationWarn
	}
	return options.FieldValidation
}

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

// object is a kind that the agent admits.
type object interface {
	client.Object
	Default()
	Validate() field.ErrorList
	Warnings() field.ErrorList
}

// decode reads an object, and lists the unknown fields of its Pod template.
// That has no schema, and is all that the API server has not checked.
func decode(kind string, raw []byte) (obj object, unknown, errs field.ErrorList) {
	unchecked := field.NewPath("spec")
	switch kind {
	case "GameServer":
		obj, unchecked = &agonesv1.GameServer{}, unchecked.Child("template")
	case "GameServerSet":
		obj, unchecked = &agonesv1.GameServerSet{}, unchecked.Child("template", "spec", "template")
	case "Fleet":
		obj, unchecked = &agonesv1.Fleet{}, unchecked.Child("template", "spec", "template")
	case "FleetAutoscaler":
		obj = &autoscalingv1.FleetAutoscaler{}
	default:
		return nil, nil, field.ErrorList{field.Invalid(field.NewPath("kind"), kind, "is not a kind that the agent admits")}
	}

	strictErrs, err := strictjson.UnmarshalStrict(raw, obj, strictjson.DisallowUnknownFields)
	if err != nil {
		return nil, nil, field.ErrorList{field.Invalid(unchecked, field.OmitValueType{}, strings.TrimPrefix(err.Error(), "json: "))}
	}
	for _, err := range strictErrs {
		if at, ok := errors.AsType[strictjson.FieldError](err); ok && strings.HasPrefix(at.FieldPath(), unchecked.String()) {
			unknown = append(unknown, field.Forbidden(field.NewPath(at.FieldPath()), "unknown field"))
		}
	}
	return obj, unknown, nil
}
