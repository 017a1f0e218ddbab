package sidecars

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	"go.uber.org/goleak"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/status"
	"k8s.io/apimachinery/pkg/types"

	sidecarv1 "github.com/regatta-dev/regatta/proto/regatta/sidecar/v1"
)

type flushing struct {
	server  types.UID
	flushed bool
}

// replica is a backend that serves only other replicas.
type replica struct {
	*Backend
	address string
	elected chan struct{}
	changes chan flushing
}

func startReplica(t *testing.T, key string) replica {
	t.Helper()
	// The test server is here for its certificate.
	issuer := httptest.NewTLSServer(http.NotFoundHandler())
	defer issuer.Close()
	trust := issuer.Client().Transport.(*http.Transport).TLSClientConfig

	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	r := replica{address: listener.Addr().String(), elected: make(chan struct{}), changes: make(chan flushing, 100)}
	r.Backend = &Backend{
		Config:   Config{Key: Key{secret: []byte(key)}, Log: slog.New(slog.DiscardHandler), Peers: Peers{TLS: trust.Clone, Elected: r.elected}},
		presence: newPresence(func(server types.UID, flushed bool) { r.changes <- flushing{server, flushed} }),
	}
	server := grpc.NewServer(grpc.Creds(credentials.NewTLS(&tls.Config{Certificates: issuer.TLS.Certificates})))
	sidecarv1.RegisterReplicaServiceServer(server, r.Backend)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return r
}

func (r replica) expect(t *testing.T, want flushing) {
	t.Helper()
	if got := <-r.changes; got != want {
		t.Fatalf("the allocator heard %+v, want %+v", got, want)
	}
}

func TestTheLeaderKnowsOfAFollowersSidecars(t *testing.T) {
	leader, follower := startReplica(t, "shared"), startReplica(t, "shared")
	close(leader.elected)
	follower.Peers.Leader = func() string { return leader.address }
	follower.presence.add("early")
	ctx, stopFollower := context.WithCancel(t.Context())
	defer stopFollower()
	go follower.reportUntilElected(ctx)

	leader.expect(t, flushing{"early", true})
	follower.presence.add("moving")
	leader.expect(t, flushing{"moving", true})

	// A sidecar that reaches the leader before the follower notices it left stays flushed.
	leader.presence.add("moving")
	follower.presence.remove("moving")
	follower.presence.remove("early")
	leader.expect(t, flushing{"early", false})

	follower.presence.add("orphan")
	leader.expect(t, flushing{"orphan", true})
	stopFollower()
	leader.expect(t, flushing{"orphan", false})
}

func TestAReportNeedsTheTicketKey(t *testing.T) {
	leader, other := startReplica(t, "shared"), startReplica(t, "other")
	close(leader.elected)
	if err := other.reportTo(t.Context(), leader.address); status.Code(err) != codes.Unauthenticated {
		t.Errorf("the report ended with %v, want Unauthenticated", err)
	}
}

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }
