package sidecar

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"sync"

	sidecarv1 "github.com/regatta-dev/regatta/proto/regatta/sidecar/v1"
	"github.com/regatta-dev/regatta/sidecar/internal/api"
	"github.com/regatta-dev/regatta/sidecar/internal/health"
	"github.com/regatta-dev/regatta/sidecar/internal/relay"
)

func runInPod(ctx context.Context, config Config, log *slog.Logger) error {
	pod := config.Pod
	if pod.Namespace == "" || pod.Name == "" || len(pod.AgentAddresses) == 0 || pod.IdentityDir == "" {
		return errors.New("this is not a game server's Pod, which names its GameServer, its agent and its identity; to run with no cluster, add --local")
	}
	policy, err := health.ParsePolicy(pod.Health)
	if err != nil {
		return err
	}
	log = log.With("namespace", pod.Namespace, "gameserver", pod.Name)
	monitor := health.NewMonitor(policy)
	backend := relay.New(relay.Config{
		Namespace:   pod.Namespace,
		Name:        pod.Name,
		StateDir:    pod.StateDir,
		WriteDelay:  pod.WriteDelay,
		GameStarted: monitor.Start,
	}, log)

	var background sync.WaitGroup
	defer background.Wait()
	// The session outlasts ctx, so that the queue can be flushed.
	session, endSession := context.WithCancel(context.WithoutCancel(ctx))
	defer endSession()
	background.Go(func() {
		backend.Run(session, relay.Dialer{Addresses: pod.AgentAddresses, ServerName: pod.AgentServerName, IdentityDir: pod.IdentityDir})
	})
	serving, stopServing := context.WithCancel(ctx)
	background.Go(func() { reportFailure(serving, monitor, backend, log) })

	observe := func(request api.Request) {
		log.Debug("The game called", "call", request.Kind)
		switch request.Kind {
		case api.Health:
			monitor.Start()
			monitor.Ping()
		case api.Ready, api.Allocate, api.Reserve:
			monitor.Start()
		default: // It may come from an init container, long before the game runs.
		}
	}
	err = serve(serving, config, &api.Server{Backend: backend, Observe: observe}, monitor.Probes(), log)
	stopServing()

	flush, cancel := context.WithTimeout(session, pod.FlushTimeout)
	defer cancel()
	log.Info("Delivering queued calls before stopping")
	if unacknowledged := backend.Flush(flush); unacknowledged > 0 {
		log.Error("Stopping with calls that the agent never acknowledged", "calls", unacknowledged)
	} else {
		log.Info("Delivered every queued call")
	}
	return err
}

func reportFailure(ctx context.Context, monitor *health.Monitor, backend *relay.Relay, log *slog.Logger) {
	if !monitor.AwaitFailure(ctx) {
		return
	}
	log.Warn("The game stopped its health pings, so the server is Unhealthy")
	unhealthy := &sidecarv1.Call{Change: &sidecarv1.Call_Unhealthy{Unhealthy: &sidecarv1.Unhealthy{}}}
	if _, err := backend.Submit(ctx, unhealthy); err != nil {
		log.Error("The failure could not be reported", "error", err)
	}
}

// probe asks the sidecar that runs in this Pod whether it is serving.
func probe(ctx context.Context, pod PodConfig) error {
	address := net.JoinHostPort(cmp.Or(pod.HealthAddress, "localhost"), strconv.Itoa(pod.HealthPort))
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+"/healthz", nil)
	if err != nil {
		return fmt.Errorf("probe the sidecar: %w", err)
	}
	// A bare transport ignores any proxy that the Pod's variables name.
	response, err := new(http.Transport).RoundTrip(request)
	if err != nil {
		return fmt.Errorf("probe the sidecar: %w", err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("probe the sidecar: %s answered %s", address, response.Status)
	}
	return nil
}
