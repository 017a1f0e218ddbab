package admission

import (
	"encoding/json"
	"slices"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	autoscalingv1 "github.com/regatta-dev/regatta/agent/api/autoscaling/v1"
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
		stored = append(oldUnknown, l.faults(old)...)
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
