package peers

import (
	"context"
	"crypto/x509"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/regatta-dev/regatta/hub/internal/auth"
	"github.com/regatta-dev/regatta/hub/internal/server"
	peerv1 "github.com/regatta-dev/regatta/proto/regatta/peer/v1"
)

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
