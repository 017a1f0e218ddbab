package agent

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/regatta-dev/regatta/internal/profiling"
)

// probes passes requests on the plain port to the agent that is running, or says why none is.
type probes struct{ current atomic.Pointer[http.Handler] }

func (p *probes) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	(*p.current.Load()).ServeHTTP(w, r)
}

func (p *probes) passTo(agent http.Handler) { p.current.Store(&agent) }

func (p *probes) explain(why string) {
	p.passTo(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { http.Error(w, why, http.StatusServiceUnavailable) }))
}

// serveProbes serves the plain port until stop is called. /live depends on nothing,
// as no restart brings an API server back.
func (p *process) serveProbes(ctx context.Context) (stop func(), err error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", p.cfg.HTTPListen)
	if err != nil {
		return nil, fmt.Errorf("open the http port: %w", err)
	}
	p.probes.explain("starting")
	mux := http.NewServeMux()
	mux.Handle("/", &p.probes)
	mux.HandleFunc("GET /live", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	if p.cfg.Pprof {
		profiling.Serve(mux)
	}
	server := &http.Server{Handler: mux}
	p.adopt(ctx, server)
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(listener) }) // if it fails, so does the liveness probe
	return func() {
		_ = server.Close()
		serving.Wait()
	}, nil
}

// serveReadiness depends on neither leadership nor the hub: a follower serves
// admission and sidecars, and a cluster stands alone.
func (a *agent) serveReadiness(w http.ResponseWriter, _ *http.Request) {
	if why := a.ending.Load(); why != nil {
		http.Error(w, *why, http.StatusServiceUnavailable)
		return
	}
	select {
	case <-a.store.Synced():
		fmt.Fprintln(w, "ok")
	default:
		http.Error(w, "still reading the cluster's game servers", http.StatusServiceUnavailable)
	}
}
