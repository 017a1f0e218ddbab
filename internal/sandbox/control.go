package sandbox

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strings"
	"time"
)

// serveControl answers the sandbox's commands. Only the folder's owner can reach the socket.
func (s *supervisor) serveControl() error {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /status", func(w http.ResponseWriter, r *http.Request) {
		_ = json.NewEncoder(w).Encode(s.status(r.Context())) // the caller has gone if this fails
	})
	mux.HandleFunc("POST /faults", func(w http.ResponseWriter, r *http.Request) {
		if err := s.inflict(Fault(r.FormValue("fault")), r.FormValue("component")); err != nil {
			http.Error(w, err.Error(), http.StatusConflict)
		}
	})
	mux.HandleFunc("POST /delays", func(w http.ResponseWriter, r *http.Request) {
		var delay Delay
		if err := json.Unmarshal([]byte(r.FormValue("delay")), &delay); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
		} else if err := s.setDelay(r.FormValue("component"), delay); err != nil {
			http.Error(w, err.Error(), http.StatusConflict)
		}
	})
	mux.HandleFunc("POST /down", func(http.ResponseWriter, *http.Request) {
		s.end(errUnwanted)
		s.background.Wait()
	})
	return s.withSocket(func(path string) error {
		listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: path})
		if err != nil {
			return fmt.Errorf("listen in %s (is it on a Linux file system?): %w", s.dir, err)
		}
		listener.SetUnlinkOnClose(false) // the path is good only during this call
		// This lasts as long as the process, so that Down hears when all else has stopped.
		go func() { s.end(s.newServer(mux).Serve(listener)) }()
		return nil
	})
}

func (s *supervisor) newServer(handler http.Handler) *http.Server {
	return &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute, ErrorLog: slog.NewLogLogger(s.log.Handler(), slog.LevelDebug)}
}

func (s *supervisor) status(ctx context.Context) Status {
	status := Status{
		Dir: s.dir, Kubeconfig: s.path(kubeconfig), Clusters: s.clusterNames(), Storage: s.storage,
		Components: []Component{{Name: supervisorName, State: Running, PID: os.Getpid()}},
	}
	for _, c := range s.components {
		status.Components = append(status.Components, c.describe())
	}
	if s.hubs != nil {
		status.CLIConfig, status.CAFile, status.TokenFile = s.path(cliConfig), s.hubs.caFile(), s.hubs.tokenFile()
		status.HubStorage = storageAt(s.hubs.etcd.members[0].addresses[apiAddress], s.hubs.etcd.client)
		s.hubs.etcd.describeRoles(ctx, status.Components)
		if s.hubs.history != nil {
			status.HistoryURL = s.hubs.history.directURL()
		}
	}
	for _, c := range s.clusters {
		status.Components = append(status.Components, c.describeNodes(ctx)...)
	}
	return status
}

// inflict runs to its end even if the caller leaves, so that nothing is half done.
func (s *supervisor) inflict(fault Fault, name string) error {
	ctx, cancel := context.WithTimeout(s.ctx, startTimeout)
	defer cancel()
	s.log.Info("fault", "fault", fault, "component", name)
	if named := s.named(name); len(named) > 0 {
		return s.inflictOn(ctx, fault, named)
	}
	var unreachable []error
	for _, c := range s.clusters {
		node, err := c.findNode(ctx, name)
		if node != nil {
			return c.inflictOnNode(ctx, fault, node)
		}
		unreachable = append(unreachable, err)
	}
	unknown := fmt.Errorf("cannot %s %q: name a node, or one of %s", fault, name, listNames(s.components))
	return errors.Join(unknown, errors.Join(unreachable...))
}

// named returns the component of that name, or else the set of replicas.
func (s *supervisor) named(name string) []*component {
	var set []*component
	for _, c := range s.components {
		if c.name == name {
			return []*component{c}
		}
		if c.set != "" && c.set == name {
			set = append(set, c)
		}
	}
	return set
}

func listNames(components []*component) string {
	var names []string
	for _, c := range components {
		names = append(names, c.name)
	}
	return strings.Join(names, ", ")
}
