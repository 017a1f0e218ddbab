package kubeapi

import (
	"io"
	"net/http"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	allocationv1 "github.com/regatta-dev/regatta/agent/api/allocation/v1"
)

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
