package kubeapi_test

import (
	"cmp"
	"context"
	"crypto/tls"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	allocationv1 "github.com/regatta-dev/regatta/agent/api/allocation/v1"
	"github.com/regatta-dev/regatta/agent/internal/allocapi/kubeapi"
	"github.com/regatta-dev/regatta/internal/alloc"
)

const path = "/apis/allocation.agones.dev/v1/namespaces/games/gameserverallocations"

// outcome answers every valid request alike.
type outcome struct{ err error }

func (o outcome) Allocate(_ context.Context, r alloc.Request) (allocationv1.GameServerAllocationStatus, error) {
	return allocationv1.GameServerAllocationStatus{State: allocationv1.Allocated, GameServerName: "arena-0"}, cmp.Or(r.PrepareForAgent(), o.err)
}

func serve(o outcome, r *http.Request) *httptest.ResponseRecorder {
	mux, reply := http.NewServeMux(), httptest.NewRecorder()
	kubeapi.API{Allocator: o, Verify: func(context.Context, *tls.ConnectionState) error { return nil }}.Register(mux)
	mux.ServeHTTP(reply, r)
	return reply
}

func TestRequests(t *testing.T) {
	const yaml = "application/yaml"
	for name, tc := range map[string]struct {
		method, path, contentType, accept, body string
		code                                    int
		reply                                   string
	}{
		"the URL names the namespace":       {body: `{"metadata": {"namespace": "other"}}`, code: 201, reply: `"name":"arena-0","namespace":"games"`},
		"YAML as an editor saves it":        {contentType: yaml, body: "\ufeff---\r\nspec:\r\n  scheduling: Distributed\r\n", code: 201, reply: `"scheduling":"Distributed"`},
		"the first known format is replied": {accept: "application/vnd.kubernetes.protobuf, " + yaml + ", application/json", body: `{}`, code: 201, reply: "  state: Allocated\n"},
		"an empty body takes no server":     {code: 400},
		"nor does an empty YAML document":   {contentType: yaml, body: "---\n# nothing\n", code: 400},
		"nor does another kind":             {body: `{"kind": "Fleet"}`, code: 400},
		"a field of the wrong type":         {body: `{"spec": {"selectors": 3}}`, code: 400, reply: "spec.selectors"},
		"another format":                    {contentType: "text/plain", body: `{}`, code: 415},
		"too large a body":                  {body: strings.Repeat(" ", allocationv1.MaxRequestBytes) + `{}`, code: 413},
		"a megabyte of empty selectors":     {body: `{"spec": {"selectors": [` + strings.Repeat("{},", 340_000) + `{}]}}`, code: 422, reply: "spec.selectors: Too many: must have at most 64"},
		"too large a body of YAML":          {contentType: yaml, body: "spec: {}\n" + strings.Repeat("#", 64<<10), code: 413},
		"aliases that make it too large":    {contentType: yaml, body: "a: &a " + strings.Repeat("x", 30_000) + "\nb: [" + strings.Repeat("*a,", 900) + "]", code: 413},
		"an alias of itself":                {contentType: yaml, body: "a: &a [*a]", code: 413},
		"an alias within reason":            {contentType: yaml, body: "spec: {selectors: [&a {matchLabels: {a: b}}, *a]}", code: 201},
		"an unknown kind of dry run":        {path: path + "?dryRun=Some", body: `{}`, code: 422, reply: `"field":"dryRun"`},
		"an option that is no duration":     {body: `{"metadata": {"annotations": {"regatta.dev/wait": "30"}}}`, code: 422, reply: "regatta.dev/wait"},
		"another method":                    {method: "GET", code: 405},
		"another path":                      {path: path + "/name", code: 404},
		"aggregated discovery is declined":  {method: "GET", path: "/apis", code: 406},
	} {
		t.Run(name, func(t *testing.T) {
			r := httptest.NewRequestWithContext(t.Context(), cmp.Or(tc.method, "POST"), cmp.Or(tc.path, path), strings.NewReader(tc.body))
			r.Header.Set("Content-Type", tc.contentType)
			r.Header.Set("Accept", tc.accept)
			if got := serve(outcome{}, r); got.Code != tc.code || !strings.Contains(got.Body.String(), tc.reply) {
				t.Errorf("got %d %s, want %d with %q", got.Code, got.Body, tc.code, tc.reply)
			}
		})
	}
}

func TestClientsAreToldToRetryOnlyWhenNothingIsHeld(t *testing.T) {
	for _, tc := range []struct {
		err               error
		code              int
		reply, retryAfter string
	}{
		{alloc.ReasonNoCapacity.Err(), 201, `"status":{"state":"UnAllocated","gameServerName":"","source":""}`, ""},
		{alloc.ReasonContention.Err(), 201, `"state":"Contention"`, ""},
		{alloc.ReasonOverloaded.Err(), 429, "OVERLOADED", "1"},
		{alloc.ReasonUnavailable.Err(), 503, "UNAVAILABLE", "1"},
		{alloc.ReasonOutcomeUnknown.Err(), 504, "OUTCOME_UNKNOWN", ""},
		{alloc.ReasonUnconfirmed.Err(), 504, "UNCONFIRMED", ""},
		{alloc.ReasonIDReused.Err(), 409, "REQUEST_ID_REUSED", ""},
		{alloc.ReasonEnded.Err(), 410, "ALLOCATION_ENDED", ""},
	} {
		got := serve(outcome{tc.err}, httptest.NewRequestWithContext(t.Context(), http.MethodPost, path, strings.NewReader(`{}`)))
		if got.Code != tc.code || !strings.Contains(got.Body.String(), tc.reply) || got.Header().Get("Retry-After") != tc.retryAfter {
			t.Errorf("%v: got %d %v %s", tc.err, got.Code, got.Header(), got.Body)
		}
	}
}
