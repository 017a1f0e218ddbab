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
}

// decode reads an object strictly. The API server has checked all of it but the
// Pod template, which has no schema.
func decode(kind string, raw []byte) (object, field.ErrorList) {
	var obj object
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
		return nil, field.ErrorList{field.Invalid(field.NewPath("kind"), kind, "is not a kind that the agent admits")}
	}

	unknown, err := strictjson.UnmarshalStrict(raw, obj, strictjson.DisallowUnknownFields)
	if err != nil {
		return nil, field.ErrorList{field.Invalid(unchecked, field.OmitValueType{}, strings.TrimPrefix(err.Error(), "json: "))}
	}
	var errs field.ErrorList
	for _, err := range unknown {
		if at, ok := errors.AsType[strictjson.FieldError](err); ok && strings.HasPrefix(at.FieldPath(), unchecked.String()) {
			errs = append(errs, field.Forbidden(field.NewPath(at.FieldPath()), "unknown field"))
		}
	}
	return obj, errs
}
