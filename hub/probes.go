package hub

import (
	"context"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/regatta-dev/regatta/internal/metrics"
)

// probes is the plain HTTP port. It is up before the rest, so that a hub that
// waits for etcd is live but not ready.
type probes struct {
	// ready never depends on etcd once it is set: routing outlives etcd.
	ready   atomic.Bool
	mux     *http.ServeMux
	address string
	stop    func()
}

func startProbes(ctx context.Context, address string) (*probes, error) {
	p := &probes{mux: http.NewServeMux(), stop: func() {}}
	if address == "" {
		return p, nil
	}
	listener, err := listen(ctx, "--http-listen", address)
	if err != nil {
		return nil, err
	}
	p.address = listener.Addr().String()
	p.mux.HandleFunc("GET /live", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	p.mux.HandleFunc("GET /ready", func(w http.ResponseWriter, _ *http.Request) {
		if !p.ready.Load() {
			http.Error(w, "the hub is starting or stopping", http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	server := &http.Server{Handler: p.mux, ReadHeaderTimeout: 10 * time.Second}
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		_ = server.Serve(listener) // if it ends early, the liveness probe says so
	}()
	p.stop = func() {
		_ = server.Close()
		<-stopped
	}
	return p, nil
}

func (p *probes) serveMetrics(handler *metrics.Handler) {
	p.mux.Handle("GET /metrics", handler)
	p.mux.HandleFunc("GET /federate", handler.Federate)
}
