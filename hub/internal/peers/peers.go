// Package peers connects a hub replica to each of the others that gossip finds.
// It has the links relay this replica's clusters to them, and knows whether
// theirs are arriving here.
package peers

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"log/slog"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/regatta-dev/regatta/hub/internal/auth"
	"github.com/regatta-dev/regatta/hub/internal/gossip"
	"github.com/regatta-dev/regatta/hub/internal/links"
	"github.com/regatta-dev/regatta/hub/internal/server"
	"github.com/regatta-dev/regatta/hub/internal/store"
	"github.com/regatta-dev/regatta/internal/wait"
	peerv1 "github.com/regatta-dev/regatta/proto/regatta/peer/v1"
)

const catchUpTimeout = 10 * time.Second

// Options are the parts of Peers.
type Options struct {
	Gossip *gossip.Group
	Links  *links.Links
	// Etcd is told what the others know of etcd, and tells them in turn.
	Etcd *store.Store
	// TLS shows another replica that this is one.
	TLS *tls.Config
	// SilentAfter is how long a peer's last good greeting counts.
	SilentAfter time.Duration
	Log         *slog.Logger
}

// Peers is the other replicas. A lone hub's is nil, which has none to report.
type Peers struct {
	opts Options

	mu sync.Mutex
	// peers is by the address of their API, which a restart may keep.
	peers map[string]*peer
}

// New returns Peers that know nobody until they Run.
func New(opts Options) *Peers { return &Peers{opts: opts, peers: map[string]*peer{}} }

// Run follows gossip until ctx ends.
func (p *Peers) Run(ctx context.Context) {
	var following sync.WaitGroup
	defer following.Wait()
	following.Go(func() { p.opts.Gossip.Run(ctx) })
	// The tick finds a replica that came back just as it was being let go.
	tick := time.NewTicker(time.Second)
	defer tick.Stop()
	for ctx.Err() == nil {
		p.mu.Lock()
		for _, member := range p.opts.Gossip.Others() {
			if p.peers[member.API] == nil {
				other := &peer{address: member.API, name: member.Name}
				p.peers[member.API] = other
				following.Go(func() { p.follow(ctx, other) })
			}
		}
		p.mu.Unlock()
		select {
		case <-ctx.Done():
		case <-tick.C:
		case <-p.opts.Gossip.Changed():
		}
	}
}

// CatchUp returns once this replica has the view of each that gossip finds. It
// gives up on one that gossip still lists after it would have found it dead.
func (p *Peers) CatchUp(ctx context.Context) {
	select {
	case <-p.opts.Gossip.Tried():
	case <-ctx.Done():
	}
	ctx, cancel := context.WithTimeout(ctx, catchUpTimeout)
	defer cancel()
	for ctx.Err() == nil && slices.ContainsFunc(p.opts.Gossip.Others(), func(m gossip.Member) bool { return !p.Hears(m.API) }) {
		wait.Sleep(ctx, 10*time.Millisecond)
	}
}

// Hears reports whether this replica has the view of the one that serves at address.
func (p *Peers) Hears(address string) bool {
	return p.some(func(other *peer) bool { return other.address == address && p.inStep(other) })
}

// HasSuccessor reports whether another replica could take this one's agents.
func (p *Peers) HasSuccessor() bool {
	return p.some(func(other *peer) bool { return p.inStep(other) && other.admitting && !other.failing })
}

// Conns returns a connection to each replica that is in step, any of which may be closed
// at any time, and the number of other replicas in all.
func (p *Peers) Conns() (inStep []*grpc.ClientConn, others int) {
	p.each(func(other *peer) {
		others++
		if p.inStep(other) {
			inStep = append(inStep, other.conn)
		}
	})
	return inStep, others
}

// GossipHealth is 0 while this replica's probes are answered in time, and rises as they are not.
func (p *Peers) GossipHealth() int {
	if p == nil {
		return 0
	}
	return p.opts.Gossip.Health()
}

// inStep reports whether a replica answers, and every cluster that is connected to it is up here too.
func (p *Peers) inStep(other *peer) bool {
	return !other.stepped.IsZero() && time.Since(other.stepped) < p.opts.SilentAfter
}

func (p *Peers) some(holds func(*peer) bool) (found bool) {
	p.each(func(other *peer) { found = found || holds(other) })
	return found
}

func (p *Peers) each(visit func(*peer)) {
	if p == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, other := range p.peers {
		visit(other)
	}
}

// Service returns the API for other replicas. revoked says why an agent's
// certificate is no longer accepted: the replica that it is connected to may not know yet.
func (p *Peers) Service(revoked func(*x509.Certificate) error) server.Service {
	return server.Service{
		Desc: &peerv1.Peer_ServiceDesc, Impl: &service{peers: p, revoked: revoked},
		Roles: map[string]auth.Role{"Greet": auth.Peer, "Relay": auth.Peer},
	}
}

type service struct {
	peerv1.UnimplementedPeerServer

	peers   *Peers
	revoked func(*x509.Certificate) error
}

func (s *service) Greet(context.Context, *peerv1.GreetRequest) (*peerv1.Greeting, error) {
	if s.peers == nil {
		return nil, errAlone()
	}
	opts := &s.peers.opts
	return &peerv1.Greeting{
		Name: opts.Gossip.Self().Name, Clusters: opts.Links.Direct(), Admitting: opts.Links.Admitting(),
		EtcdSilence: durationpb.New(opts.Etcd.Health().Silence),
	}, nil
}

func (s *service) Relay(stream peerv1.Peer_RelayServer) error {
	if s.peers == nil {
		return errAlone()
	}
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	cert, err := x509.ParseCertificate(first.GetOrigin().GetCertificate())
	if err != nil {
		return status.Errorf(codes.InvalidArgument, "a relay must begin with its agent's certificate: %v", err)
	}
	return s.peers.opts.Links.ServeRelay(first, stream, func() error { return s.revoked(cert) })
}

func errAlone() error {
	return status.Error(codes.FailedPrecondition, "this hub has no replicas: it was started without --gossip-listen")
}
