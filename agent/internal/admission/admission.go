// Package admission defaults and validates the objects that users send.
package admission

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"gomodules.xyz/jsonpatch/v2"
	admissionv1 "k8s.io/api/admission/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	autoscalingv1 "github.com/regatta-dev/regatta/agent/api/autoscaling/v1"
)

// Webhooks are the agent's two admission webhooks.
type Webhooks struct {
	Limits Limits
	// Version is stamped on new servers and Fleets.
	Version string
}

// Register serves the webhooks at the paths that their configurations name.
func (w Webhooks) Register(mux *http.ServeMux) {
	mux.Handle("POST /admission/default", &admission.Webhook{Handler: admission.HandlerFunc(w.applyDefaults)})
	mux.Handle("POST /admission/validate", &admission.Webhook{Handler: admission.HandlerFunc(w.validate)})
}

// applyDefaults stores the object as its Go type writes it. That would drop a
// misspelt field of a Pod template, so this is the webhook that refuses one.
func (w Webhooks) applyDefaults(_ context.Context, request admission.Request) admission.Response {
	obj, errs := decode(request.Kind.Kind, request.Object.Raw)
	if len(errs) > 0 {
		return invalid(request, errs)
	}
	obj.Default()
	if request.Operation == admissionv1.Create {
		w.stampVersion(obj)
	}
	patches, err := replaceAll(obj)
	if err != nil {
		return admission.Errored(http.StatusInternalServerError, fmt.Errorf("encode the defaulted %s: %w", request.Kind.Kind, err))
	}
	return admission.Patched("", patches...)
}

func (w Webhooks) stampVersion(obj object) {
	switch obj.(type) {
	case *agonesv1.GameServer, *agonesv1.Fleet:
		annotations := obj.GetAnnotations()
		if annotations == nil {
			annotations = map[string]string{}
		}
		annotations[agonesv1.AnnotationSDKVersion] = w.Version
		obj.SetAnnotations(annotations)
	}
}

// replaceAll returns patches that set each part of an object whole. A computed
// difference would pass the int64 of a counter through a float.
func replaceAll(obj object) ([]jsonpatch.Operation, error) {
	raw, err := json.Marshal(obj)
	if err != nil {
		return nil, err
	}
	var parts map[string]json.RawMessage
	if err := json.Unmarshal(raw, &parts); err != nil {
		return nil, err
	}
	var patches []jsonpatch.Operation
	for _, name := range []string{"metadata", "spec", "status"} {
		if part, ok := parts[name]; ok {
			patches = append(patches, jsonpatch.NewOperation("add", "/"+name, part))
		}
	}
	return patches, nil
}

func (w Webhooks) validate(_ context.Context, request admission.Request) admission.Response {
	obj, errs := decode(request.Kind.Kind, request.Object.Raw)
	if len(errs) > 0 {
		return invalid(request, errs)
	}
	if set, ok := obj.(*agonesv1.GameServerSet); ok && request.Operation == admissionv1.Update {
		var old agonesv1.GameServerSet
		if err := json.Unmarshal(request.OldObject.Raw, &old); err != nil {
			return admission.Errored(http.StatusInternalServerError, fmt.Errorf("decode the stored GameServerSet: %w", err))
		}
		errs = set.ValidateUpdate(&old)
	} else {
		errs = append(obj.Validate(), w.Limits.validate(obj)...)
	}
	if autoscaler, ok := obj.(*autoscalingv1.FleetAutoscaler); ok {
		var old *autoscalingv1.FleetAutoscaler
		if request.Operation == admissionv1.Update {
			if err := json.Unmarshal(request.OldObject.Raw, &old); err != nil {
				return admission.Errored(http.StatusInternalServerError, fmt.Errorf("decode the stored FleetAutoscaler: %w", err))
			}
		}
		errs = append(errs, autoscaler.ValidateEnds(old, time.Now())...)
	}
	if len(errs) > 0 {
		return invalid(request, errs)
	}
	return admission.Allowed("")
}

func invalid(request admission.Request, errs field.ErrorList) admission.Response {
	kind := schema.GroupKind{Group: request.Kind.Group, Kind: request.Kind.Kind}
	return admission.Response{AdmissionResponse: admissionv1.AdmissionResponse{
		Result: &apierrors.NewInvalid(kind, request.Name, errs).ErrStatus,
	}}
}
