package metrics

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	allocationv1 "github.com/regatta-dev/regatta/agent/api/allocation/v1"
	"github.com/regatta-dev/regatta/agent/internal/allocator"
	"github.com/regatta-dev/regatta/agent/internal/census"
	"github.com/regatta-dev/regatta/internal/alloc"
)

// Fleets holds every figure that names a Fleet or a namespace. A Fleet's series last while it
// exists or has servers, and those of no Fleet while their namespace has any Fleet or server.
type Fleets struct {
	census *census.Census
	now    func() time.Time

	entries, allocations       *prometheus.CounterVec
	stays, creations, requests *prometheus.HistogramVec
	attempts                   prometheus.Observer

	// mu orders each observation with the deletion of its series.
	mu sync.Mutex
	// exported has the Fleets that have series, by namespace and name, each with whether the Fleet itself exists.
	exported map[string]map[string]bool
	entered  map[types.UID]time.Time // when each server entered its state, if that is known
}

func newFleets(own, shared registry, counts *census.Census, now func() time.Time) *Fleets {
	labels := []string{"namespace", "fleet_name", "type"}
	return &Fleets{
		census: counts, now: now, exported: map[string]map[string]bool{}, entered: map[types.UID]time.Time{},

		entries:     shared.counters("agones_gameservers_total", "Moves of servers into each state.", labels...),
		allocations: shared.counters("agones_gameservers_allocations_total", "Moves into Allocated, and re-allocations.", labels[:2]...),
		stays: shared.histograms("agones_gameserver_state_duration", "Seconds that servers spent in a state that they left.",
			prometheus.ExponentialBuckets(1, 2, 15), labels...),
		creations: shared.histograms("agones_gameserver_creation_duration", "Seconds that each batch of creations took.",
			callBounds(), labels...),
		requests: own.histograms(allocationDuration, "How long the allocation requests that came to this replica took.",
			callBounds(), "namespace", "fleet_name", "status", "scheduling_strategy", "is_multicluster"),
		attempts: own.histograms("agones_gameserver_allocations_retry_total", "Attempts that each successful allocation took.",
			[]float64{1, 2, 3, 4, 5}, "status").WithLabelValues("Success"),
	}
}

// seriesOf returns the values of the labels namespace and fleet_name.
func seriesOf(obj metav1.Object) types.NamespacedName {
	key := census.FleetKey(obj)
	key.Name = cmp.Or(key.Name, none)
	return key
}

// observe takes in a change that the census has counted. Unless it is live, an
// addition is a server that was there before the agent started.
func (f *Fleets) observe(old, latest *agonesv1.GameServer, live bool) {
	moved := old == nil || latest == nil || old.Status.State != latest.Status.State
	if !moved && seriesOf(old) == seriesOf(latest) {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if latest == nil {
		delete(f.entered, old.UID)
	} else {
		f.export(seriesOf(latest))
		if moved && (live || old != nil) {
			f.countMove(old, latest)
		}
	}
	if old != nil {
		f.deleteIfUnused(seriesOf(old))
	}
}

// declare says whether a Fleet exists.
func (f *Fleets) declare(key types.NamespacedName, exists bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.export(key)
	f.exported[key.Namespace][key.Name] = exists
	f.deleteIfUnused(key)
}

// Created counts a batch of a set's creations.
func (f *Fleets) Created(set *agonesv1.GameServerSet, took time.Duration, err error) {
	failure := none
	if err != nil {
		failure = "error"
	}
	f.record(f.creations, seriesOf(set), took, failure)
}

func (f *Fleets) record(in *prometheus.HistogramVec, key types.NamespacedName, took time.Duration, labels ...string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	key = f.nearest(key)
	in.WithLabelValues(append([]string{key.Namespace, key.Name}, labels...)...).Observe(took.Seconds())
}

func (f *Fleets) setGauges(r registry) {
	servers := r.gauges("agones_gameservers_count", "Servers in each state.", "namespace", "fleet_name", "type")
	for _, key := range f.exportedKeys() {
		counts, _ := f.census.Fleet(key)
		if key.Name == none {
			unlabelled, _ := f.census.Fleet(types.NamespacedName{Namespace: key.Namespace})
			counts.Merge(&unlabelled)
		}
		for _, state := range agonesv1.States() {
			servers.WithLabelValues(key.Namespace, key.Name, string(state)).Set(float64(counts.InState(state)))
		}
	}
}

func (f *Fleets) exportedKeys() (keys []types.NamespacedName) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for namespace, fleets := range f.exported {
		for name := range fleets {
			keys = append(keys, types.NamespacedName{Namespace: namespace, Name: name})
		}
	}
	return keys
}

// The methods below need the lock.

// nearest leaves out what does not exist, so that neither late news nor a caller's text makes a series.
func (f *Fleets) nearest(key types.NamespacedName) types.NamespacedName {
	fleets, ok := f.exported[key.Namespace]
	if !ok {
		key.Namespace = ""
	}
	if _, ok := fleets[key.Name]; !ok {
		key.Name = none
	}
	return key
}

// export starts a Fleet's counters at zero, so that a rate sees their first step.
func (f *Fleets) export(key types.NamespacedName) {
	if _, ok := f.exported[key.Namespace][key.Name]; ok {
		return
	}
	if f.exported[key.Namespace] == nil {
		f.exported[key.Namespace] = map[string]bool{}
	}
	f.exported[key.Namespace][key.Name] = false
	f.allocations.WithLabelValues(key.Namespace, key.Name)
	for _, state := range agonesv1.States() {
		f.entries.WithLabelValues(key.Namespace, key.Name, string(state))
	}
}

func (f *Fleets) countMove(old, latest *agonesv1.GameServer) {
	key, now, states := seriesOf(latest), f.now(), agonesv1.States() // any other state is a client's text
	if slices.Contains(states, latest.Status.State) {
		f.entries.WithLabelValues(key.Namespace, key.Name, string(latest.Status.State)).Inc()
	}
	if latest.Status.State == agonesv1.StateAllocated {
		f.allocations.WithLabelValues(key.Namespace, key.Name).Inc()
	}
	if since, known := f.entered[latest.UID]; known && slices.Contains(states, old.Status.State) {
		f.stays.WithLabelValues(key.Namespace, key.Name, string(old.Status.State)).Observe(now.Sub(since).Seconds())
	}
	f.entered[latest.UID] = now
}

func (f *Fleets) deleteIfUnused(key types.NamespacedName) {
	fleets := f.exported[key.Namespace]
	used := func(name string) bool {
		return fleets[name] || f.census.Has(types.NamespacedName{Namespace: key.Namespace, Name: name})
	}
	if key.Name != none && !used(key.Name) {
		delete(fleets, key.Name)
		f.deleteSeries(prometheus.Labels{"namespace": key.Namespace, "fleet_name": key.Name})
	}
	_, hasNone := fleets[none]
	if len(fleets) == 0 || len(fleets) == 1 && hasNone && !used(none) && !used("") {
		delete(f.exported, key.Namespace)
		f.deleteSeries(prometheus.Labels{"namespace": key.Namespace})
	}
}

func (f *Fleets) deleteSeries(labels prometheus.Labels) {
	for _, vec := range []*prometheus.MetricVec{
		f.entries.MetricVec, f.allocations.MetricVec, f.stays.MetricVec, f.creations.MetricVec, f.requests.MetricVec,
	} {
		vec.DeletePartialMatch(labels)
	}
}

const allocationDuration = "agones_gameserver_allocations_duration_seconds"

// Timed returns a service that passes requests to next, and times them.
func (f *Fleets) Timed(next alloc.Service) alloc.Service { return timed{f, next} }

type timed struct {
	fleets *Fleets
	next   alloc.Service
}

func (t timed) Allocate(ctx context.Context, request alloc.Request) (allocationv1.GameServerAllocationStatus, error) {
	started := t.fleets.now()
	server, err := t.next.Allocate(ctx, request)
	if request.DryRun {
		return server, err
	}
	key := types.NamespacedName{Namespace: request.Namespace, Name: none}
	if err == nil && server.Source == allocationv1.SourceLocal && server.Metadata != nil {
		key.Name = server.Metadata.Labels[agonesv1.LabelFleet]
	}
	strategy := agonesv1.Packed // no label may hold a caller's text
	if request.Spec.Scheduling == agonesv1.Distributed {
		strategy = agonesv1.Distributed
	}
	multicluster := strconv.FormatBool(request.Spec.MultiClusterSetting.Enabled)
	t.fleets.record(t.fleets.requests, key, t.fleets.now().Sub(started), statusOf(err), string(strategy), multicluster)
	return server, err
}

func statusOf(err error) string {
	switch alloc.ReasonOf(err) {
	case alloc.ReasonAllocated:
		return "Allocated"
	case alloc.ReasonNoCapacity:
		return "UnAllocated"
	case alloc.ReasonContention:
		return "Contention"
	case alloc.ReasonInvalid:
		return none
	default:
		return "error"
	}
}

// Stored counts an allocation that has been written. The server's state shows a
// first allocation, whoever made it; nothing but this shows a re-allocation.
func (f *Fleets) Stored(done allocator.Stored) {
	f.attempts.Observe(float64(done.Attempts))
	if done.Reallocation {
		f.mu.Lock()
		defer f.mu.Unlock()
		key := f.nearest(seriesOf(done.Server))
		f.allocations.WithLabelValues(key.Namespace, key.Name).Inc()
	}
}
