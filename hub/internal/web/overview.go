package web

import (
	"context"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/regatta-dev/regatta/hub/internal/activity"
	"github.com/regatta-dev/regatta/hub/internal/auth"
	"github.com/regatta-dev/regatta/hub/internal/policystore"
	"github.com/regatta-dev/regatta/hub/internal/view"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
	webv1 "github.com/regatta-dev/regatta/proto/regatta/web/v1"
)

const (
	// A stream rests for restFactor times the work of its last frame, within
	// these bounds, so that open pages yield to allocation on a busy hub.
	shortestRest = time.Second
	longestRest  = 4 * time.Second
	restFactor   = 20
	// maxPages bounds one replica's streams.
	maxPages = 100
)

// Overview is the page's stream.
type Overview struct {
	webv1.UnimplementedOverviewServer

	View     *view.View
	Policies *policystore.Store
	Activity *activity.Hub
	// GlobalFleets lists those that the caller may view.
	GlobalFleets func(context.Context, *hubv1.ListGlobalFleetsRequest) (*hubv1.ListGlobalFleetsResponse, error)
	// Stopping ends every stream when it is closed.
	Stopping <-chan struct{}

	pages atomic.Int32
}

// Watch sends frames until the page or the hub goes away.
func (o *Overview) Watch(_ *webv1.WatchRequest, stream grpc.ServerStreamingServer[webv1.Frame]) error {
	defer o.pages.Add(-1)
	if o.pages.Add(1) > maxPages {
		return status.Errorf(codes.ResourceExhausted, "%d pages are open on this hub replica, which is the limit", maxPages)
	}
	ctx := stream.Context()
	page := &page{caller: auth.CallerOf(ctx)}
	for {
		chart := o.Activity.Chart(ctx, page.namespaces())
		began := time.Now()
		fleets, err := o.GlobalFleets(ctx, &hubv1.ListGlobalFleetsRequest{})
		if err != nil {
			return err
		}
		frame := page.next(world{now: time.Now(), clusters: o.View.Snapshot(), policies: o.Policies.Snapshot(), fleets: fleets})
		frame.Activity = chart
		rest := min(max(restFactor*time.Since(began), shortestRest), longestRest)
		if err := stream.Send(frame); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return status.FromContextError(ctx.Err()).Err()
		case <-o.Stopping:
			return status.Error(codes.Unavailable, "this hub replica is stopping")
		case <-time.After(rest):
		}
	}
}
