package web

import (
	"sync"
	"time"

	"github.com/regatta-dev/regatta/hub/internal/view"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
	webv1 "github.com/regatta-dev/regatta/proto/regatta/web/v1"
)

// summaries are the GlobalFleets as frames carry them. Working them out is
// most of a frame's cost, so all open pages share the result for a while.
type summaries struct {
	mu      sync.Mutex
	latest  []*webv1.GlobalFleet // never edited
	expires time.Time
}

func (s *summaries) get(reports func() []*hubv1.GlobalFleet) []*webv1.GlobalFleet {
	s.mu.Lock()
	defer s.mu.Unlock()
	if began := time.Now(); !began.Before(s.expires) {
		s.latest = nil
		for _, report := range reports() {
			s.latest = append(s.latest, summaryOf(report))
		}
		s.expires = time.Now().Add(pauseAfter(time.Since(began)))
	}
	return s.latest
}

func summaryOf(fleet *hubv1.GlobalFleet) *webv1.GlobalFleet {
	summary := &webv1.GlobalFleet{
		Namespace: fleet.GetNamespace(), Name: fleet.GetName(), State: fleet.GetState(),
		Conditions: fleet.GetConditions(), Rollout: fleet.GetRollout(),
	}
	for _, share := range fleet.GetClusters() {
		summary.Wanted = view.Sum(summary.GetWanted(), share.GetWanted())
		summary.Ready = view.Sum(summary.GetReady(), share.GetReady())
	}
	return summary
}
