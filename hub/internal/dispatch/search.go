package dispatch

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/regatta-dev/regatta/hub/internal/routing"
	"github.com/regatta-dev/regatta/internal/alloc"
	"github.com/regatta-dev/regatta/policies"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

const (
	// avoidFor outlasts the time in which a cut-off cluster is found silent.
	avoidFor = 5 * time.Second
	// A waiting request asks again a cluster that turned it away: soon if the counts
	// there have changed, and later in any case, since counts do not show labels.
	askAgainSoon  = 100 * time.Millisecond
	askAgainLater = time.Second
)

// defaultRoute ranks the clusters for a request that names no route.
var defaultRoute = policies.RouteSpec{RankBy: []policies.RankKey{policies.RankLatency, policies.RankTier}}

// search finds one request the clusters to ask, one after another. It knows nothing
// of attempts or ids. One goroutine calls its methods, and close last.
type search struct {
	router    *Router
	request   *alloc.Request
	selectors routing.Selectors
	latencies map[string]routing.Latency
	started   time.Time

	waitUntil time.Time
	passes    map[*routing.Candidate]pass
	waiter    *waiter // nil unless it is in the wait queue
}

// pass records that a candidate turned the request away.
type pass struct {
	verdict routing.Verdict
	report  *hubv1.FleetCounts // the one that had promised better
	at      time.Time
}

// choice is a cluster to ask. Until it is given to finish, it counts as in flight there
// and has a slot of the cluster's quota.
type choice struct {
	cluster string
	// fleet is the one that the attempt is limited to, if any.
	fleet string
	// others says that another cluster could be asked next.
	others bool

	candidate *routing.Candidate
	// reports are those of all the request's candidates in the cluster, when it was chosen.
	reports map[*routing.Candidate]*hubv1.FleetCounts
	// inFlight and granted are what it has added to the candidate's counts: 0 or 1.
	inFlight, granted int32
	releaseQuota      func()
}

// refusal says that no cluster is left to ask.
type refusal struct {
	// err is the answer for the caller, if it comes to that.
	err error
	// canWait says that the request has time left to wait, and worthWaiting
	// that some cluster could then start a server for it.
	canWait, worthWaiting bool

	absent []absence
}

// absence is a candidate whose cluster is between streams, as in each upgrade of its agent.
type absence struct {
	cluster string
	// until is the end of the handover grace.
	until time.Time
	// eligible says that it could serve the request once it is back.
	eligible bool
}

// ending is what came of a choice.
type ending uint8

const (
	// endingServed also stands for any other end that says nothing against the cluster.
	endingServed ending = iota
	endingEmpty
	endingOverloaded
	endingNotSent
	endingNoAnswer
)

// snapshot is the input of a decision. It is good while the inventory stays locked.
type snapshot struct {
	request    routing.Request
	candidates routing.Candidates
}

func (r *Router) newSearch(request *alloc.Request, now time.Time) *search {
	players := make([]map[string]time.Duration, len(request.Players))
	for i, player := range request.Players {
		players[i] = player.Latencies
	}
	return &search{
		router: r, request: request, started: now, waitUntil: now.Add(request.Wait),
		selectors: routing.Compile(request.Spec.Selectors), latencies: routing.Measure(players),
		passes: map[*routing.Candidate]pass{},
	}
}

// choose returns the best cluster that is left, or else a refusal.
func (s *search) choose() (*choice, *refusal) {
	now := time.Now()
	defer s.router.timeDecision(now)
	s.router.inventory.lock()
	defer s.router.inventory.unlock()
	snap, err := s.snapshot(now)
	if err != nil {
		return nil, &refusal{err: err}
	}
	c, nearestMiss := s.claim(&snap)
	if c == nil {
		return nil, s.refuse(&snap, nearestMiss)
	}
	return c, nil
}

func (r *Router) timeDecision(began time.Time) { r.decisions.Observe(time.Since(began).Seconds()) }

// finish releases a choice, whose cluster was waited for so long. If the cluster did not
// serve, this request passes over it from now on. If it was also slow, all avoid it for a while.
func (s *search) finish(ctx context.Context, c *choice, how ending, took time.Duration) {
	// A caller that hangs up, or allows next to no time, says nothing about the cluster.
	slow := (how == endingNoAnswer || how == endingOverloaded) && ctx.Err() == nil &&
		took >= (s.router.opts.AttemptTimeout+s.router.opts.Links.Allowance(c.cluster))/2
	now := time.Now()
	s.router.inventory.lock()
	defer s.router.inventory.unlock()
	s.release(c)
	if slow {
		c.candidate.Cluster.AvoidUntil = now.Add(avoidFor)
	}
	switch how {
	case endingServed:
	case endingEmpty:
		s.passOver(c, routing.VerdictEmpty, now)
	case endingOverloaded:
		s.passOver(c, routing.VerdictOverloaded, now)
	case endingNotSent:
		s.passOver(c, routing.VerdictSilent, now)
	case endingNoAnswer:
		s.passOver(c, routing.VerdictUnanswered, now)
	}
}

// wait returns a choice once the request's turn has come and there is a server for it. The
// request keeps its turn, in case that fails. Without a choice, the wait is over for good, and
// the search starts afresh; an error says that the replica is stopping.
func (s *search) wait(ctx context.Context) (*choice, error) {
	granted := s.router.queue.park(s)
	var err error
	select {
	case c := <-granted:
		return c, nil
	case <-time.After(time.Until(s.waitUntil)):
	case <-ctx.Done():
	case <-s.router.stopping:
		err = errStopping()
	}
	s.router.queue.leave(s)
	s.waitUntil = time.Time{}
	clear(s.passes)
	return nil, err
}

// awaitCluster waits out the handover of one cluster, if it was between streams at
// the refusal. It reports whether the cluster is back.
func (s *search) awaitCluster(ctx context.Context, r *refusal, cluster string) bool {
	return s.await(ctx, slices.DeleteFunc(slices.Clone(r.absent), func(a absence) bool { return a.cluster != cluster }))
}

// awaitAnyCluster is awaitCluster for the first to come back of those that could serve the request.
func (s *search) awaitAnyCluster(ctx context.Context, r *refusal) bool {
	return s.await(ctx, slices.DeleteFunc(slices.Clone(r.absent), func(a absence) bool { return !a.eligible }))
}

// close leaves the wait queue.
func (s *search) close() { s.router.queue.leave(s) }

func (s *search) await(ctx context.Context, absent []absence) bool {
	if len(absent) == 0 {
		return false
	}
	last := slices.MaxFunc(absent, func(a, b absence) int { return a.until.Compare(b.until) })
	ctx, cancel := context.WithDeadline(ctx, last.until)
	defer cancel()
	for {
		cameUp := s.router.inventory.cameUp.Changed()
		if s.welcomeBack(absent) {
			return true
		}
		select {
		case <-cameUp:
		case <-ctx.Done():
			return false
		case <-s.router.stopping:
			return false
		}
	}
}

// welcomeBack reports whether one of the clusters is up, and lets the request ask there again.
func (s *search) welcomeBack(absent []absence) bool {
	inv := s.router.inventory
	inv.lock()
	defer inv.unlock()
	for _, a := range absent {
		if c := inv.clusters[a.cluster]; c != nil && c.Up {
			maps.DeleteFunc(s.passes, func(passed *routing.Candidate, _ pass) bool { return passed.Cluster == &c.Cluster })
			return true
		}
	}
	return false
}

// The methods below need the inventory locked.

func (s *search) snapshot(now time.Time) (snapshot, error) {
	route, fleets, err := s.route()
	if err != nil {
		return snapshot{}, err
	}
	request := routing.Request{
		Now: now, Route: route, Selectors: s.selectors, Latencies: s.latencies, PassedOver: s.passedOver(now),
		OneFleet: s.request.Route != "" || s.request.Fleet != "",
		CanWait:  now.Before(s.waitUntil),
		AtFront:  s.waiter != nil, // it decides only in its turn, or after that
	}
	if len(s.request.Players) > 0 {
		request.LatencyCap = routing.Cap(route, s.request.Waited+now.Sub(s.started))
	}
	return snapshot{request: request, candidates: s.router.inventory.candidates(s.request.Namespace, fleets)}, nil
}

// route returns how to rank, and the fleets that may serve: nil if any may.
func (s *search) route() (*policies.RouteSpec, []string, error) {
	namespace, name := s.request.Namespace, s.request.Route
	if name == "" {
		return &defaultRoute, s.request.NamedFleets(), nil
	}
	route, ok := s.router.inventory.policy.Route(namespace, name)
	if !ok {
		return nil, nil, alloc.ReasonRouteNotFound.Errorf("namespace %s has no AllocationRoute named %s", namespace, name)
	}
	fleets := make([]string, 0, len(route.Spec.Fleets))
	for _, fleet := range route.Spec.Fleets {
		if *fleet.Weight > 0 {
			fleets = append(fleets, fleet.Name)
		}
	}
	return &route.Spec, fleets, nil
}

// claim decides, and counts the request where it chose. Without a choice it returns the nearest miss.
func (s *search) claim(snap *snapshot) (*choice, routing.Verdict) {
	for {
		d := routing.Choose(&snap.request, snap.candidates, s.router.opts.Random)
		if d.Candidate == nil {
			return nil, d.Verdict
		}
		c := newChoice(d, snap.request.OneFleet)
		if release, ok := s.router.perCluster.AcquireIn(c.cluster, fairnessKeys(s.request)...); ok {
			c.releaseQuota = release
			c.candidate.InFlight += c.inFlight
			return c, d.Verdict
		}
		s.passOver(c, routing.VerdictOverloaded, snap.request.Now)
		snap.request.PassedOver = s.passedOver(snap.request.Now)
	}
}

func newChoice(d routing.Decision, oneFleet bool) *choice {
	c := &choice{
		cluster: d.Candidate.Cluster.Name, others: d.Others, candidate: d.Candidate,
		reports: make(map[*routing.Candidate]*hubv1.FleetCounts, len(d.Cluster)),
	}
	for _, candidate := range d.Cluster {
		c.reports[candidate] = candidate.Report()
	}
	if oneFleet {
		c.fleet = d.Candidate.Fleet
	}
	if d.TakesReady {
		c.inFlight = 1
	}
	return c
}

func (s *search) release(c *choice) {
	c.candidate.InFlight -= c.inFlight
	c.candidate.Granted -= c.granted
	c.releaseQuota()
	s.router.inventory.changed.Notify()
}

// passOver keeps the request from asking the same of the same cluster again.
func (s *search) passOver(c *choice, verdict routing.Verdict, now time.Time) {
	wholeCluster := c.fleet == "" || verdict == routing.VerdictUnanswered
	for candidate, report := range c.reports {
		if wholeCluster || candidate == c.candidate {
			s.passes[candidate] = pass{verdict: verdict, report: report, at: now}
		}
	}
}

// passedOver leaves out the candidates that a waiting request may ask again by now.
func (s *search) passedOver(now time.Time) map[*routing.Candidate]routing.Verdict {
	if len(s.passes) == 0 {
		return nil
	}
	verdicts := make(map[*routing.Candidate]routing.Verdict, len(s.passes))
	for candidate, p := range s.passes {
		age := now.Sub(p.at)
		lapsed := age >= askAgainLater || (age >= askAgainSoon && candidate.Report() != p.report)
		if s.waiter == nil || !lapsed {
			verdicts[candidate] = p.verdict
		}
	}
	return verdicts
}

func (s *search) refuse(snap *snapshot, nearestMiss routing.Verdict) *refusal {
	r := &refusal{err: s.failure(snap, nearestMiss), canWait: snap.request.CanWait}
	r.worthWaiting = r.canWait && routing.ChooseWait(snap.request, snap.candidates, nil, s.router.opts.Random) != nil
	for _, c := range snap.candidates.All() {
		if c.Cluster.Up {
			continue
		}
		until := s.router.inventory.clusters[c.Cluster.Name].lastHeard.Add(s.router.opts.HandoverGrace)
		if until.After(snap.request.Now) {
			r.absent = append(r.absent, absence{cluster: c.Cluster.Name, until: until, eligible: routing.Eligible(&snap.request, c)})
		}
	}
	return r
}

func (s *search) failure(snap *snapshot, nearestMiss routing.Verdict) error {
	what := s.request.Target()
	if len(snap.candidates.All()) == 0 {
		return alloc.ReasonNoCapacity.Errorf("no cluster has %s", what)
	}
	switch nearestMiss {
	case routing.VerdictUnanswered:
		return alloc.ReasonOutcomeUnknown.Errorf("a cluster did not answer, and no other has a server for %s", what)
	case routing.VerdictOverloaded:
		return alloc.ReasonOverloaded.Errorf("the clusters that have servers for %s are too busy", what)
	case routing.VerdictTooFar:
		return alloc.ReasonLatencyUnmet.Errorf("no cluster with a server for %s is within %s of every player", what, snap.request.LatencyCap)
	case routing.VerdictCordoned:
		return alloc.ReasonNoCapacity.Errorf("every cluster that is up and has %s is cordoned", what)
	case routing.VerdictSilent:
		return alloc.ReasonClustersSilent.Errorf("every cluster that has %s is silent", what)
	default:
		return alloc.ReasonNoCapacity.Errorf("no cluster has a matching server to spare for %s", what)
	}
}
