package web

import (
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/regatta-dev/regatta/hub/internal/activity"
	"github.com/regatta-dev/regatta/hub/internal/auth"
	"github.com/regatta-dev/regatta/hub/internal/policyapi"
	"github.com/regatta-dev/regatta/hub/internal/policystore"
	"github.com/regatta-dev/regatta/hub/internal/view"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
	webv1 "github.com/regatta-dev/regatta/proto/regatta/web/v1"
)

const (
	shortestPause = time.Second
	longestPause  = 4 * time.Second
	pauseFactor   = 20
	// maxPages bounds one replica's streams.
	maxPages = 100
)

// Overview is the page's stream.
type Overview struct {
	webv1.UnimplementedOverviewServer

	View      *view.View
	Policies  *policystore.Store
	Activity  *activity.Hub
	PolicyAPI *policyapi.Service
	// Stopping ends every stream when it is closed.
	Stopping <-chan struct{}

	pages     atomic.Int32
	summaries summaries
}

// Watch sends frames until the page or the hub goes away.
func (o *Overview) Watch(_ *webv1.WatchRequest, stream grpc.ServerStreamingServer[webv1.Frame]) error {
	open := o.pages.Add(1)
	defer o.pages.Add(-1)
	if open > maxPages {
		return status.Errorf(codes.ResourceExhausted, "%d pages are open on this hub replica, which is the limit", maxPages)
	}
	ctx := stream.Context()
	page := &page{caller: auth.CallerOf(ctx)}
	for {
		chart := o.Activity.Chart(ctx, page.namespaces())
		fleets := o.summaries.get(o.PolicyAPI.Reports)
		began := time.Now()
		frame := page.next(world{now: began, clusters: o.View.Snapshot(), policies: o.Policies.Snapshot(), fleets: fleets})
		frame.Activity = chart
		frame.FolderError = o.PolicyAPI.Folder.Problem(page.caller)
		pause := pauseAfter(time.Since(began))
		if err := stream.Send(frame); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return status.FromContextError(ctx.Err()).Err()
		case <-o.Stopping:
			return status.Error(codes.Unavailable, "this hub replica is stopping")
		case <-time.After(pause):
		}
	}
}

// pauseAfter is how long to wait before doing some work again, so that pages yield to allocation on a busy hub.
func pauseAfter(work time.Duration) time.Duration {
	return min(max(pauseFactor*work, shortestPause), longestPause)
}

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
