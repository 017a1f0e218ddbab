package admission

import (
	"errors"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"
	strictjson "sigs.k8s.io/json"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	autoscalingv1 "github.com/regatta-dev/regatta/agent/api/autoscaling/v1"
)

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
