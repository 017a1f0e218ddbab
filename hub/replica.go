package hub

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"time"

	"github.com/regatta-dev/regatta/hub/internal/gossip"
	"github.com/regatta-dev/regatta/hub/internal/peers"
	"github.com/regatta-dev/regatta/hub/internal/pki"
)

const (
	// handOverTimeout bounds a stopping replica's wait for its agents to arrive at others,
	// which also ends when they are found silent.
	handOverTimeout = 10 * time.Second
	// lameDuck is how long it still takes requests that were sent before its callers were told to go.
	lameDuck = 250 * time.Millisecond
	// drainTimeout is how long allocations in progress may take after that.
	drainTimeout = 5 * time.Second
)

// joinReplicas starts gossip for a hub that serves at api.
func (p *parts) joinReplicas(ctx context.Context, api net.Addr) error {
	if !p.cfg.replicated() {
		return nil
	}
	host, _ := os.Hostname() // without one, the replica is known by its address
	name := cmp.Or(p.cfg.ReplicaName, host, api.String())
	_, port, err := net.SplitHostPort(api.String())
	if err != nil {
		return fmt.Errorf("find the port of --listen: %w", err)
	}
	if p.gossip, err = gossip.Start(ctx, gossip.Config{
		Name: name, Listen: p.cfg.GossipListen, Advertise: p.cfg.GossipAdvertise, API: cmp.Or(p.cfg.Advertise, ":"+port),
		Seeds: p.cfg.Peers, Keys: p.keys.gossip, Log: p.log,
	}); err != nil {
		return err
	}
	self := p.gossip.Self()
	p.address = self.API
	p.peers = peers.New(peers.Options{
		Gossip: p.gossip, Links: p.links, Etcd: p.store, TLS: pki.PeerTLS(p.keys.authority, name),
		SilentAfter: p.cfg.SilentAfter, Log: p.log,
	})
	p.log.Info("looking for other replicas",
		"replica", name, "gossipAddress", self.Gossip, "listenAddress", api.String(), "replicaAddress", self.API)
	return nil
}

// catchUp waits for the views of the replicas that gossip finds, and of any more
// that hold a lease in etcd. Until then this one takes no agents, routes nothing
// and places nothing. It reports false if ctx ends first.
func (p *parts) catchUp(ctx context.Context) bool {
	if p.peers != nil {
		p.peers.CatchUp(ctx)
		complain := time.NewTicker(10 * time.Second)
		defer complain.Stop()
		for {
			unheard, _ := p.placer.Unheard(ctx) // without etcd, gossip's word must do
			if len(unheard) == 0 {
				break
			}
			select {
			case <-ctx.Done():
			case <-time.After(100 * time.Millisecond):
			case <-complain.C:
				p.log.Warn("not ready: other replicas use this etcd, and their views do not arrive; check --peers, --advertise and the key files",
					"replicas", unheard)
			}
		}
	}
	if ctx.Err() != nil {
		return false
	}
	p.links.Admit()
	close(p.caughtUp)
	return true
}

// onceCaughtUp holds a loop back until then.
func (p *parts) onceCaughtUp(loop func(context.Context)) func(context.Context) {
	return func(ctx context.Context) {
		select {
		case <-p.caughtUp:
			loop(ctx)
		case <-ctx.Done():
		}
	}
}

// retire ends the hub's work. If another replica can take over, agents and then
// callers are moved there first, so that nothing need be refused.
func (p *parts) retire(ctx context.Context, turnCallersAway func()) {
	if p.peers.HasSuccessor() {
		handing, cancel := context.WithTimeout(context.WithoutCancel(ctx), handOverTimeout)
		defer cancel()
		p.links.HandOver(handing)
		turnCallersAway()
		time.Sleep(lameDuck)
	}
	draining, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTimeout)
	defer cancel()
	p.router.Drain(draining)
	p.links.Close()
}
