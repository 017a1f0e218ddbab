package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/regatta-dev/regatta/sidecar"
)

const usage = `regatta-sidecar serves the game server SDK over gRPC and REST.

In a cluster the agent adds it to each game's Pod. On your own machine:

  regatta-sidecar --local
  regatta-sidecar --local --file gameserver.yaml
  regatta-sidecar --test ready,health,shutdown --timeout 30

Each flag but --graceful-termination is also a variable: --grpc-port is
GRPC_PORT. The flag wins. LOG_LEVEL is error, warn, info or debug.`

// flushTimeout is meant to outlast a Pod's grace period, so that the kubelet decides when to give up.
const flushTimeout = 10 * time.Minute

// environment looks a variable up, as os.LookupEnv does.
type environment func(name string) (string, bool)

func (env environment) get(name string) string {
	value, _ := env(name)
	return value
}

type options struct {
	config            sidecar.Config
	logLevel, sdkName string

	graceful       bool
	delay, timeout uint32
}

func parse(args []string, env environment, help io.Writer) (options, error) {
	var o options
	flags := o.flags()
	flags.Usage = func() { fmt.Fprint(help, usage, "\n\nFlags:\n", flags.FlagUsages()) }
	if err := flags.Parse(args); err != nil {
		return o, fmt.Errorf("%w; see --help", err)
	}
	if flags.NArg() > 0 {
		return o, fmt.Errorf("unexpected argument %q; see --help", flags.Arg(0))
	}
	if flags.Changed("kubeconfig") {
		return o, errors.New("--kubeconfig is not offered, because the sidecar holds no Kubernetes credential; use --local, or run the game in the sandbox")
	}
	if err := setFromEnvironment(flags, env); err != nil {
		return o, err
	}
	o.logLevel = cmp.Or(env.get("LOG_LEVEL"), "info")
	o.config.Delay = time.Duration(o.delay) * time.Second
	o.config.Timeout = time.Duration(o.timeout) * time.Second

	pod := &o.config.Pod
	pod.AgentAddresses = strings.FieldsFunc(env.get("REGATTA_AGENT_ADDRESSES"), func(r rune) bool { return r == ',' })
	pod.AgentServerName = env.get("REGATTA_AGENT_SERVER_NAME")
	pod.IdentityDir = env.get("REGATTA_IDENTITY_DIR")
	pod.StateDir = env.get("REGATTA_STATE_DIR")
	pod.Health = env.get("REGATTA_HEALTH")
	if o.graceful {
		pod.FlushTimeout = flushTimeout
	}
	return o, nil
}

func (o *options) flags() *pflag.FlagSet {
	config, pod := &o.config, &o.config.Pod
	flags := pflag.NewFlagSet("regatta-sidecar", pflag.ContinueOnError)
	flags.SortFlags = false
	flags.BoolVar(&config.Local, "local", false, "serve a GameServer from memory, with no cluster")
	flags.StringVarP(&config.File, "file", "f", "",
		"with --local, a `file` with the GameServer to serve, in YAML or JSON; saving it reloads it")
	flags.StringSliceVar(&config.Test, "test", nil, "test mode: exit with 1 unless the game makes exactly these `calls`")
	flags.StringVar(&o.sdkName, "sdk-name", "", "a tag for every log line")
	flags.Uint32Var(&o.delay, "delay", 0, "`seconds` to wait before starting")
	flags.Uint32Var(&o.timeout, "timeout", 0, "with --local or --test, `seconds` until exit")
	flags.StringVar(&config.Address, "address", "localhost", "host that the SDK listens on; empty for every interface")
	flags.IntVar(&config.GRPCPort, "grpc-port", 9357, "port of the gRPC API")
	flags.IntVar(&config.HTTPPort, "http-port", 9358, "port of the REST API")
	flags.StringVar(&pod.HealthAddress, "health-address", "",
		"in a Pod, `host` that answers /healthz and /gshealthz; empty for every interface")
	flags.IntVar(&pod.HealthPort, "health-port", 9359, "in a Pod, `port` that answers /healthz and /gshealthz")
	flags.BoolVar(&config.Probe, "probe", false,
		"in a Pod, exit with 1 unless its sidecar answers on the health port; the kubelet runs this")
	flags.StringVar(&pod.Name, "gameserver-name", "", "in a Pod, the GameServer's `name`; the agent sets it")
	flags.StringVar(&pod.Namespace, "pod-namespace", "", "in a Pod, the GameServer's `namespace`; the agent sets it")
	flags.DurationVar(&pod.WriteDelay, "request-rate-limit", 500*time.Millisecond,
		"in a Pod, how long metadata, counter and list calls wait to share a write")
	flags.BoolVar(&o.graceful, "graceful-termination", true,
		"in a Pod, deliver queued calls before exiting on a signal; a second signal exits at once")
	flags.String("feature-gates", "", "accepted and ignored")
	flags.String("kubeconfig", "", "refused, as the sidecar holds no Kubernetes credential: use --local, or the sandbox")
	return flags
}

// setFromEnvironment fills each flag that the command line left out.
func setFromEnvironment(flags *pflag.FlagSet, env environment) error {
	var errs []error
	set := func(flag *pflag.Flag, variable string) {
		value, ok := env(variable)
		// An empty variable counts as unset, except that an empty address has a meaning.
		if !ok || flag.Changed || value == "" && flag.Name != "address" {
			return
		}
		if err := flags.Set(flag.Name, value); err != nil {
			errs = append(errs, fmt.Errorf("read %s: %w", variable, err))
		}
	}
	flags.VisitAll(func(flag *pflag.Flag) {
		if flag.Name != "graceful-termination" {
			set(flag, strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_")))
		}
	})
	set(flags.Lookup("request-rate-limit"), "REQUESTS_RATE_LIMIT") // The spelling in Agones's Pods.
	return errors.Join(errs...)
}
