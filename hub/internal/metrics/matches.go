package metrics

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/regatta-dev/regatta/hub/internal/view"
	"github.com/regatta-dev/regatta/internal/match"
	"github.com/regatta-dev/regatta/internal/metrics"
	"github.com/regatta-dev/regatta/internal/wait"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

var lengthBounds = []float64{10, 30, 60, 120, 300, 600, 1200, 1800, 3600, 7200, 21600, 86400}

// causeSet is the causes that one counter has.
type causeSet struct {
	// watched start at 0 for every fleet, so that a rate shows the very first. To start
	// all so would add half to a scrape, so the rest wait for the fleet's first count.
	watched, all []hubv1.End_Cause
}

var (
	causes      = slices.Sorted(maps.Keys(hubv1.End_Cause_name))
	matchCauses = causeSet{
		watched: []hubv1.End_Cause{hubv1.End_CRASHED, hubv1.End_OUT_OF_MEMORY, hubv1.End_UNHEALTHY},
		all:     causesWhere(func(c hubv1.End_Cause) bool { return c != hubv1.End_CAUSE_UNSPECIFIED }),
	}
	failureCauses = causeSet{watched: []hubv1.End_Cause{hubv1.End_CRASHED}, all: causesWhere(match.IsFailure)}
)

func causesWhere(holds func(hubv1.End_Cause) bool) (some []hubv1.End_Cause) {
	for _, number := range causes {
		if cause := hubv1.End_Cause(number); holds(cause) {
			some = append(some, cause)
		}
	}
	return some
}

// tally counts by cause. Its keys never change.
type tally map[hubv1.End_Cause]*atomic.Uint64

func (s causeSet) newTally() tally {
	t := make(tally, len(s.all))
	for _, cause := range s.all {
		t[cause] = new(atomic.Uint64)
	}
	return t
}

type fleetInCluster struct {
	cluster string
	fleet   view.Key
}

// ends is what is counted of one fleet in one cluster.
type ends struct {
	matches, failures tally
	lengths           *metrics.Histogram
}

// Matches counts ends and failures. It counts only those of fleets in the view, and forgets them when they leave it.
type Matches struct {
	view *view.View

	mu      sync.Mutex
	byFleet map[fleetInCluster]*ends
	dropped map[string]int64 // by cluster
}

// NewMatches returns counters at zero.
func NewMatches(v *view.View) *Matches {
	return &Matches{view: v, byFleet: map[fleetInCluster]*ends{}, dropped: map[string]int64{}}
}

// Ended counts a match. A cause that only a newer agent knows counts as UNKNOWN.
func (m *Matches) Ended(ended *hubv1.Match) {
	e := m.of(ended.GetCluster(), view.Key{Namespace: ended.GetNamespace(), Name: ended.GetFleet()})
	if e == nil {
		return
	}
	cause := ended.GetEnd().GetCause()
	if cause != hubv1.End_UNKNOWN { // or else the time is only when the end was noticed
		e.lengths.Observe(max(ended.GetEndedAt().AsTime().Sub(ended.GetStartedAt().AsTime()).Seconds(), 0))
	}
	if e.matches[cause] == nil {
		cause = hubv1.End_UNKNOWN
	}
	e.matches[cause].Add(1)
}

// Failed counts a failure outside a match, if this release knows its cause.
func (m *Matches) Failed(failure *hubv1.Failure) {
	e := m.of(failure.GetCluster(), view.Key{Namespace: failure.GetNamespace(), Name: failure.GetFleet()})
	if cause := failure.GetEnd().GetCause(); e != nil && e.failures[cause] != nil {
		e.failures[cause].Add(1)
	}
}

// Dropped counts records that will never be stored.
func (m *Matches) Dropped(cluster string, records int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.dropped[cluster] += records
}

func (m *Matches) of(cluster string, fleet view.Key) *ends {
	if !m.view.HasFleet(cluster, fleet) {
		return nil
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	key := fleetInCluster{cluster, fleet}
	if m.byFleet[key] == nil {
		m.byFleet[key] = &ends{matches: matchCauses.newTally(), failures: failureCauses.newTally(), lengths: metrics.NewHistogram(lengthBounds)}
	}
	return m.byFleet[key]
}

// Run keeps memory bounded on a hub that nobody scrapes, until ctx ends.
func (m *Matches) Run(ctx context.Context) {
	for wait.Sleep(ctx, time.Minute) {
		m.prune()
	}
}

// Write is a metrics.Source.
func (m *Matches) Write(p *metrics.Page) {
	clusters, byFleet, dropped := m.prune()
	labels := []string{"clustername", "fleet_name", "namespace", "cause"}
	write := func(set causeSet, of func(*ends) tally) {
		for _, cluster := range clusters {
			for fleet := range cluster.Fleets {
				if e := byFleet[fleetInCluster{cluster.Name, fleet}]; e != nil {
					for _, cause := range set.all {
						p.Sample(float64(of(e)[cause].Load()), cluster.Name, fleet.Name, fleet.Namespace, hubv1.End_Cause_name[int32(cause)])
					}
					continue
				}
				for _, cause := range set.watched {
					p.Sample(0, cluster.Name, fleet.Name, fleet.Namespace, hubv1.End_Cause_name[int32(cause)])
				}
			}
		}
	}
	p.Counter(metrics.Family{Name: "regatta_matches_ended_total", Help: "Matches whose end this hub replica was the first to store.", Labels: labels})
	write(matchCauses, func(e *ends) tally { return e.matches })
	p.Counter(metrics.Family{Name: "regatta_server_failures_total", Help: "Servers that failed outside a match.", Labels: labels})
	write(failureCauses, func(e *ends) tally { return e.failures })

	p.Histogram(metrics.Family{Name: "regatta_match_duration_seconds", Help: "How long the ended matches ran.", Labels: labels[:3]})
	for key, e := range byFleet {
		p.Distribution(e.lengths, key.cluster, key.fleet.Name, key.fleet.Namespace)
	}
	p.Counter(metrics.Family{
		Name: "regatta_match_records_dropped_total", Help: "Records of matches and failures that will never reach the history.", Labels: labels[:1],
	})
	for name := range clusters {
		p.Sample(float64(dropped[name]), name)
	}
}

// prune forgets what has left the view, and returns the clusters and copies of the maps.
func (m *Matches) prune() (clusters map[string]*view.Cluster, byFleet map[fleetInCluster]*ends, dropped map[string]int64) {
	// Listed before the view is read, or a fleet that came in between would lose its first count.
	m.mu.Lock()
	byFleet, dropped = maps.Clone(m.byFleet), maps.Clone(m.dropped)
	m.mu.Unlock()
	clusters = clustersOf(m.view)

	m.mu.Lock()
	defer m.mu.Unlock()
	for key := range byFleet {
		if cluster := clusters[key.cluster]; cluster == nil || cluster.Fleets[key.fleet] == nil {
			delete(byFleet, key)
			delete(m.byFleet, key)
		}
	}
	for cluster := range dropped {
		if clusters[cluster] == nil {
			delete(m.dropped, cluster)
		}
	}
	return clusters, byFleet, dropped
}
