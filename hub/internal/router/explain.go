package router

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/regatta-dev/regatta/hub/internal/ranking"
	"github.com/regatta-dev/regatta/internal/alloc"
	"github.com/regatta-dev/regatta/policies"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

// Explain says where each cluster stands for a request, and changes nothing.
func (r *Router) Explain(request *alloc.Request) (*hubv1.ExplainResponse, error) {
	if err := request.PrepareForHub(); err != nil {
		return nil, err
	}
	now := time.Now()
	s := &survey{}
	if err := r.newJob(request, now).survey(s, r.currentRosters(), now); err != nil {
		return nil, err
	}
	verdicts := s.verdicts()
	response := &hubv1.ExplainResponse{}
	if s.latencyCap > 0 {
		response.LatencyCap = durationpb.New(s.latencyCap)
	}
	policy := r.opts.Policies.Snapshot()
	for _, cluster := range r.opts.View.Snapshot() {
		verdict := cmp.Or(verdicts[cluster.Name], &hubv1.Verdict{Cluster: cluster.Name, Why: "does not have " + request.Target()})
		verdict.Region = policy.Cluster(cluster.Name).Labels[policies.LabelRegion]
		response.Clusters = append(response.Clusters, verdict)
	}
	slices.SortStableFunc(response.Clusters, func(a, b *hubv1.Verdict) int {
		return cmp.Compare(cmp.Or(a.GetRank(), math.MaxInt32), cmp.Or(b.GetRank(), math.MaxInt32))
	})
	return response, nil
}

// verdicts is by cluster.
func (s *survey) verdicts() map[string]*hubv1.Verdict {
	verdicts := map[string]*hubv1.Verdict{}
	var ranked []*hubv1.Verdict
	var candidates []ranking.Candidate
	for _, p := range s.places(s.judge) {
		var c ranking.Candidate
		s.describe(&p, &c)
		verdict := &hubv1.Verdict{
			Cluster: s.offers[p.lead].member.Name, Why: s.why(p),
			Available: c.Ready, Tier: c.Tier, Weight: c.Weight, Cost: c.Cost,
		}
		if c.Latency.Measured {
			verdict.MeanLatency, verdict.WorstLatency = durationpb.New(c.Latency.Mean), durationpb.New(c.Latency.Worst)
		}
		verdicts[verdict.GetCluster()] = verdict
		if p.standing.usable() {
			ranked, candidates = append(ranked, verdict), append(candidates, c)
		}
	}
	for i, rank := range ranking.Ranks(s.route, candidates) {
		ranked[i].Rank = int32(rank)
	}
	return verdicts
}

func (s *survey) why(p place) string {
	switch latency := s.offers[p.lead].latency; p.standing {
	case unsure:
		return "only the cluster can tell whether its servers match"
	case promised:
		return "its Ready servers are all being allocated"
	case avoided:
		return "avoided: it let an attempt time out"
	case tooFar:
		if !latency.Measured {
			return fmt.Sprintf("not every player has measured its region, so it fails the cap of %s", s.latencyCap)
		}
		return fmt.Sprintf("the worst latency, %s, is over the cap of %s", latency.Worst, s.latencyCap)
	case empty:
		return "no matching server to spare"
	case cordoned:
		return "cordoned"
	case silent:
		return "silent"
	case mismatched:
		return "no server matches the selectors"
	default:
		return ""
	}
}
