package router

import (
	"slices"
	"time"

	"github.com/regatta-dev/regatta/hub/internal/view"
	"github.com/regatta-dev/regatta/internal/alloc"
)

// pick is a choice of where to ask, and its hold on a Ready server there.
type pick struct {
	// survey holds every offer if none was chosen, and else those of the chosen cluster.
	survey *survey
	decision
	held, granted bool
}

// choose decides, and counts the request in flight at the place it chose. If
// there is none, the pick's offer is nil.
func (j *job) choose(now time.Time, atFront bool) (*pick, error) {
	began := time.Now()
	defer func() { j.router.decisions.Observe(time.Since(began).Seconds()) }()
	s, ok := j.router.surveys.Get().(*survey)
	if !ok {
		s = &survey{}
	}
	defer j.router.surveys.Put(s)
	for {
		d, err := j.decide(s, now, atFront)
		if err != nil {
			return nil, err
		}
		p := s.pick(d)
		if p.offer == nil || p.offer.ready == 0 || p.hold() {
			return p, nil
		}
	}
}

func (j *job) decide(s *survey, now time.Time, atFront bool) (decision, error) {
	rosters, random := j.router.currentRosters(), j.router.opts.Random
	if d, ok := j.drawFavourite(s, rosters, now, random); ok {
		return d, nil
	}
	if d, ok := j.decideNearby(s, rosters, now, random); ok {
		return d, nil
	}
	if err := j.survey(s, rosters, now); err != nil {
		return decision{}, err
	}
	if atFront { // nobody who waits comes before this request
		for i := range s.offers {
			s.offers[i].waiting = 0
		}
	}
	return s.decide(s.judge, random), nil
}

// pick returns a decision that shares no memory with s.
func (s *survey) pick(d decision) *pick {
	kept := *s
	kept.offers, kept.scratch = nil, scratch{}
	p := &pick{survey: &kept, decision: d}
	if d.offer == nil {
		kept.offers = slices.Clone(s.offers)
		return p
	}
	kept.offers = []offer{*d.offer}
	for i := range s.offers {
		if o := &s.offers[i]; o.place == d.offer.place && o != d.offer {
			kept.offers = append(kept.offers, *o)
		}
	}
	for i := range kept.offers {
		kept.offers[i].place = 0
	}
	p.offer = &kept.offers[0]
	return p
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
	switch what := j.Target(); p.standing {
	case unanswered:
		return alloc.ReasonOutcomeUnknown.Errorf("a cluster did not answer, and no other has a server for %s", what)
	case overloaded:
		return alloc.ReasonOverloaded.Errorf("the clusters that have servers for %s are too busy", what)
	case tooFar:
		return alloc.ReasonLatencyUnmet.Errorf("no cluster with a server for %s is within %s of every player", what, p.survey.latencyCap)
	case cordoned:
		return alloc.ReasonNoCapacity.Errorf("every cluster that is up and has %s is cordoned", what)
	case silent:
		return alloc.ReasonClustersSilent.Errorf("every cluster that has %s is silent", what)
	default:
		if len(p.survey.offers) == 0 {
			return alloc.ReasonNoCapacity.Errorf("no cluster has %s", what)
		}
		return alloc.ReasonNoCapacity.Errorf("no cluster has a matching server to spare for %s", what)
	}
}
