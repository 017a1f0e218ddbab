package routing

import (
	"cmp"
	"hash/maphash"
	"iter"
	"slices"
	"time"

	"github.com/regatta-dev/regatta/hub/internal/policies"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

// Cluster is what a cluster's candidates have in common.
type Cluster struct {
	Name, Region string
	Cost         float64
	Up, Cordoned bool
	// AvoidUntil makes the cluster a last resort until then.
	AvoidUntil time.Time
}

// Candidate is one fleet in one cluster.
type Candidate struct {
	Cluster *Cluster
	Fleet   string
	// Tier and Weight come from the GlobalFleet that placed the fleet there. Without one they are 0.
	Tier, Weight int32

	// InFlight counts the attempts that the report does not cover yet.
	InFlight int32
	// Granted counts the attempts of requests that had waited.
	Granted int32
	// Waiting counts the requests that wait for the candidate's next servers.
	Waiting int32

	summary summary
	report  *hubv1.FleetCounts
}

// summary is as much of a report as most requests need.
type summary struct {
	ready        int32
	hasRevisions bool
	// template is a hash of the fleet's name and its revisions' labels, or 0 if those differ among them.
	template uint64
}

var templateSeed = maphash.MakeSeed()

// Report returns the cluster's latest counts of the fleet.
func (c *Candidate) Report() *hubv1.FleetCounts { return c.report }

// SetReport replaces them.
func (c *Candidate) SetReport(report *hubv1.FleetCounts) {
	c.report = report
	c.summary = summary{hasRevisions: len(report.GetRevisions()) > 0}
	for i, revision := range report.GetRevisions() {
		c.summary.ready += max(revision.GetReady(), 0)
		template := maphash.String(templateSeed, c.Fleet)
		for key, value := range revision.GetLabels() {
			template += maphash.Comparable(templateSeed, [2]string{key, value}) // a sum, since their order is random
		}
		if i > 0 && template != c.summary.template {
			template = 0
		}
		c.summary.template = template
	}
}

// Candidates are all that could serve one kind of request. They can be kept from one
// decision to the next, for as long as no cluster changes its region.
type Candidates struct {
	all     []*Candidate   // by region, cluster and fleet
	regions [][]*Candidate // all, cut where the region changes
}

// NewCandidates takes over the slice that it is given.
func NewCandidates(all []*Candidate) Candidates {
	slices.SortFunc(all, func(a, b *Candidate) int {
		return cmp.Or(
			cmp.Compare(a.Cluster.Region, b.Cluster.Region), cmp.Compare(a.Cluster.Name, b.Cluster.Name), cmp.Compare(a.Fleet, b.Fleet),
		)
	})
	sameRegion := func(a, b *Candidate) bool { return a.Cluster.Region == b.Cluster.Region }
	return Candidates{all: all, regions: slices.Collect(runs(all, sameRegion))}
}

// All returns the candidates, in a slice that must not be modified.
func (c Candidates) All() []*Candidate { return c.all }

// nearby leaves out candidates that cannot change the decision. Where latency ranks first, a
// likely candidate in the nearest region beats all that are further by more than the tolerance.
func (r *Request) nearby(candidates Candidates) []*Candidate {
	if len(r.Latencies) == 0 || len(candidates.regions) < 2 || slices.Index(r.Route.RankBy, policies.RankLatency) != 0 {
		return candidates.all
	}
	distance := func(region []*Candidate) float64 { return r.latency(region[0]).score() }
	verdict := func(c *Candidate) Verdict { return r.judge(c, r.Selectors.fit(c)) }

	nearest := slices.MinFunc(candidates.regions, func(a, b []*Candidate) int { return cmp.Compare(distance(a), distance(b)) })
	likely := slices.IndexFunc(nearest, func(c *Candidate) bool { return verdict(c) == VerdictLikely })
	if likely < 0 {
		return candidates.all
	}
	var near []*Candidate
	horizon := distance(nearest) + float64(r.Route.LatencyTolerance.Duration)
	for _, region := range candidates.regions {
		if distance(region) <= horizon {
			near = append(near, region...)
		}
	}
	// The decision also says whether a second cluster could be asked.
	if !slices.ContainsFunc(near, func(c *Candidate) bool { return c.Cluster != nearest[likely].Cluster && verdict(c).usable() }) {
		return candidates.all
	}
	return near
}

func byCluster(candidates []*Candidate) iter.Seq[[]*Candidate] {
	return runs(candidates, func(a, b *Candidate) bool { return a.Cluster == b.Cluster })
}

func inCluster(candidates []*Candidate, cluster *Cluster) []*Candidate {
	for run := range byCluster(candidates) {
		if run[0].Cluster == cluster {
			return run
		}
	}
	return nil
}

// runs cuts candidates wherever two neighbours are not alike.
func runs(candidates []*Candidate, alike func(a, b *Candidate) bool) iter.Seq[[]*Candidate] {
	return func(yield func([]*Candidate) bool) {
		for rest := candidates; len(rest) > 0; {
			n := 1
			for n < len(rest) && alike(rest[0], rest[n]) {
				n++
			}
			if !yield(rest[:n]) {
				return
			}
			rest = rest[n:]
		}
	}
}
