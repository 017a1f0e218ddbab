package hub

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/regatta-dev/regatta/hub/internal/store"
	"github.com/regatta-dev/regatta/internal/metrics"
)

// probes is the plain HTTP port. It is up before the rest, so that a hub that
// waits for etcd is live but not ready.
type probes struct {
	// ready says why the hub should get no requests. It is nil while the hub starts or stops.
	ready   atomic.Pointer[func() error]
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
		err := errors.New("the hub is starting or stopping")
		if ready := p.ready.Load(); ready != nil {
			err = (*ready)()
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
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

// ready turns callers to the other replicas only while one of those is known to have etcd. So the
// replicas are never all unready: routing outlives etcd, and one that is unsure needs its agents back.
func (p *parts) ready() error {
	if p.store.Health().State == store.CutOff {
		return errors.New("this replica is cut off from etcd, which others reach")
	}
	return nil
}
