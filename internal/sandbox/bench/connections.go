package bench

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"

	"google.golang.org/grpc"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/credentials"
	corev1 "k8s.io/api/core/v1"
)

// weighConnections returns the MB that n idle connections to its sidecar port add to
// the agent. Simulated nodes hide that cost, since all the Pods of one share a connection.
func (s *site) weighConnections(ctx context.Context, n int) (float64, error) {
	trust, err := s.sidecarTLS(ctx)
	if err != nil {
		return 0, err
	}
	before, err := memoryOf(s.agent.PID)
	if err != nil {
		return 0, err
	}
	for range n {
		conn, err := grpc.NewClient(s.agent.Addresses["sidecar"], grpc.WithTransportCredentials(credentials.NewTLS(trust)))
		if err != nil {
			return 0, err
		}
		defer conn.Close()
		if err := connect(ctx, conn); err != nil {
			return 0, err
		}
	}
	after, err := memoryOf(s.agent.PID)
	return after.private - before.private, err
}

func connect(ctx context.Context, conn *grpc.ClientConn) error {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	conn.Connect()
	for state := conn.GetState(); state != connectivity.Ready; state = conn.GetState() {
		if !conn.WaitForStateChange(ctx, state) {
			return fmt.Errorf("connect to %s: %w", conn.Target(), ctx.Err())
		}
	}
	return nil
}

// sidecarTLS trusts the agent as a sidecar does, by the authority in a game's Pod.
func (s *site) sidecarTLS(ctx context.Context) (*tls.Config, error) {
	var pods corev1.PodList
	if err := read(ctx, s.kube.Get().AbsPath(podsPath), &pods); err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	if len(pods.Items) == 0 || !roots.AppendCertsFromPEM([]byte(pods.Items[0].Annotations["regatta.dev/agent-ca"])) {
		return nil, errors.New("no Pod holds the agent's authority")
	}
	return &tls.Config{RootCAs: roots, ServerName: "regatta-agent.regatta-system.svc"}, nil
}
