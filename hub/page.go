package hub

import (
	"net/http"
	"time"

	"google.golang.org/grpc"

	"github.com/regatta-dev/regatta/hub/internal/activity"
	"github.com/regatta-dev/regatta/hub/internal/auth"
	"github.com/regatta-dev/regatta/hub/internal/dispatch"
	"github.com/regatta-dev/regatta/hub/internal/server"
	"github.com/regatta-dev/regatta/hub/internal/view"
	"github.com/regatta-dev/regatta/hub/internal/web"
	webv1 "github.com/regatta-dev/regatta/proto/regatta/web/v1"
)

// servePage puts the page in front of the REST routes, and on the plain port too.
func servePage(plain *http.ServeMux) func(rest http.Handler) http.Handler {
	return func(rest http.Handler) http.Handler {
		web.AddToPlainPort(plain, rest)
		return web.Before(rest)
	}
}

// pageService is the page's stream, which ends when stopping is closed.
func (p *parts) pageService(stopping <-chan struct{}) server.Service {
	return server.Service{
		Desc: &webv1.Overview_ServiceDesc, REST: webv1.RegisterOverviewHandler, Roles: map[string]auth.Role{"Watch": auth.View},
		Impl: &web.Overview{
			View: p.view, Policies: p.policies, Activity: p.hubActivity(), PolicyAPI: p.policyAPI(), Stopping: stopping,
		},
	}
}

// talliesService gives this replica's allocations to the pages that the others serve.
func (p *parts) talliesService() server.Service {
	return server.Service{Desc: &webv1.Tallies_ServiceDesc, Impl: p.hubActivity(), Roles: map[string]auth.Role{"Read": auth.Peer}}
}

func (p *parts) hubActivity() *activity.Hub {
	return &activity.Hub{Own: &p.activity, Peers: func() (int, []*grpc.ClientConn) { return len(p.peers.Status()), p.peers.Conns() }}
}

// charted is an observer that also feeds the page's charts.
type charted struct {
	dispatch.Observer

	recorder *activity.Recorder
}

func (c charted) Allocated(cluster string, fleet view.Key, result string, took time.Duration) {
	c.Observer.Allocated(cluster, fleet, result, took)
	c.recorder.Record(time.Now(), activity.Request{Namespace: fleet.Namespace, Result: result, Took: took})
}
