package bench

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"debug/elf"
	"errors"
	"fmt"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/credentials"
	corev1 "k8s.io/api/core/v1"

	"github.com/regatta-dev/regatta/internal/sandbox"
)

// measureSidecar weighs the real sidecar beside a real game, which is Ready and sends health pings.
func measureSidecar(ctx context.Context, r *run) error {
	return r.inSandbox(ctx, sandbox.Config{Nodes: sandbox.ProcessNodes, NodesPerCluster: 1}, func(s *site) error {
		if err := s.launch(ctx, fleet{name: "idle", replicas: 1, image: "regatta-example-game"}); err != nil {
			return err
		}
		pid, err := childNamed(s.supervisor, "regatta-sidecar")
		if err != nil {
			return err
		}
		if err := sleep(ctx, r.Idle); err != nil {
			return err
		}
		used, err := memoryOf(pid)
		if err != nil {
			return err
		}
		size, err := strippedSize(fmt.Sprintf("/proc/%d/exe", pid))
		if err != nil {
			return err
		}
		detail := fmt.Sprint(r.Idle.Round(time.Second), " after Ready")
		r.add(Row{Name: "idle sidecar, private memory", Unit: "MB", Measured: used.private, Target: atMost(6), Detail: detail})
		r.add(Row{Name: "idle sidecar, resident memory", Unit: "MB", Measured: used.resident, Target: atMost(20), Detail: detail})
		r.add(Row{Name: "sidecar's program, stripped", Unit: "MB", Measured: size, Target: atMost(16)})

		connections := min(r.Servers, 1000) // few enough to open before the agent hangs up on the first
		weight, err := s.weighConnections(ctx, connections)
		if err != nil {
			return err
		}
		r.add(Row{
			Name: "agent's memory for a sidecar's connection", Unit: "kB", Measured: weight * 1000 / float64(connections),
			Detail: fmt.Sprintf("%.1f MB for %d", weight, connections),
		})
		return nil
	})
}

// strippedSize is the MB of a program up to the end of what it loads. Symbols and debugging data follow that.
func strippedSize(path string) (float64, error) {
	program, err := elf.Open(path)
	if err != nil {
		return 0, fmt.Errorf("read the sidecar's program: %w", err)
	}
	defer program.Close()
	var end uint64
	for _, segment := range program.Progs {
		end = max(end, segment.Off+segment.Filesz)
	}
	return float64(end) / 1e6, nil
}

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
