package agent

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/regatta-dev/regatta/agent/internal/certs"
)

func (a *agent) addListeners(ctx context.Context) error {
	a.plain.HandleFunc("GET /ready", a.serveReadiness)
	secure := certs.ServerConfig(a.certs)
	secure.ClientAuth = tls.RequestClientCert // the aggregated API verifies the front proxy itself
	return a.serveHTTP(ctx, "api", a.cfg.APIListen, &http.Server{Handler: a.api, TLSConfig: secure})
}

// listen is called while the agent is set up, so that a port in use stops the start.
func (a *agent) listen(ctx context.Context, name, address string) (net.Listener, error) {
	listener, err := a.sockets.listen(ctx, name, address)
	if err != nil {
		return nil, fmt.Errorf("open the %s port: %w", name, err)
	}
	a.listeners = append(a.listeners, listener)
	return listener, nil
}

func (a *agent) closeListeners() {
	for _, listener := range a.listeners {
		_ = listener.Close() // its server has done so, if it ran
	}
}

// serveHTTP listens at once, and serves with the manager.
func (a *agent) serveHTTP(ctx context.Context, name, address string, server *http.Server) error {
	listener, err := a.listen(ctx, name, address)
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
func (p *process) adopt(running context.Context, server *http.Server) {
	server.Handler = shedConnections(running, server.Handler)
	server.ReadHeaderTimeout, server.IdleTimeout = 10*time.Second, 2*time.Minute
	server.ErrorLog = slog.NewLogLogger(p.log.Handler(), slog.LevelDebug)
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
