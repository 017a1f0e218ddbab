package agent

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/regatta-dev/regatta/agent/internal/certs"
	"github.com/regatta-dev/regatta/observability/profiling"
)

func (a *agent) addListeners(ctx context.Context) error {
	a.plain.HandleFunc("GET /live", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	a.plain.HandleFunc("GET /ready", a.serveReadiness)
	if a.cfg.Pprof {
		profiling.Serve(a.plain)
	}

	secure := certs.ServerConfig(a.certs)
	secure.ClientAuth = tls.RequestClientCert // the aggregated API verifies the front proxy itself
	return errors.Join(
		a.serveHTTP(ctx, "api", a.cfg.APIListen, &http.Server{Handler: a.api, TLSConfig: secure}),
		a.serveHTTP(ctx, "http", a.cfg.HTTPListen, &http.Server{Handler: a.plain}),
	)
}

// serveReadiness depends on neither leadership nor the hub: a follower serves
// admission and sidecars, and a cluster stands alone.
func (a *agent) serveReadiness(w http.ResponseWriter, _ *http.Request) {
	if a.stopping.Load() {
		http.Error(w, "stopping", http.StatusServiceUnavailable)
		return
	}
	select {
	case <-a.store.Synced():
		fmt.Fprintln(w, "ok")
	default:
		http.Error(w, "still reading the cluster's game servers", http.StatusServiceUnavailable)
	}
}

// listen is called while the agent is set up, so that a port in use stops the start.
func listen(ctx context.Context, name, address string) (net.Listener, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return nil, fmt.Errorf("open the %s port: %w", name, err)
	}
	return listener, nil
}

// serveHTTP listens at once, and serves with the manager.
func (a *agent) serveHTTP(ctx context.Context, name, address string, server *http.Server) error {
	listener, err := listen(ctx, name, address)
	if err != nil {
		return err
	}
	if server.TLSConfig != nil {
		listener = tls.NewListener(listener, server.TLSConfig)
	}
	a.adopt(ctx, server)
	return a.mgr.Add(&manager.Server{Name: name, Server: server, Listener: listener, ShutdownTimeout: new(5 * time.Second)})
}

// adopt gives an HTTP server what all of the agent's have in common.
func (a *agent) adopt(running context.Context, server *http.Server) {
	server.Handler = shedConnections(running, server.Handler)
	server.ReadHeaderTimeout, server.IdleTimeout = 10*time.Second, 2*time.Minute
	server.ErrorLog = slog.NewLogLogger(a.log.Handler(), slog.LevelDebug)
}

// shedConnections tells clients to hang up after each answer once the agent is stopping.
// One that kept its connection until the exit could send on it just as it closes.
func shedConnections(running context.Context, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if running.Err() != nil {
			w.Header().Set("Connection", "close") // in HTTP/2 this becomes a GOAWAY
		}
		next.ServeHTTP(w, r)
	})
}
