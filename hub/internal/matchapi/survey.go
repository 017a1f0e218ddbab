package matchapi

import (
	"context"
	"iter"
	"maps"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/regatta-dev/regatta/hub/internal/view"
	"github.com/regatta-dev/regatta/internal/match"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
	uplinkv1 "github.com/regatta-dev/regatta/proto/regatta/uplink/v1"
)

// absence is why a cluster gave no answer.
type absence int

const (
	present absence = iota
	silent
	outdated
)

// survey is one request's questions to the clusters. It goes straight to the links, so routing
// never hears of it. A cluster that fails to answer is not asked again. One goroutine calls its methods.
type survey struct {
	service *Service
	caller  string
	absent  map[string]absence
}

// answer is a cluster's, or why there is none.
type answer struct {
	cluster string
	found   *uplinkv1.FoundMatches
	absence absence
}

// mayHold reports whether a cluster could have a match that the filter selects. It goes by which
// fleets there are, and not by their counts, which lag behind an allocation.
func mayHold(cluster *view.Cluster, f match.Filter) bool {
	switch {
	case f.GetCluster() != "" && f.GetCluster() != cluster.Name:
		return false
	case !cluster.Up, findsEnded(f): // the view is stale, or the match may have outlived its fleet
		return true
	}
	for key := range cluster.Fleets {
		if sees(f, key.Namespace) && (f.GetFleet() == "" || f.GetFleet() == key.Name) {
			return true
		}
	}
	return false
}

// findsEnded reports whether agents answer a filter with the ended matches that they still know.
func findsEnded(f match.Filter) bool { return f.GetId()+f.GetRequestId()+f.GetPlayer() != "" }

func sees(f match.Filter, namespace string) bool {
	return (f.GetNamespace() == "" || f.GetNamespace() == namespace) && (len(f.Namespaces) == 0 || slices.Contains(f.Namespaces, namespace))
}

// candidates returns the clusters to ask, each with the place to begin after.
func (s *survey) candidates(f match.Filter, after *hubv1.Match) map[string]*hubv1.Match {
	places := map[string]*hubv1.Match{}
	for _, cluster := range s.service.opts.View.Snapshot() {
		if s.absent[cluster.Name] == present && mayHold(cluster, f) {
			places[cluster.Name] = after
		}
	}
	return places
}

// gather adds to a merge what the clusters have after a place. If time or the caller's
// allowance runs out between two rounds, the merge's page is the shorter for it.
func (s *survey) gather(ctx context.Context, into *merge, f match.Filter, after *hubv1.Match) error {
	began := time.Now()
	for places, first := s.candidates(f, after), true; len(places) > 0; places, first = into.wanted(), false {
		if !first && time.Since(began) > s.service.opts.Patience/2 {
			break
		}
		if err := s.service.pacer.admit(ctx, s.caller, slices.Collect(maps.Keys(places))); err != nil {
			if first {
				return err
			}
			break
		}
		for a := range s.ask(ctx, f, places, into.share(len(places))) {
			into.add(a.cluster, a.found.GetMatches(), throughOf(a.found.GetMatches(), a.found.GetMore()))
		}
	}
	return nil
}

// first returns the match of whichever cluster has one, without waiting for the others, or nil.
func (s *survey) first(ctx context.Context, f match.Filter, places map[string]*hubv1.Match) (*hubv1.Match, error) {
	if err := s.service.pacer.admit(ctx, s.caller, slices.Collect(maps.Keys(places))); err != nil {
		return nil, err
	}
	for a := range s.ask(ctx, f, places, 1) {
		if found := a.found.GetMatches(); len(found) > 0 {
			return found[0], nil
		}
	}
	return nil, nil
}

// ask asks the clusters all at once, and yields their answers as they come.
func (s *survey) ask(ctx context.Context, f match.Filter, places map[string]*hubv1.Match, limit int) iter.Seq[answer] {
	return func(yield func(answer) bool) {
		var calls sync.WaitGroup
		defer calls.Wait()
		ctx, cancel := withPatience(ctx, s.service.opts.Patience)
		defer cancel()
		answers := make(chan answer, len(places))
		for cluster, after := range places {
			question := &uplinkv1.FindMatches{
				Filter: f.MatchFilter, Namespaces: f.Namespaces, AfterStartedAt: after.GetStartedAt(), AfterId: after.GetId(), Limit: int32(limit),
			}
			calls.Go(func() { answers <- s.askOne(ctx, cluster, f, question) })
		}
		for range places {
			a := <-answers
			if a.absence != present {
				s.absent[a.cluster] = a.absence
			}
			if !yield(a) {
				return
			}
		}
	}
}

func (s *survey) askOne(ctx context.Context, cluster string, f match.Filter, question *uplinkv1.FindMatches) answer {
	opts := &s.service.opts
	call := &uplinkv1.Call{Action: &uplinkv1.Call_FindMatches{FindMatches: question}}
	result, _ := opts.Links.Call(ctx, cluster, call, opts.QuietTimeout) // its failures differ only for a write
	s.service.pacer.charge(s.caller, cluster, proto.Size(result))
	switch result.GetOutcome() {
	case uplinkv1.Result_INVALID:
		return answer{cluster: cluster, absence: outdated}
	case uplinkv1.Result_FOUND:
		err := checkFound(result.GetFound(), cluster, f, question)
		if err == nil {
			return answer{cluster: cluster, found: result.GetFound()}
		}
		s.service.warnings.Do(func() {
			opts.Log.Warn("a cluster's answer about matches was ignored", "cluster", cluster, "error", err)
		})
	}
	return answer{cluster: cluster, absence: silent}
}

// named returns the clusters that were absent for one reason, in order.
func (s *survey) named(why absence) (clusters []string) {
	for cluster, a := range s.absent {
		if a == why {
			clusters = append(clusters, cluster)
		}
	}
	slices.Sort(clusters)
	return clusters
}

// withPatience leaves half of a caller's time for the steps that follow, so that it gets a partial answer and not a timeout.
func withPatience(ctx context.Context, patience time.Duration) (context.Context, context.CancelFunc) {
	if deadline, ok := ctx.Deadline(); ok {
		patience = min(patience, time.Until(deadline)/2)
	}
	return context.WithTimeout(ctx, patience)
}
