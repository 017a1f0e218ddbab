// Package admission defaults and validates the objects that users send.
package admission

import (
	"context"
	"fmt"
	"net/http"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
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

// applyDefaults adds what the object leaves out. What was written stays as it is.
func (w Webhooks) applyDefaults(_ context.Context, request admission.Request) admission.Response {
	given, _, errs := decode(request.Kind.Kind, request.Object.Raw)
	if len(errs) > 0 {
		return invalid(request, errs)
	}
	defaulted := given.DeepCopyObject().(object)
	defaulted.Default()
	if request.Operation == admissionv1.Create {
		w.stampVersion(defaulted)
	}
	patches, err := additions(request.Object.Raw, given, defaulted)
	if err != nil {
		return admission.Errored(http.StatusInternalServerError, fmt.Errorf("add the defaults of the %s: %w", request.Kind.Kind, err))
	}
	return admission.Patched("", patches...)
}

func (w Webhooks) stampVersion(obj object) {
	switch obj.(type) {
	case *agonesv1.GameServer, *agonesv1.Fleet:
		obj.SetAnnotations(labels.Merge(obj.GetAnnotations(), labels.Set{agonesv1.AnnotationSDKVersion: w.Version}))
	}
}

func (w Webhooks) validate(_ context.Context, request admission.Request) admission.Response {
	refusals, warnings := w.Limits.review(request.AdmissionRequest, time.Now())
	response := admission.Allowed("")
	if len(refusals) > 0 {
		response = invalid(request, refusals)
	}
	return response.WithWarnings(warnings...)
}

func invalid(request admission.Request, errs field.ErrorList) admission.Response {
	kind := schema.GroupKind{Group: request.Kind.Group, Kind: request.Kind.Kind}
	return admission.Response{AdmissionResponse: admissionv1.AdmissionResponse{
		Result: &apierrors.NewInvalid(kind, request.Name, errs).ErrStatus,
	}}
}
