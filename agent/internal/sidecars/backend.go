// Package sidecars is the agent's end of the sidecar protocol. It proves which
// Pod is calling, applies each batch of a game's calls to its GameServer in one
// guarded write, and sends every change of that server back.
package sidecars

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/keepalive"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/regatta-dev/regatta/agent/internal/events"
	"github.com/regatta-dev/regatta/agent/internal/informer"
	"github.com/regatta-dev/regatta/agent/internal/servers"
	"github.com/regatta-dev/regatta/internal/bounds"
	sidecarv1 "github.com/regatta-dev/regatta/proto/regatta/sidecar/v1"
)

const (
	// These keep thousands of sidecars that return at once from crowding allocations out of the API server.
	maxConcurrentReviews    = 16
	maxConcurrentAdmissions = 32
	maxConcurrentWrites     = 32

	maxMessageBytes = 1 << 20
	// maxPortBytes leaves room for the messages of OtherServices, each of which sets its own limit.
	maxPortBytes = 2 << 20
	// maxObjects is more than a full batch or a full report holds.
	maxObjects = 16 * maxBatchCalls
	// A peer that vanishes is noticed within the sum of these.
	pingInterval = 20 * time.Second
	pingTimeout  = 10 * time.Second
)

// Config holds what a Backend works with.
type Config struct {
	Listener net.Listener
	TLS      *tls.Config
	Key      Key
	Store    *servers.Store
	// Pods caches the Pods of game servers, and the nodes.
	Pods cache.Cache
	// Client is not cached.
	Client          client.Client
	Events          events.Recorder
	MaxListCapacity int64
	Peers           Peers
	// OtherServices registers what else the replicas offer each other on this port.
	OtherServices func(grpc.ServiceRegistrar)
	// Flushed hears whether a server's sidecar is connected, to any replica, and has no backlog. It must be quick.
	Flushed func(server types.UID, flushed bool)
	Log     *slog.Logger
}

// Backend serves sidecars. Every replica runs one.
type Backend struct {
	sidecarv1.UnimplementedSidecarServiceServer
	sidecarv1.UnimplementedReplicaServiceServer
	Config

	inboxes  *inboxes
	presence *presence

	reviews, admissions, writes *semaphore.Weighted
}

// New returns a backend, which serves once it is started.
func New(config Config) *Backend {
	b := &Backend{
		Config:     config,
		inboxes:    newInboxes(),
		presence:   newPresence(config.Flushed),
		reviews:    semaphore.NewWeighted(maxConcurrentReviews),
		admissions: semaphore.NewWeighted(maxConcurrentAdmissions),
		writes:     semaphore.NewWeighted(maxConcurrentWrites),
	}
	config.Store.Subscribe(b.inboxes.serverChanged)
	return b
}

// NeedLeaderElection is false: both replicas serve sidecars.
func (*Backend) NeedLeaderElection() bool { return false }

// Start serves until ctx ends.
func (b *Backend) Start(ctx context.Context) error {
	defer b.Listener.Close()
	if err := b.followPods(ctx); err != nil && ctx.Err() == nil {
		return fmt.Errorf("watch Pods for sidecars: %w", err)
	}
	select {
	case <-ctx.Done():
		return nil
	case <-b.Store.Synced():
	}
	server := grpc.NewServer(
		grpc.Creds(credentials.NewTLS(b.TLS)),
		grpc.ConnectionTimeout(admissionTimeout),
		grpc.MaxRecvMsgSize(maxPortBytes),
		grpc.MaxHeaderListSize(http.DefaultMaxHeaderBytes),
		bounds.ServerOption(),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: pingInterval, Timeout: pingTimeout, MaxConnectionIdle: time.Minute}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: 5 * time.Second, PermitWithoutStream: true}),
		// Each server has a connection, nearly always idle, and TLS buffers its reads already.
		grpc.ReadBufferSize(0),
		// To size its window gRPC would answer each message with a ping.
		grpc.StaticStreamWindowSize(64<<10),
		grpc.WaitForHandlers(true),
	)
	server.RegisterService(bounds.Service(&sidecarv1.SidecarService_ServiceDesc, limitsOf), b)
	server.RegisterService(bounds.Service(&sidecarv1.ReplicaService_ServiceDesc, limitsOf), b)
	b.OtherServices(server)

	var background sync.WaitGroup
	defer background.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	background.Go(func() { b.reportUntilElected(ctx) })
	background.Go(func() {
		<-ctx.Done()
		server.Stop() // Nothing is lost: sidecars repeat what was not acknowledged.
	})
	if err := server.Serve(b.Listener); ctx.Err() == nil {
		return fmt.Errorf("serve sidecars: %w", err)
	}
	return nil
}

// limitsOf bounds what is decoded for a caller, who proves who it is only within its first message.
// A list's values are bounded by their bytes alone: a sidecar would send a refused batch for ever.
func limitsOf(string) bounds.Limits {
	return bounds.Limits{Bytes: maxMessageBytes, Items: maxMessageBytes, Objects: maxObjects}
}

func (b *Backend) followPods(ctx context.Context) error {
	// A follower has no other use for nodes, and the first sidecar should not wait for their list.
	if _, err := b.Pods.GetInformer(ctx, &corev1.Node{}); err != nil {
		return err
	}
	_, err := informer.Follow(ctx, b.Pods, &corev1.Pod{}, b.inboxes.podChanged)
	return err
}
