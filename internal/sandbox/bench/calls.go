package bench

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// apiCall is a kind of request to the API server.
type apiCall struct{ verb, group, resource string }

// apiCalls counts requests by kind, whether they succeeded or not.
type apiCalls map[apiCall]float64

// parseCalls reads the API server's own count of its requests from its page of metrics.
func parseCalls(text string) (apiCalls, error) {
	page, err := readMetrics(strings.NewReader(text), "apiserver_request_total{")
	if err != nil {
		return nil, fmt.Errorf("read the API server's metrics: %w", err)
	}
	calls := apiCalls{}
	for _, sample := range page.samples {
		labels := sample.Metric
		resource := strings.TrimSuffix(string(labels["resource"]+"/"+labels["subresource"]), "/")
		calls[apiCall{string(labels["verb"]), string(labels["group"]), resource}] += float64(sample.Value)
	}
	if len(calls) == 0 {
		return nil, errors.New("the API server has no metric apiserver_request_total")
	}
	return calls, nil
}

func (c apiCalls) since(before apiCalls) apiCalls {
	made := apiCalls{}
	for call, count := range c {
		if count > before[call] {
			made[call] = count - before[call]
		}
	}
	return made
}

func (c apiCalls) only(keep func(apiCall) bool) apiCalls {
	kept := maps.Clone(c)
	maps.DeleteFunc(kept, func(call apiCall, _ float64) bool { return !keep(call) })
	return kept
}

func (c apiCalls) total() (sum float64) {
	for _, count := range c {
		sum += count
	}
	return sum
}

// each describes the calls for each of n things, the commonest first.
func (c apiCalls) each(n int) string {
	var parts []string
	for _, call := range slices.SortedFunc(maps.Keys(c), func(a, b apiCall) int {
		return cmp.Or(cmp.Compare(c[b], c[a]), cmp.Compare(a.resource, b.resource), cmp.Compare(a.verb, b.verb))
	}) {
		if share := c[call] / float64(n); share >= 0.005 {
			parts = append(parts, fmt.Sprintf("%s %s %.2f", call.verb, call.resource, share))
		}
	}
	return strings.Join(parts, ", ")
}

// isRead holds for a read of objects, by anyone.
func (c apiCall) isRead() bool {
	return (c.verb == "GET" || c.verb == "LIST") && c.resource != "" && !strings.HasPrefix(c.resource, "/") && c.resource != "leases"
}

// isWrite holds for every request but a read, even if it stores nothing, as a TokenReview
// does not. The metric does not say who called, so all that is not known to be
// another's counts against Regatta.
func (c apiCall) isWrite() bool {
	return c.changes() && !c.isPlatformWrite() && c.resource != "leases" // heartbeats, whose pace nothing alters
}

// isPlatformWrite holds for the writes that only the scheduler and kubelets make.
func (c apiCall) isPlatformWrite() bool {
	platform := []string{"pods/binding", "pods/status", "serviceaccounts/token", "nodes/status"}
	return c.changes() && (slices.Contains(platform, c.resource) || c.group == "events.k8s.io")
}

func (c apiCall) changes() bool { return !slices.Contains([]string{"GET", "LIST", "WATCH"}, c.verb) }
