package peers

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"

	"github.com/regatta-dev/regatta/hub/internal/gossip"
	"github.com/regatta-dev/regatta/internal/wait"
	peerv1 "github.com/regatta-dev/regatta/proto/regatta/peer/v1"
)

const (
	greetInterval = 500 * time.Millisecond
	// retryInterval follows a failure, and a greeting that names a cluster which has yet to arrive.
	retryInterval = 100 * time.Millisecond
	// redialAfter outlasts a replica's stop, in which it takes no greetings but
	// needs its relays for the requests that it has yet to answer.
	redialAfter = 10 * time.Second
	// maxMessage is an agent's limit, as a relay carries what is meant for one.
	maxMessage = 64 << 20
)

// peer is another replica. All but its address is guarded by the mutex of Peers.
type peer struct {
	address   string
	name      string
	conn      *grpc.ClientConn
	admitting bool
	// stepped is when it was last found in step.
	stepped time.Time
	// failing says that its last greeting failed.
	failing bool
}

// follow keeps a connection to a replica for as long as it answers or gossip
// lists it. So trouble with gossip alone parts no replicas that have met.
func (p *Peers) follow(ctx context.Context, other *peer) {
	for ctx.Err() == nil && p.listed(other) {
		if err := p.converse(ctx, other); err != nil {
			p.noteFailure(other, err)
			wait.Sleep(ctx, redialAfter)
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.peers, other.address)
}

func (p *Peers) listed(other *peer) bool {
	return slices.ContainsFunc(p.opts.Gossip.Others(), func(member gossip.Member) bool { return member.API == other.address })
}

// converse relays and greets over one connection, until that seems of no more use.
func (p *Peers) converse(ctx context.Context, other *peer) error {
	reconnect := backoff.DefaultConfig
	reconnect.BaseDelay, reconnect.MaxDelay = retryInterval, greetInterval
	conn, err := grpc.NewClient("passthrough:///"+other.address,
		grpc.WithTransportCredentials(credentials.NewTLS(p.opts.TLS)),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: reconnect, MinConnectTimeout: p.opts.SilentAfter}),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxMessage)))
	if err != nil {
		return fmt.Errorf("dial: %w", err)
	}
	defer conn.Close()
	var relaying sync.WaitGroup
	defer relaying.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	relaying.Go(func() { p.opts.Links.RelayTo(ctx, peerv1.NewPeerClient(conn)) })

	for answered := time.Now(); ; {
		next, err := p.greet(ctx, other, conn)
		switch {
		case err == nil:
			answered = time.Now()
		case ctx.Err() != nil || !p.listed(other) || time.Since(answered) > redialAfter:
			return nil
		default:
			p.noteFailure(other, err)
		}
		wait.Sleep(ctx, next)
	}
}

// greet returns how soon to greet again.
func (p *Peers) greet(ctx context.Context, other *peer, conn *grpc.ClientConn) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, p.opts.SilentAfter)
	defer cancel()
	greeting, err := peerv1.NewPeerClient(conn).Greet(ctx, &peerv1.GreetRequest{})
	if err != nil {
		return retryInterval, err
	}
	p.opts.Etcd.NoteContact()
	if silence := greeting.GetEtcdSilence(); silence != nil {
		p.opts.Etcd.NotePeerSilence(silence.AsDuration())
	}
	lacking := slices.ContainsFunc(greeting.GetClusters(), func(cluster string) bool { return !p.opts.Links.Up(cluster) })

	p.mu.Lock()
	defer p.mu.Unlock()
	if other.failing || other.conn == nil {
		p.opts.Log.Info("a replica answers", "replica", greeting.GetName(), "replicaAddress", other.address)
	}
	other.name, other.admitting = greeting.GetName(), greeting.GetAdmitting()
	other.conn = conn
	other.failing = false
	if lacking {
		return retryInterval, nil
	}
	other.stepped = time.Now()
	if !other.admitting { // it is starting or stopping, and so about to change
		return retryInterval, nil
	}
	return greetInterval, nil
}

func (p *Peers) noteFailure(other *peer, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !other.failing {
		p.opts.Log.Warn("a replica does not answer", "replica", other.name, "replicaAddress", other.address, "error", err)
	}
	other.failing = true
}
