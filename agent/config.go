package agent

import (
	"fmt"
	"net"
	"net/http"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	"github.com/regatta-dev/regatta/agent/internal/allocator"
)

// config configures an agent. Start from defaultConfig.
type config struct {
	// Version is stamped on the objects that the agent admits or creates.
	Version string
	// ClusterName is the cluster's name at the hub. Empty means the one in its join token.
	ClusterName string
	// Kubeconfig is the path of a kubeconfig file. Empty means the cluster that the agent runs in.
	Kubeconfig string
	// Namespace and ServiceName locate the agent's Service. Its Secrets and its Lease are in the same namespace.
	Namespace   string
	ServiceName string
	// ReplicaName is this replica's name in the election, such as that of its Pod. No two
	// running replicas may share one. Empty means a random name.
	ReplicaName string
	// LeaseDuration is how long a leader that has died keeps another from taking over.
	LeaseDuration time.Duration
	// ShutdownDelay is how long the agent serves as a follower after it is told to stop.
	ShutdownDelay time.Duration
	// IgnoreAgones lets the agent start although Pods carry the labels of Agones's controllers.
	IgnoreAgones bool
	// EventRate is how many Normal events a second are recorded. Warnings always are.
	EventRate int

	// APIListen serves admission and the aggregated API, over TLS.
	APIListen string
	// SidecarListen serves sidecars, over TLS. The Service's port named "sidecars" leads here.
	SidecarListen string
	// HTTPListen serves probes and metrics, without TLS.
	HTTPListen string
	// AllowPlaintextHTTP lets HTTPListen be other than loopback.
	AllowPlaintextHTTP bool
	// Pprof adds Go's profiles to HTTPListen.
	Pprof bool
	// TLSDir holds tls.crt, tls.key and ca.crt. Empty means that the agent makes its own.
	TLSDir string

	// SidecarImage is the image of the SDK server.
	SidecarImage string
	// SidecarRequests and SidecarLimits map resource names to quantities.
	SidecarRequests map[string]string
	SidecarLimits   map[string]string

	// MinPort and MaxPort bound the default range of host ports.
	MinPort, MaxPort int32
	// PortRanges are further ranges, each as NAME=MIN-MAX.
	PortRanges []string
	// MaxListItems is the largest capacity of a list.
	MaxListItems int64
	// DrainTaints are the keys of taints that count as a cordon, beyond the well-known ones.
	DrainTaints []string

	Hub        hubConfig
	Placement  placementConfig
	Allocation allocationConfig
	Ping       pingConfig
}

// defaultConfig returns the configuration of an agent that stands alone in its cluster.
func defaultConfig() config {
	return config{
		Version:         "dev",
		Namespace:       "regatta-system",
		ServiceName:     "regatta-agent",
		LeaseDuration:   8 * time.Second,
		EventRate:       10,
		APIListen:       ":8443",
		SidecarListen:   ":8444",
		HTTPListen:      "127.0.0.1:8080",
		SidecarImage:    "regatta-sidecar",
		SidecarRequests: map[string]string{"cpu": "30m"},
		MinPort:         7000,
		MaxPort:         8000,
		MaxListItems:    agonesv1.DefaultCapacity,
		Placement:       placementConfig{UnschedulableAfter: 30 * time.Second},
		Allocation: allocationConfig{
			RequestIDWindow:   allocator.DefaultIDWindow,
			RetryGrace:        allocator.DefaultRetryGrace,
			Security:          "mtls",
			UnallocatedStatus: http.StatusTooManyRequests,
		},
		Ping: pingConfig{HTTPResponse: "ok", UDPRate: 20},
	}
}

func (c *config) validatePlaintext() error {
	if host, _, _ := net.SplitHostPort(c.HTTPListen); c.AllowPlaintextHTTP || host == "localhost" || net.ParseIP(host).IsLoopback() {
		return nil
	}
	return fmt.Errorf("--http-listen is %q, where anyone who reaches it can read metrics and fleet summaries, with no TLS or token: "+
		"give a loopback address, or --allow-plaintext-http", c.HTTPListen)
}

// objectKey names one of the agent's own objects, which are called after its Service.
func (c *config) objectKey(suffix string) client.ObjectKey {
	return client.ObjectKey{Namespace: c.Namespace, Name: c.ServiceName + suffix}
}

// serviceHost is the name that the agent's certificate is for.
func (c *config) serviceHost() string { return c.ServiceName + "." + c.Namespace + ".svc" }

// hubConfig says how the cluster joins a hub.
type hubConfig struct {
	// Addresses are those of the hub's replicas, each as HOST:PORT. With none,
	// the cluster stands alone.
	Addresses []string
	// JoinTokenFile holds a join token. It is needed until the cluster has joined.
	JoinTokenFile string
	// TLSDir holds a tls.crt and tls.key for the cluster, in place of those that the hub
	// would issue. CAFile then holds the hub's CA.
	TLSDir, CAFile string
	// PingEndpoints are the public URLs of the cluster's ping service.
	PingEndpoints []string
}

// placementConfig says what the hub may do in the cluster, and what it is told.
type placementConfig struct {
	// Namespaces are those that the hub may place Fleets into. Empty means all.
	Namespaces []string
	// UnschedulableAfter is how long a server may find no node, or no quota, before its cluster counts as full.
	UnschedulableAfter time.Duration
}

// allocationConfig configures allocation in the cluster.
type allocationConfig struct {
	// RequestIDWindow is how long a repeat of a request gets the same server.
	RequestIDWindow time.Duration
	// RetryGrace is how long a server is kept for the repeat of a request that gave up before its answer.
	RetryGrace time.Duration

	// Listen serves the allocator service, as gRPC and REST. Empty means that there is none.
	Listen string
	// Security is "mtls", "tls" (no client is checked) or "none" (no TLS either).
	Security string
	// TLSDir holds the service's tls.crt and tls.key, and ClientCADir the roots of its clients.
	TLSDir, ClientCADir string
	// UnallocatedStatus is the service's HTTP status, and so its gRPC code, when no server matches.
	UnallocatedStatus int
}

// pingConfig configures the service by which game clients measure their latency.
type pingConfig struct {
	// HTTPListen and UDPListen are its addresses. Empty means that there is none.
	HTTPListen, UDPListen string
	// HTTPResponse is the body of every HTTP answer.
	HTTPResponse string
	// UDPRate is how many datagrams a second are echoed to one address.
	UDPRate int
}
