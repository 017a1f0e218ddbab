// Package sidecar is the SDK server that runs beside each game: in its Pod, or
// on a developer's machine.
package sidecar

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/regatta-dev/regatta/internal/wait"
)

// Config configures a sidecar. With Local or Test it needs no cluster.
type Config struct {
	// Address is the host that the SDK listens on. Empty means every interface.
	Address            string
	GRPCPort, HTTPPort int
	// Delay postpones the start, to try how a game copes with that.
	Delay time.Duration

	// Local serves a GameServer from memory.
	Local bool
	// File names the manifest that Local serves, in place of the built-in one.
	File string
	// Test, unless Local is set, names the calls that the game must make, and it may make no others.
	Test []string
	// Timeout ends a Local or Test run. Zero means never.
	Timeout time.Duration

	// Probe serves nothing, and only checks that the Pod's sidecar does.
	Probe bool

	// Pod configures a sidecar in a cluster.
	Pod PodConfig
}

// PodConfig is what the agent tells a sidecar through its Pod.
type PodConfig struct {
	// Namespace and Name are those of the GameServer.
	Namespace, Name string
	// AgentAddresses are tried in order, but a name that is not found within a second goes last.
	AgentAddresses []string
	// AgentServerName is the name on the agent's certificate.
	AgentServerName string
	// IdentityDir holds the files token and ca.crt.
	IdentityDir string
	// StateDir keeps queued calls over a crash of the sidecar. It is optional.
	StateDir string
	// Health is "off", or "<initial delay>,<period>,<threshold>" with times in seconds.
	Health string
	// HealthAddress and HealthPort are where the kubelet's probes are answered.
	HealthAddress string
	HealthPort    int
	// WriteDelay is how long metadata, counter and list calls wait to share a write.
	WriteDelay time.Duration
	// FlushTimeout is how long a stopping sidecar tries to deliver its queue.
	FlushTimeout time.Duration
}

// Run serves the SDK until ctx ends.
func Run(ctx context.Context, config Config, log *slog.Logger) error {
	if config.Probe {
		return probe(ctx, config.Pod)
	}
	if config.File != "" && !config.Local {
		return errors.New("a file is served only in local mode: add --local")
	}
	wait.Sleep(ctx, config.Delay)
	if !config.Local && len(config.Test) == 0 {
		return runInPod(ctx, config, log)
	}
	if config.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, config.Timeout)
		defer cancel()
	}
	if config.Local {
		return runLocal(ctx, config, log)
	}
	return runTest(ctx, config, log)
}
