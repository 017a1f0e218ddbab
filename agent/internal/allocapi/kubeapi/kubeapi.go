// Package kubeapi serves GameServerAllocation as an aggregated Kubernetes API.
package kubeapi

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	allocationv1 "github.com/regatta-dev/regatta/agent/api/allocation/v1"
	"github.com/regatta-dev/regatta/internal/alloc"
	"github.com/regatta-dev/regatta/internal/tracing"
)

const (
	kind     = "GameServerAllocation"
	resource = "gameserverallocations"
	// proxyTimeout is when an API server with its default settings gives up on a request.
	proxyTimeout = time.Minute
)

// API is the aggregated API.
type API struct {
	Allocator alloc.Service
	// Verify returns why a connection may not allocate, or nil if it may.
	Verify func(context.Context, *tls.ConnectionState) error
}

// Register adds the API's paths to the mux.
func (a API) Register(mux *http.ServeMux) {
	registerDiscovery(mux)
	mux.HandleFunc("/apis/"+allocationv1.GroupVersion.String()+"/namespaces/{namespace}/"+resource, func(w http.ResponseWriter, r *http.Request) {
		gsa, err := a.create(w, r)
		if err != nil {
			writeError(w, r, err)
			return
		}
		write(w, r, http.StatusCreated, gsa)
	})
}

func (a API) create(w http.ResponseWriter, r *http.Request) (*allocationv1.GameServerAllocation, error) {
	if r.Method != http.MethodPost {
		w.Header().Set("Allow", http.MethodPost)
		return nil, apierrors.NewMethodNotSupported(allocationv1.GroupVersion.WithResource(resource).GroupResource(), r.Method)
	}
	if err := a.Verify(r.Context(), r.TLS); err != nil {
		return nil, apierrors.NewUnauthorized(fmt.Sprintf("allocations are accepted only through the Kubernetes API server: %v", err))
	}
	timeout, err := timeoutOf(r)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(tracing.Continue(r.Context(), r.Header.Get(tracing.Header)), timeout)
	defer cancel()

	gsa, err := read(w, r)
	if err != nil {
		return nil, err
	}
	request, err := requestOf(gsa, r)
	if err == nil {
		gsa.Status, err = a.Allocator.Allocate(ctx, request)
	}
	switch alloc.ReasonOf(err) {
	case alloc.ReasonAllocated:
		gsa.Name = gsa.Status.GameServerName
	case alloc.ReasonNoCapacity:
		gsa.Status = allocationv1.GameServerAllocationStatus{State: allocationv1.UnAllocated}
	case alloc.ReasonContention:
		gsa.Status = allocationv1.GameServerAllocationStatus{State: allocationv1.Contention}
	default:
		return nil, statusError(gsa.Name, err)
	}
	return gsa, nil
}

// timeoutOf ends the work a little before the API server would, so that the answer still gets through.
func timeoutOf(r *http.Request) (time.Duration, error) {
	timeout := proxyTimeout
	if text := r.URL.Query().Get("timeout"); text != "" {
		asked, err := time.ParseDuration(text)
		if err != nil {
			return 0, apierrors.NewBadRequest(`the timeout parameter must be a duration such as "10s"`)
		}
		if asked > 0 {
			timeout = min(asked, timeout)
		}
	}
	return timeout - min(timeout/10, time.Second), nil
}

func requestOf(gsa *allocationv1.GameServerAllocation, r *http.Request) (alloc.Request, error) {
	dryRun := r.URL.Query()["dryRun"]
	request := alloc.Request{Namespace: gsa.Namespace, Spec: gsa.Spec, DryRun: len(dryRun) > 0}
	annotations := alloc.OptionNames{
		ID:            allocationv1.AnnotationRequestID,
		Wait:          allocationv1.AnnotationWait,
		Confirm:       allocationv1.AnnotationConfirm,
		ClaimDeadline: allocationv1.AnnotationClaimDeadline,
	}
	faults := slices.Concat(
		request.ReadOptions(alloc.Headers(), field.NewPath("headers"), r.Header.Get),
		request.ReadOptions(annotations, field.NewPath("metadata", "annotations"), func(key string) string { return gsa.Annotations[key] }),
	)
	if slices.ContainsFunc(dryRun, func(value string) bool { return value != metav1.DryRunAll }) {
		faults = append(faults, field.NotSupported(field.NewPath("dryRun"), dryRun, []string{metav1.DryRunAll}))
	}
	if len(faults) > 0 {
		return request, alloc.Invalid(faults...)
	}
	return request, nil
}

// statusError words a failure as Kubernetes does.
func statusError(name string, err error) *apierrors.StatusError {
	if invalid, ok := errors.AsType[*alloc.Error](err); ok && len(invalid.Faults) > 0 {
		return apierrors.NewInvalid(allocationv1.GroupVersion.WithKind(kind).GroupKind(), name, invalid.Faults)
	}
	reason := alloc.ReasonOf(err)
	meaning := reason.Meaning()
	status := metav1.Status{
		Status: metav1.StatusFailure, Code: meaning.KubeStatus, Reason: statusReasons[meaning.KubeStatus],
		Message: err.Error(), Details: &metav1.StatusDetails{},
	}
	if meaning.Published {
		status.Details.Causes = []metav1.StatusCause{{Type: metav1.CauseType(reason)}}
	}
	// Client libraries repeat a request that gets Retry-After, whether or not it has an id.
	if meaning.RetrySoon {
		status.Details.RetryAfterSeconds = 1
	}
	return &apierrors.StatusError{ErrStatus: status}
}

// statusReasons are Kubernetes's words for the HTTP statuses.
var statusReasons = map[int32]metav1.StatusReason{
	http.StatusBadRequest:          metav1.StatusReasonBadRequest,
	http.StatusConflict:            metav1.StatusReasonAlreadyExists,
	http.StatusGone:                metav1.StatusReasonGone,
	http.StatusTooManyRequests:     metav1.StatusReasonTooManyRequests,
	http.StatusInternalServerError: metav1.StatusReasonInternalError,
	http.StatusServiceUnavailable:  metav1.StatusReasonServiceUnavailable,
	http.StatusGatewayTimeout:      metav1.StatusReasonTimeout,
}

// registerDiscovery serves what the API server asks of every aggregated API.
// It needs no credential and no leadership: while discovery fails, no
// namespace in the cluster can be deleted.
func registerDiscovery(mux *http.ServeMux) {
	mux.HandleFunc("GET /apis/"+allocationv1.GroupVersion.String(), func(w http.ResponseWriter, r *http.Request) {
		write(w, r, http.StatusOK, &metav1.APIResourceList{
			TypeMeta:     metav1.TypeMeta{APIVersion: "v1", Kind: "APIResourceList"},
			GroupVersion: allocationv1.GroupVersion.String(),
			APIResources: []metav1.APIResource{{
				Name:         resource,
				SingularName: "gameserverallocation",
				ShortNames:   []string{"gsa"},
				Kind:         kind,
				Namespaced:   true,
				Verbs:        metav1.Verbs{"create"},
			}},
		})
	})
	// Declining aggregated discovery makes the API server ask for the list above.
	mux.HandleFunc("GET /apis", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNotAcceptable) })
	// With no schema, kubectl leaves validation to the agent.
	mux.Handle("GET /openapi/v2", document(`{"swagger":"2.0","info":{"title":"Regatta","version":"v1"},"paths":{}}`))
	mux.Handle("GET /openapi/v3", document(`{"paths":{}}`))
}

type document string

func (d document) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", mediaJSON)
	_, _ = io.WriteString(w, string(d)) // the caller has gone
}
