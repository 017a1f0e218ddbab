package hub

import (
	"context"
	"log/slog"
	"slices"

	"github.com/spf13/cobra"

	"github.com/regatta-dev/regatta/hub/internal/cli/admin"
	"github.com/regatta-dev/regatta/hub/internal/cli/operate"
	"github.com/regatta-dev/regatta/internal/cli"
)

// Commands returns "regatta hub", and the commands that call a hub.
func Commands() []*cobra.Command {
	return slices.Concat([]*cobra.Command{newHubCommand()}, operate.Commands(), admin.Commands())
}

func newHubCommand() *cobra.Command {
	cfg := DefaultConfig()
	cmd := &cobra.Command{
		Use:   "hub",
		Short: "Run the hub",
		Long: `Run the hub: the live view of every cluster, the allocation endpoint and the placer.

On its first start it writes ca.crt, ca.key and admin.token into the data folder.
Keep them: clusters and callers know the hub by that CA.`,
		Example: "  regatta hub --data-dir /var/lib/regatta --tls-names hub.example.com",
	}
	flags := cmd.Flags()
	flags.StringVar(&cfg.Listen, "listen", cfg.Listen, "TLS address for gRPC, REST and agents")
	flags.StringVar(&cfg.HTTPListen, "http-listen", cfg.HTTPListen, "plain address for /metrics, /federate, /live and /ready; empty is off")
	flags.BoolVar(&cfg.Pprof, "pprof", false, "serve Go's profiles under /debug/pprof/ on --http-listen, to anyone who can reach it")
	flags.StringVar(&cfg.DataDir, "data-dir", cfg.DataDir, "folder for the key files and the embedded etcd")
	flags.StringSliceVar(&cfg.TLSNames, "tls-names", nil, "host names and IP addresses by which callers reach the hub")
	flags.StringVar(&cfg.ReplicaName, "replica-name", "", "what other replicas call this one (default: the host's name)")
	flags.StringVar(&cfg.GossipListen, "gossip-listen", "", "TCP and UDP address on which replicas find each other; empty is a lone hub")
	flags.StringVar(&cfg.GossipAdvertise, "gossip-advertise", "", "HOST:PORT at which other replicas reach --gossip-listen (default: that address, or this machine's private one)")
	flags.StringVar(&cfg.Advertise, "advertise", "", "HOST:PORT at which other replicas reach --listen (default: the gossip address with the port of --listen)")
	flags.StringSliceVar(&cfg.Peers, "peers", nil, "gossip addresses of the replicas; a DNS name may give many, and may include this one")
	flags.StringVar(&cfg.TLSCertFile, "tls-cert-file", "", "serving certificate for the callers that ask for one of its names; reloaded")
	flags.StringVar(&cfg.TLSKeyFile, "tls-key-file", "", "key of that certificate")
	flags.StringVar(&cfg.ClientCAFile, "client-ca-file", "", "roots of callers' client certificates, which 'token create --subject' binds to roles; reloaded")
	flags.StringVar(&cfg.AgentCAFile, "agent-ca-file", "", "roots of the clusters' certificates that others issue, whose common name is the cluster's; reloaded")
	flags.BoolVar(&cfg.AllowPlaintextHTTP, "allow-plaintext-http", false, "let --http-listen be other than a loopback address")
	flags.BoolVar(&cfg.AllowPlaintextEtcd, "allow-plaintext-etcd", false, "let --etcd-endpoints be reached without TLS beyond loopback")
	flags.StringVar(&cfg.PolicyDir, "policy-dir", "", "folder, or mounted ConfigMap, whose policy files the hub follows")
	flags.BoolVar(&cfg.PolicyPrune, "policy-prune", false, "delete the policies that leave --policy-dir")
	flags.StringSliceVar(&cfg.EtcdEndpoints, "etcd-endpoints", nil, "URLs of an external etcd; with none, one is embedded")
	flags.StringVar(&cfg.EtcdCAFile, "etcd-ca-file", "", "CA by which to verify etcd")
	flags.StringVar(&cfg.EtcdCertFile, "etcd-cert-file", "", "client certificate for etcd")
	flags.StringVar(&cfg.EtcdKeyFile, "etcd-key-file", "", "key of that certificate")
	flags.DurationVar(&cfg.EtcdTimeout, "etcd-timeout", cfg.EtcdTimeout, "how long etcd may be silent before allocations go on from memory; one of several members gets 8s more, for an election")
	flags.DurationVar(&cfg.EtcdHistory, "etcd-history", cfg.EtcdHistory, "how much of an external etcd's history is kept when the hub compacts it; 0 compacts nothing")
	flags.Int64Var(&cfg.EtcdQuotaBytes, "etcd-quota-bytes", cfg.EtcdQuotaBytes, "most that the embedded etcd's database may take; its disk needs twice that, and 1 GiB")
	flags.DurationVar(&cfg.AgentCertificateLifetime, "agent-certificate-lifetime", cfg.AgentCertificateLifetime, "lifetime of the certificates issued to clusters")
	flags.StringSliceVar(&cfg.AgentNamespaces, "agent-namespaces", cfg.AgentNamespaces, "namespaces in which a cluster may allocate from the others")
	flags.DurationVar(&cfg.SilentAfter, "silent-after", cfg.SilentAfter, "how long a cluster may send nothing before it gets no requests")
	flags.DurationVar(&cfg.AttemptPatience, "attempt-patience", cfg.AttemptPatience, "how long a cluster that is being asked may send nothing before the request moves on")
	flags.DurationVar(&cfg.HandoverGrace, "handover-grace", cfg.HandoverGrace, "how long a request with nowhere else to go waits for a cluster whose agent is changing leader")
	flags.DurationVar(&cfg.RequestIDRetention, "request-id-retention", cfg.RequestIDRetention, "how long a request id keeps its answer")
	flags.DurationVar(&cfg.RetryGrace, "retry-grace", cfg.RetryGrace, "how long an unanswered request's server is kept for a retry")
	flags.IntVar(&cfg.MaxRequests, "max-requests", cfg.MaxRequests, "most allocations in progress; one caller or fleet gets half")
	flags.IntVar(&cfg.MaxWaiting, "max-waiting", cfg.MaxWaiting, "most allocations in progress that may wait; one caller or fleet gets half")
	flags.IntVar(&cfg.MaxClusterRequests, "max-cluster-requests", cfg.MaxClusterRequests, "most attempts in progress in one cluster; one caller or fleet gets half")
	cmd.AddCommand(newHubKeysCommand())
	return cli.AsServer(cmd, func(ctx context.Context, log *slog.Logger) error { return Run(ctx, cfg, log) })
}
