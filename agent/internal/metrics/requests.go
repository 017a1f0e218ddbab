package metrics

import (
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/regatta-dev/regatta/internal/metrics"
)

// Requests counts the agent's calls to the API server.
type Requests struct {
	results   metrics.Histograms[result]
	durations metrics.Histograms[endpoint]
}

type result struct {
	verb string
	code int // 0 if there was no reply
}

// endpoint is a request's verb and path, less the names of its namespace and object.
type endpoint struct {
	verb, version, resource, subresource string
	namespaced, named                    bool
}

func newRequests() *Requests {
	return &Requests{durations: metrics.Histograms[endpoint]{Bounds: callBounds()}}
}

// Wrap returns a transport that counts what it sends through next.
func (r *Requests) Wrap(next http.RoundTripper) http.RoundTripper { return &transport{r, next} }

type transport struct {
	requests *Requests
	next     http.RoundTripper
}

func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	started := time.Now()
	response, err := t.next.RoundTrip(request)
	t.requests.durations.Of(endpointOf(request.Method, request.URL.Path)).Observe(time.Since(started).Seconds())
	ended := result{verb: request.Method}
	if err == nil {
		ended.code = response.StatusCode
	}
	t.requests.results.Count(ended)
	return response, err
}

// WrappedRoundTripper lets client-go reach the connections beneath.
func (t *transport) WrappedRoundTripper() http.RoundTripper { return t.next }

func endpointOf(verb, path string) endpoint {
	// What comes before /api is the prefix of a proxy.
	segments, start := 3, strings.Index(path, "/apis/")
	if core := strings.Index(path, "/api/"); core >= 0 && (start < 0 || core < start) {
		segments, start = 2, core
	}
	if start < 0 {
		return endpoint{verb: verb, version: path}
	}
	path = path[start:]
	rest := path[1:]
	next := func() (segment string) {
		segment, rest, _ = strings.Cut(rest, "/")
		return segment
	}
	for range segments {
		next()
	}
	e := endpoint{verb: verb, version: strings.TrimSuffix(path[:len(path)-len(rest)], "/")}
	if e.resource = next(); e.resource == "namespaces" && strings.Contains(rest, "/") {
		next()
		e.namespaced, e.resource = true, next()
	}
	e.named = next() != ""
	e.subresource = next()
	return e
}

func (e endpoint) path() string {
	path := e.version
	add := func(present bool, segment string) {
		if present {
			path += "/" + segment
		}
	}
	add(e.namespaced, "namespaces/{namespace}")
	add(e.resource != "", e.resource)
	add(e.named, "{name}")
	add(e.subresource != "", e.subresource)
	return path
}

func (r *Requests) write(p *metrics.Page) {
	p.Counter(metrics.Family{Name: "agones_k8s_client_http_request_total", Help: "Requests to the API server.", Labels: []string{"verb", "status_code"}})
	for ended, requests := range r.results.All() {
		code := "<error>"
		if ended.code != 0 {
			code = strconv.Itoa(ended.code)
		}
		p.Sample(requests.Count(), ended.verb, code)
	}
	p.Histogram(metrics.Family{
		Name: "agones_k8s_client_http_request_duration_seconds", Help: "How long the API server took to begin each reply.",
		Labels: []string{"verb", "endpoint"},
	})
	for e, took := range r.durations.All() {
		p.Distribution(took, e.verb, e.path())
	}
}
