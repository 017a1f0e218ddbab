// Package simulated is the kind of node that runs nothing. It plays each game
// and its sidecar in memory, over the sidecar's real protocol, as the Pod's
// annotations direct.
package simulated

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	corev1 "k8s.io/api/core/v1"

	"github.com/regatta-dev/regatta/internal/sandbox/internal/kubelet"
)

// Runtime serves one cluster's simulated nodes.
type Runtime struct {
	Client *kubelet.Client
	Agent  string // where the agent listens for sidecars
	Log    *slog.Logger

	pods atomic.Uint32 // how many it has given an IP

	mu          sync.Mutex
	connections map[route]*grpc.ClientConn
}

// route says which Pods can share a connection to the agent.
type route struct{ hostIP, serverName, ca string }

// NodeAddress is on loopback like everything else, though nothing listens there.
func (*Runtime) NodeAddress(n int) string { return fmt.Sprintf("127.1.%d.%d", byte(n>>8), byte(n)) }

// NewPod implements kubelet.Runtime.
func (r *Runtime) NewPod(object *corev1.Pod, hostIP string) kubelet.Pod {
	n := r.pods.Add(1)
	p := &pod{
		Runtime: r, object: object, hostIP: hostIP, bound: time.Now(),
		ip: fmt.Sprintf("127.%d.%d.%d", 128|byte(n>>16), byte(n>>8), byte(n)),
	}
	p.Update(object)
	return p
}

// Close ends the connections to the agent.
func (r *Runtime) Close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, connection := range r.connections {
		connection.Close()
	}
}

func (r *Runtime) dial(to route) (*grpc.ClientConn, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if connection, ok := r.connections[to]; ok {
		return connection, nil
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM([]byte(to.ca)) {
		return nil, errors.New("the Pod holds no certificate of the agent's authority")
	}
	connection, err := grpc.NewClient("passthrough:///"+r.Agent,
		grpc.WithTransportCredentials(credentials.NewTLS(&tls.Config{RootCAs: roots, ServerName: to.serverName})),
		grpc.WithStaticStreamWindowSize(64<<10), // as a real sidecar has
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 100 * time.Millisecond, Multiplier: 2, Jitter: 0.2, MaxDelay: time.Second},
			MinConnectTimeout: 20 * time.Second,
		}))
	if err != nil {
		return nil, fmt.Errorf("dial the agent: %w", err)
	}
	if r.connections == nil {
		r.connections = map[route]*grpc.ClientConn{}
	}
	r.connections[to] = connection
	return connection, nil
}
