package agent

import (
	"context"
	"log/slog"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/regatta-dev/regatta/internal/cli"
)

// Commands returns "regatta agent" and "regatta migrate".
func Commands() []*cobra.Command { return []*cobra.Command{newAgentCommand(), newMigrateCommand()} }

func newAgentCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "agent",
		Short: "Run the agent of one Kubernetes cluster",
		Long: `Run the agent of one Kubernetes cluster. It keeps the cluster's game servers, fleets
and autoscalers, and allocates servers. It works with or without a hub.`,
	}
	cfg := defaultConfig()
	cfg.Version = cli.Version()
	flags := cmd.Flags()
	flags.SortFlags = false

	flags.StringVar(&cfg.Kubeconfig, "kubeconfig", "", "kubeconfig `file`, when the agent runs outside its cluster")
	flags.StringVar(&cfg.Namespace, "namespace", cfg.Namespace, "`namespace` of the agent's Service, Secrets and Lease")
	flags.StringVar(&cfg.ServiceName, "service-name", cfg.ServiceName,
		"`name` of the agent's Service, Lease and webhook configurations")
	flags.StringVar(&cfg.ReplicaName, "replica-name", "",
		"unique `name` of this replica, such as its Pod's; a restarted leader then resumes its Lease at once (default: random)")
	flags.DurationVar(&cfg.LeaseDuration, "lease-duration", cfg.LeaseDuration,
		"how long a dead leader keeps another from taking over; one that cannot renew stops writing an eighth earlier")
	flags.DurationVar(&cfg.ShutdownDelay, "shutdown-delay", 0,
		"how long to go on serving as a follower after SIGTERM, while the Service and load balancers forget this replica")
	flags.BoolVar(&cfg.IgnoreAgones, "ignore-agones", false, "start although some Pods carry the labels of Agones's controllers")
	flags.IntVar(&cfg.EventRate, "event-rate", cfg.EventRate,
		"most Normal events recorded in a second; Warnings are always recorded")

	flags.StringVar(&cfg.APIListen, "api-listen", cfg.APIListen,
		"`address` with TLS at which the API server reaches admission and GameServerAllocation; the Service's port 443 leads here")
	flags.StringVar(&cfg.SidecarListen, "sidecar-listen", cfg.SidecarListen,
		"`address` with TLS for sidecars; the Service's port named sidecars leads here")
	flags.StringVar(&cfg.HTTPListen, "http-listen", cfg.HTTPListen,
		"`address` without TLS for /live, /ready, /metrics and fleet summaries")
	flags.BoolVar(&cfg.Pprof, "pprof", false,
		"serve Go's profiles under /debug/pprof/ on --http-listen, to anyone who can reach it")
	flags.BoolVar(&cfg.AllowPlaintextHTTP, "allow-plaintext-http", false,
		"let --http-listen be other than a loopback address, although it has no TLS and takes no token")
	flags.StringVar(&cfg.TLSDir, "tls-dir", "",
		"`folder` with tls.crt, tls.key and ca.crt, in place of the certificates that the agent makes and renews; reloaded")

	flags.StringVar(&cfg.SidecarImage, "sidecar-image", cfg.SidecarImage,
		"`image` of the sidecar, the SDK server in each game's Pod")
	flags.StringToStringVar(&cfg.SidecarRequests, "sidecar-requests", cfg.SidecarRequests,
		"the sidecar's resource requests, as `NAME=QUANTITY,...`")
	flags.StringToStringVar(&cfg.SidecarLimits, "sidecar-limits", nil, "the sidecar's resource limits, as `NAME=QUANTITY,...`")
	flags.Int32Var(&cfg.MinPort, "min-port", cfg.MinPort, "first host `port` of the default range")
	flags.Int32Var(&cfg.MaxPort, "max-port", cfg.MaxPort, "last host `port` of the default range")
	flags.StringSliceVar(&cfg.PortRanges, "port-range", nil, "a further range of host ports, as `NAME=MIN-MAX`; repeatable")
	flags.Int64Var(&cfg.MaxListItems, "max-list-items", cfg.MaxListItems, "largest `capacity` of a server's list")
	flags.StringSliceVar(&cfg.DrainTaints, "drain-taints", nil,
		"`keys` of further node taints that count as a cordon, beside those of Karpenter, the cluster autoscaler and spot nodes")

	flags.StringSliceVar(&cfg.Hub.Addresses, "hub", nil,
		"the hub's replicas, as `HOST:PORT,...`; with none, the cluster stands alone")
	flags.StringVar(&cfg.ClusterName, "cluster-name", "", "this cluster's `name` at the hub (default: the one in the join token)")
	flags.StringVar(&cfg.Hub.JoinTokenFile, "join-token-file", "",
		"`file` with a token from 'regatta token create --join'; needed until the cluster has joined")
	flags.StringVar(&cfg.Hub.TLSDir, "hub-tls-dir", "",
		"`folder` with a tls.crt and tls.key from the hub's --agent-ca-file for --cluster-name, in place of a join token; reloaded")
	flags.StringVar(&cfg.Hub.CAFile, "hub-ca-file", "", "`file` with the hub's ca.crt, for --hub-tls-dir; reloaded")
	flags.StringSliceVar(&cfg.Hub.PingEndpoints, "ping-endpoint", nil,
		"public `URL` of the ping service, for the hub to tell clients, such as udp://ping.example.com:50000; repeatable")
	flags.StringSliceVar(&cfg.Placement.Namespaces, "placement-namespaces", nil,
		"the only `namespaces` that the hub may place Fleets into (default all)")
	flags.DurationVar(&cfg.Placement.UnschedulableAfter, "unschedulable-after", cfg.Placement.UnschedulableAfter,
		"how long a placed Pod may find no node, or be refused by a quota, before the cluster counts as full")

	allocation, ping := &cfg.Allocation, &cfg.Ping
	flags.DurationVar(&allocation.RequestIDWindow, "request-id-window", allocation.RequestIDWindow,
		"how long a repeated request id gets the same server; keep it at least as long as the hub's --request-id-retention")
	flags.DurationVar(&allocation.RetryGrace, "retry-grace", allocation.RetryGrace,
		"how long a server is kept for the repeat of a request that gave up, or for a confirmation that could not be heard")
	flags.StringVar(&allocation.Listen, "allocator-listen", "", "`address` for the allocator service (gRPC and REST); off if empty")
	flags.StringVar(&allocation.Security, "allocator-security", allocation.Security,
		"the allocator service's `mode`: mtls checks clients' certificates, tls admits any client, and none has no TLS")
	flags.StringVar(&allocation.TLSDir, "allocator-tls-dir", "", "`folder` with the allocator service's tls.crt and tls.key")
	flags.StringVar(&allocation.ClientCADir, "allocator-client-ca-dir", "",
		"`folder` whose *.crt and *.pem files vouch for the allocator service's clients")
	flags.IntVar(&allocation.UnallocatedStatus, "allocator-unallocated-status", allocation.UnallocatedStatus,
		"HTTP `status`, and so gRPC code, when no server matches; with 200 the response is empty, and 422 acts as 400")
	flags.StringVar(&ping.HTTPListen, "ping-http-listen", "",
		"`address` that answers latency probes with 200 on every path, uncached and to any origin; off if empty")
	flags.StringVar(&ping.HTTPResponse, "ping-http-response", ping.HTTPResponse, "`body` of the answer to an HTTP probe")
	flags.StringVar(&ping.UDPListen, "ping-udp-listen", "",
		"`address` that echoes the first 1024 bytes of each datagram, for latency probes; off if empty")
	flags.IntVar(&ping.UDPRate, "ping-udp-rate", ping.UDPRate,
		"most datagrams echoed in a second to one IPv4 address or IPv6 /64, whatever the port; the rest are dropped")

	return cli.AsServer(cmd, func(ctx context.Context, log *slog.Logger) error {
		if os.Getenv("GOGC") == "" {
			// The heap grows with the cluster, and it is the API server, not processor time, that bounds the agent's speed.
			debug.SetGCPercent(40)
		}
		return run(ctx, cfg, log)
	})
}
