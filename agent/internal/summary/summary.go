// Package summary serves a Fleet's counts and its autoscaler's bounds over HTTP,
// from memory, so that nobody has to list servers to learn them.
package summary

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	autoscalingv1 "github.com/regatta-dev/regatta/agent/api/autoscaling/v1"
	"github.com/regatta-dev/regatta/agent/internal/fleetview"
)

type summary struct {
	Namespace       string `json:"namespace"`
	Name            string `json:"name"`
	DesiredReplicas int32  `json:"desiredReplicas"`
	agonesv1.ServerTotals
	Autoscaler *autoscaler `json:"autoscaler"`
}

// autoscaler has the bounds only while a Buffer policy is in force.
type autoscaler struct {
	Name           string              `json:"name"`
	Policy         string              `json:"policy"`
	MinReplicas    *int32              `json:"minReplicas,omitempty"`
	MaxReplicas    *int32              `json:"maxReplicas,omitempty"`
	BufferSize     *intstr.IntOrString `json:"bufferSize,omitempty"`
	AbleToScale    bool                `json:"ableToScale"`
	ScalingLimited bool                `json:"scalingLimited"`
}

type failure struct {
	Error string `json:"error"`
}

// Register serves the summaries on mux.
func Register(mux *http.ServeMux, fleets *fleetview.Reader) {
	mux.HandleFunc("GET /v1/namespaces/{namespace}/fleets/{name}/summary", func(w http.ResponseWriter, r *http.Request) {
		serve(w, r, fleets)
	})
}

func serve(w http.ResponseWriter, r *http.Request, fleets *fleetview.Reader) {
	if !fleets.Servers.HasSynced() {
		reply(w, http.StatusServiceUnavailable, failure{"the agent has not read the cluster's servers yet"})
		return
	}
	key := types.NamespacedName{Namespace: r.PathValue("namespace"), Name: r.PathValue("name")}
	view, err := fleets.View(r.Context(), key)
	var autoscalers []autoscalingv1.FleetAutoscaler
	if err == nil {
		autoscalers, err = fleets.Autoscalers(r.Context(), key)
	}
	switch {
	case apierrors.IsNotFound(err):
		reply(w, http.StatusNotFound, failure{fmt.Sprintf("there is no Fleet %q in namespace %q", key.Name, key.Namespace)})
	case err != nil:
		reply(w, http.StatusServiceUnavailable, failure{err.Error()})
	default:
		reply(w, http.StatusOK, summary{
			Namespace: key.Namespace, Name: key.Name, DesiredReplicas: view.Fleet.Spec.Replicas,
			ServerTotals: view.Total.Totals(&view.Fleet.Spec.Template.Spec),
			Autoscaler:   describe(autoscalers),
		})
	}
}

// describe picks the autoscaler in charge, or else the oldest.
func describe(autoscalers []autoscalingv1.FleetAutoscaler) *autoscaler {
	if len(autoscalers) == 0 {
		return nil
	}
	a := cmp.Or(fleetview.InCharge(autoscalers), &autoscalers[0])
	described := &autoscaler{Name: a.Name, Policy: a.Status.LastAppliedPolicy, AbleToScale: a.Status.AbleToScale, ScalingLimited: a.Status.ScalingLimited}
	if buffer := a.Status.Buffer; buffer != nil {
		described.MinReplicas, described.MaxReplicas, described.BufferSize = &buffer.MinReplicas, &buffer.MaxReplicas, &buffer.BufferSize
	}
	return described
}

func reply[T summary | failure](w http.ResponseWriter, code int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(body) // fails only if the caller has gone
}
