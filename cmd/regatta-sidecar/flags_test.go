package main

import (
	"io"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/cobra"

	"github.com/regatta-dev/regatta/internal/cli/reference"
	"github.com/regatta-dev/regatta/sidecar"
)

func parseLine(line string, variables map[string]string) (options, error) {
	lookup := func(name string) (string, bool) {
		value, ok := variables[name]
		return value, ok
	}
	return parse(strings.Fields(line), lookup, io.Discard)
}

func TestCommandLine(t *testing.T) {
	for name, tc := range map[string]struct {
		line      string
		variables map[string]string
		want      func(*sidecar.Config)
	}{
		"the defaults": {want: func(*sidecar.Config) {}},
		"a flag wins over its variable": {
			line: "--grpc-port=1", variables: map[string]string{"GRPC_PORT": "2", "HTTP_PORT": "3", "HEALTH_PORT": ""},
			want: func(c *sidecar.Config) { c.GRPCPort, c.HTTPPort = 1, 3 },
		},
		"an empty address is every interface": {
			variables: map[string]string{"ADDRESS": ""}, want: func(c *sidecar.Config) { c.Address = "" },
		},
		"local mode": {
			line: "--local -f gs.yaml --delay 1 --timeout 2",
			want: func(c *sidecar.Config) {
				c.Local, c.File, c.Delay, c.Timeout = true, "gs.yaml", time.Second, 2*time.Second
			},
		},
		"test mode": {
			variables: map[string]string{"TEST": "ready,health"}, want: func(c *sidecar.Config) { c.Test = []string{"ready", "health"} },
		},
		"the write delay as Agones's Pods spell it": {
			variables: map[string]string{"REQUESTS_RATE_LIMIT": "2s"}, want: func(c *sidecar.Config) { c.Pod.WriteDelay = 2 * time.Second },
		},
		"no flush without graceful termination": {
			line: "--graceful-termination=false", want: func(c *sidecar.Config) { c.Pod.FlushTimeout = 0 },
		},
		"what is ignored": {
			line: "--feature-gates=Anything=true", variables: map[string]string{"KUBECONFIG": "config", "GRACEFUL_TERMINATION": "false"},
			want: func(*sidecar.Config) {},
		},
	} {
		t.Run(name, func(t *testing.T) {
			want := sidecar.Config{Address: "localhost", GRPCPort: 9357, HTTPPort: 9358, Pod: sidecar.PodConfig{
				AgentAddresses: []string{}, HealthPort: 9359, WriteDelay: 500 * time.Millisecond, FlushTimeout: flushTimeout,
			}}
			tc.want(&want)
			got, err := parseLine(tc.line, tc.variables)
			if diff := cmp.Diff(want, got.config); err != nil || diff != "" {
				t.Errorf("error %v, config (-want +got):\n%s", err, diff)
			}
		})
	}
}

func TestBadCommandLinesNameTheCause(t *testing.T) {
	for line, want := range map[string]string{
		"--kubeconfig=config": "not offered",
		"--delay=-1":          "--delay",
		"local":               `unexpected argument "local"`,
		"":                    "read HTTP_PORT",
	} {
		if _, err := parseLine(line, map[string]string{"HTTP_PORT": "many"}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want an error with %q", line, err, want)
		}
	}
}

func TestTheReferenceIsCurrent(t *testing.T) {
	cmd := &cobra.Command{Use: "regatta-sidecar", Long: usage}
	cmd.Flags().SortFlags = false
	cmd.Flags().AddFlagSet(new(options).flags())
	reference.Check(t, cmd, "../../docs/reference/regatta-sidecar.md")
}
