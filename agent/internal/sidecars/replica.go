package sidecars

import (
	"context"
	"crypto/hmac"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/status"
	"k8s.io/apimachinery/pkg/types"

	"github.com/regatta-dev/regatta/internal/wait"
	sidecarv1 "github.com/regatta-dev/regatta/proto/regatta/sidecar/v1"
)

const (
	maxReportSize = 4096
	redialSpan    = 500 * time.Millisecond
)

// Peers is the way to the other replicas. The leader allocates, so it must know
// of the sidecars that are connected to a follower.
type Peers struct {
	// Leader returns the address of the replica that leads, if that is another.
	Leader func() string
	// TLS returns a configuration that trusts the agent's current certificate.
	TLS func() *tls.Config
	// Elected is closed once this replica leads.
	Elected <-chan struct{}
}

// ReportPresence counts a follower's flushed sidecars as the leader's own, while its stream lasts.
func (b *Backend) ReportPresence(stream sidecarv1.ReplicaService_ReportPresenceServer) error {
	report, err := firstReport(stream)
	if err != nil {
		return err
	}
	if !hmac.Equal(report.GetProof(), b.Key.ReplicaProof()) {
		return status.Error(codes.Unauthenticated, "the caller does not hold this cluster's ticket key")
	}
	select {
	case <-b.Peers.Elected:
	default:
		return status.Error(codes.FailedPrecondition, "this replica does not lead")
	}
	counted := map[types.UID]bool{}
	defer func() {
		for server := range counted {
			b.presence.remove(server)
		}
	}()
	for err = stream.Send(&sidecarv1.PresenceAccepted{}); err == nil; report, err = stream.Recv() {
		for uid, flushed := range report.GetSettled() {
			switch server := types.UID(uid); {
			case flushed && !counted[server]:
				counted[server] = true
				b.presence.add(server)
			case !flushed && counted[server]:
				delete(counted, server)
				b.presence.remove(server)
			}
		}
	}
	return err
}

// firstReport gives a caller who has proved nothing only so long.
func firstReport(stream sidecarv1.ReplicaService_ReportPresenceServer) (*sidecarv1.PresenceReport, error) {
	var report *sidecarv1.PresenceReport
	received := make(chan error, 1)
	go func() { // The end of the stream ends it.
		var err error
		report, err = stream.Recv()
		received <- err
	}()
	select {
	case err := <-received:
		return report, err
	case <-time.After(admissionTimeout):
		return nil, status.Error(codes.DeadlineExceeded, "no report came")
	}
}

// reportUntilElected keeps the leader told, until this replica leads or ctx ends.
func (b *Backend) reportUntilElected(ctx context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		defer cancel()
		select {
		case <-b.Peers.Elected:
		case <-ctx.Done():
		}
	}()
	for wait.Sleep(ctx, rand.N(redialSpan)) {
		if address := b.Peers.Leader(); address != "" {
			err := b.reportTo(ctx, address)
			b.Log.Debug("the leader is not hearing of this replica's sidecars", "address", address, "error", err)
		}
	}
}

// reportTo reports until the stream fails, and returns why it did.
func (b *Backend) reportTo(ctx context.Context, address string) error {
	conn, err := grpc.NewClient("passthrough:///"+address,
		grpc.WithTransportCredentials(credentials.NewTLS(b.Peers.TLS())),
		grpc.WithNoProxy(),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: pingInterval, Timeout: pingTimeout}),
	)
	if err != nil {
		return err
	}
	defer conn.Close()
	stream, err := sidecarv1.NewReplicaServiceClient(conn).ReportPresence(ctx)
	if err != nil {
		return err
	}
	if err := stream.Send(&sidecarv1.PresenceReport{Proof: b.Key.ReplicaProof()}); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if _, err := stream.Recv(); err != nil {
		return err
	}
	ended := make(chan error, 1)
	go func() { // Closing the connection ends it.
		_, err := stream.Recv()
		ended <- err
	}()
	b.presence.startReporting()
	defer b.presence.stopReporting()
	for {
		select {
		case err := <-ended:
			return fmt.Errorf("the leader went away: %w", err)
		case <-b.presence.wake:
			if err := stream.Send(&sidecarv1.PresenceReport{Settled: b.presence.report(maxReportSize)}); err != nil {
				return err
			}
		}
	}
}

// presence knows which servers are flushed: their sidecar is connected and has
// no backlog. Any other server may have a Shutdown that nobody has heard yet.
type presence struct {
	// notify hears of each change, under the mutex.
	notify func(server types.UID, flushed bool)

	mu sync.Mutex
	// streams counts, for each flushed server, the streams that say so.
	streams map[types.UID]int
	// unreported holds the servers that changed since the last report. It is nil while nobody reports.
	unreported map[types.UID]struct{}
	// wake says that there may be something to report.
	wake wait.Signal
}

func newPresence(notify func(types.UID, bool)) *presence {
	return &presence{notify: notify, streams: map[types.UID]int{}, wake: wait.NewSignal()}
}

func (p *presence) add(server types.UID) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.streams[server]++
	if p.streams[server] == 1 {
		p.changed(server, true)
	}
}

func (p *presence) remove(server types.UID) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.streams[server]--
	if p.streams[server] == 0 {
		delete(p.streams, server)
		p.changed(server, false)
	}
}

func (p *presence) changed(server types.UID, flushed bool) {
	p.notify(server, flushed)
	if p.unreported != nil {
		p.unreported[server] = struct{}{}
		p.wake.Notify()
	}
}

// startReporting makes every flushed server news.
func (p *presence) startReporting() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.unreported = make(map[types.UID]struct{}, len(p.streams))
	for server := range p.streams {
		p.unreported[server] = struct{}{}
	}
	p.wake.Notify()
}

func (p *presence) stopReporting() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.unreported = nil
}

// report takes up to limit changes.
func (p *presence) report(limit int) map[string]bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	flushed := map[string]bool{}
	for server := range p.unreported {
		if len(flushed) == limit {
			p.wake.Notify()
			break
		}
		flushed[string(server)] = p.streams[server] > 0
		delete(p.unreported, server)
	}
	return flushed
}
