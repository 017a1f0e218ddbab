package router

import (
	"time"

	"github.com/regatta-dev/regatta/hub/internal/policystore"
	"github.com/regatta-dev/regatta/hub/internal/view"
	"github.com/regatta-dev/regatta/policies"
	"github.com/regatta-dev/regatta/policies/ranking"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

// A waiting request asks again a cluster that turned it away: soon if the counts
// there have changed, and later in any case, since counts do not show labels.
const (
	askAgainSoon  = 100 * time.Millisecond
	askAgainLater = time.Second
)

// pass records that a fleet in a cluster turned a request away.
type pass struct {
	why    standing
	counts *hubv1.FleetCounts // the report that had promised better
	at     time.Time
}

func (p pass) lapsed(counts *hubv1.FleetCounts, now time.Time) bool {
	age := now.Sub(p.at)
	return age >= askAgainLater || (age >= askAgainSoon && counts != p.counts)
}

// wantedFleet is one of the fleets that a request may be served from.
type wantedFleet struct {
	name  string
	share int32
}

// survey reads the view and the policies. It is the decision's only input.
func (j *job) survey(now time.Time) (*survey, error) {
	policy := j.router.opts.Policies.Snapshot()
	s := &survey{route: &j.router.noRoute, oneFleet: j.Route != "" || j.Fleet != "", patient: now.Before(j.waitUntil)}
	if j.Route != "" {
		route, ok := policy.Route(j.Namespace, j.Route)
		if !ok {
			return nil, fail(hubv1.Reason_ROUTE_NOT_FOUND, "namespace %s has no AllocationRoute named %s", j.Namespace, j.Route)
		}
		s.route = &route.Spec
	}
	if len(j.Players) > 0 {
		s.latencyCap, _ = ranking.Cap(s.route, j.Waited+now.Sub(j.started))
	}
	fleets := j.wantedFleets(s.route)
	var places map[*view.Member]int // needed only if a cluster can come up twice
	if len(fleets) > 1 {
		places = map[*view.Member]int{}
	}
	for _, fleet := range fleets {
		slots := j.router.opts.View.Slots(view.Key{Namespace: j.Namespace, Name: fleet.name})
		first := len(s.offers)
		s.offers = append(s.offers, make([]offer, len(slots))...)
		for i, slot := range slots {
			o := &s.offers[first+i]
			o.slot, o.share, o.place = slot, fleet.share, i
			if places != nil {
				o.place = number(places, slot.Member)
			}
			j.readView(o, now)
			j.readPolicy(o, policy)
		}
	}
	return s, nil
}

func number(places map[*view.Member]int, member *view.Member) int {
	if _, ok := places[member]; !ok {
		places[member] = len(places)
	}
	return places[member]
}

func (j *job) wantedFleets(route *policies.RouteSpec) []wantedFleet {
	var fleets []wantedFleet
	if j.Route != "" {
		for _, fleet := range route.Fleets {
			if *fleet.Weight > 0 {
				fleets = append(fleets, wantedFleet{fleet.Name, *fleet.Weight})
			}
		}
		return fleets
	}
	names := j.namedFleets()
	if names == nil {
		names = j.router.opts.View.FleetNames(j.Namespace)
	}
	for _, name := range names {
		fleets = append(fleets, wantedFleet{name, 1})
	}
	return fleets
}

func (j *job) readView(o *offer, now time.Time) {
	// These are read in the order that a request passes through them. One that moves
	// on between two reads is then seen twice, where another order would miss it.
	o.waiting, o.granted, o.inFlight = o.slot.Waiting.Load(), o.slot.Granted.Load(), o.slot.InFlight.Load()
	o.counts = o.slot.Counts()
	o.fit = fitOf(j.selectors, o.counts)
	o.up, o.avoided = o.slot.Member.Up(), o.slot.Member.Avoided(now)
	if p, ok := j.passes[o.slot]; ok && (j.waiter == nil || !p.lapsed(o.counts, now)) {
		o.passed = p.why
	}
}

func (j *job) readPolicy(o *offer, policy *policystore.Snapshot) {
	name := o.slot.Member.Name
	cluster := policy.Cluster(name)
	o.cordoned, o.cost = cluster.Cordoned || cluster.Drained, cluster.Cost
	if len(j.latencies) > 0 {
		o.latency = j.latencies[cluster.Labels[policies.LabelRegion]]
	}
	var standing policystore.Standing
	standing, o.placed = policy.Standing(j.Namespace, o.slot.Key.Name, name)
	o.tier, o.weight = standing.Tier, standing.Weight
}

// pick is a choice of where to ask, and its hold on a Ready server there.
type pick struct {
	survey *survey
	decision
	held, granted bool
}

// choose decides, and counts the request in flight at the place it chose. If
// there is none, the pick's offer is nil.
func (j *job) choose(now time.Time, atFront bool) (*pick, error) {
	for {
		s, err := j.survey(now)
		if err != nil {
			return nil, err
		}
		if atFront { // nobody who waits comes before this request
			for i := range s.offers {
				s.offers[i].waiting = 0
			}
		}
		p := &pick{survey: s, decision: s.decide(s.judge, j.router.opts.Random)}
		if p.offer == nil || p.offer.ready == 0 || p.hold() {
			return p, nil
		}
	}
}

// hold fails if others have taken, since the survey, the servers that it counted on.
func (p *pick) hold() bool {
	o := p.offer
	ahead := o.slot.InFlight.Add(1) - 1
	if o.available() > 0 && o.rejoin == no && ahead+o.waiting >= o.ready {
		o.slot.InFlight.Add(-1)
		return false
	}
	p.held = true
	return true
}

// grant marks the hold as a waiter's.
func (p *pick) grant() {
	p.granted = true
	p.offer.slot.Granted.Add(1)
}

func (p *pick) release() {
	if p.granted {
		p.granted = false
		p.offer.slot.Granted.Add(-1)
	}
	if p.held {
		p.held = false
		p.offer.slot.InFlight.Add(-1)
	}
}

// fleet is the one that the attempt is held to, if any.
func (p *pick) fleet() string {
	if p.survey.oneFleet {
		return p.offer.slot.Key.Name
	}
	return ""
}

// passOver keeps the request from asking the same of the same cluster again.
func (j *job) passOver(p *pick, why standing) {
	if j.passes == nil {
		j.passes = map[*view.Slot]pass{}
	}
	now := time.Now()
	wholeCluster := !p.survey.oneFleet || why == unanswered
	for i := range p.survey.offers {
		if o := &p.survey.offers[i]; o == p.offer || (wholeCluster && o.place == p.offer.place) {
			j.passes[o.slot] = pass{why: why, counts: o.counts, at: now}
		}
	}
}

// refusal is the answer to a request that has nowhere left to ask.
func (j *job) refusal(p *pick) error {
	if j.unconfirmed > 0 {
		return j.neverConfirmed()
	}
	switch what := j.target(); p.standing {
	case unanswered:
		return fail(hubv1.Reason_OUTCOME_UNKNOWN, "a cluster did not answer, and no other has a server for %s", what)
	case overloaded:
		return fail(hubv1.Reason_OVERLOADED, "the clusters that have servers for %s are too busy", what)
	case tooFar:
		return fail(hubv1.Reason_LATENCY_UNMET, "no cluster with a server for %s is within %s of every player", what, p.survey.latencyCap)
	case cordoned:
		return fail(hubv1.Reason_NO_CAPACITY, "every cluster that is up and has %s is cordoned", what)
	case silent:
		return fail(hubv1.Reason_CLUSTERS_SILENT, "every cluster that has %s is silent", what)
	default:
		if len(p.survey.offers) == 0 {
			return fail(hubv1.Reason_NO_CAPACITY, "no cluster has %s", what)
		}
		return fail(hubv1.Reason_NO_CAPACITY, "no cluster has a matching server to spare for %s", what)
	}
}

// target says in words what the request asks for. It also names its share of the queues.
func (r *Request) target() string {
	if r.Route != "" {
		return "the fleets of route " + r.Namespace + "/" + r.Route
	}
	if fleets := r.namedFleets(); len(fleets) > 0 {
		return "fleet " + r.Namespace + "/" + fleets[0]
	}
	return "servers in namespace " + r.Namespace
}
