// Package gossip tells the replicas of a hub which of them are alive, and at
// what address. It needs no etcd, and all that it sends is encrypted.
package gossip

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/memberlist"

	"github.com/regatta-dev/regatta/internal/wait"
)

// leaveTimeout bounds the farewell. A replica that misses it finds out by probing.
const leaveTimeout = 500 * time.Millisecond

// Config describes this replica.
type Config struct {
	Name string
	// Listen is the TCP and UDP address of gossip. Advertise, if set, is where others reach it.
	Listen, Advertise string
	// API is where others reach this replica's gRPC. With no host, it has gossip's.
	API string
	// Seeds are gossip addresses. A DNS name may give many, this replica's own among them.
	Seeds []string
	Keys  [][]byte
	Log   *slog.Logger
}

// Member is one run of one replica.
type Member struct {
	Name string
	// Gossip and API are its addresses.
	Gossip, API string
}

// Group is this replica's membership.
type Group struct {
	cfg     Config
	list    *memberlist.Memberlist
	self    Member
	members *memberSet
	tried   chan struct{}
}

// Start listens for gossip. Run then finds the others, and Close must follow.
func Start(ctx context.Context, cfg Config) (*Group, error) {
	g := &Group{cfg: cfg, tried: make(chan struct{})}
	g.members = &memberSet{api: cfg.API, members: map[string]Member{}, changed: wait.NewSignal()}
	settings, err := g.settings(ctx)
	if err != nil {
		return nil, err
	}
	if g.list, err = memberlist.Create(settings); err != nil {
		return nil, fmt.Errorf("start gossip on %s (see --gossip-listen and --gossip-advertise): %w", cfg.Listen, err)
	}
	g.self = memberOf(g.list.LocalNode())
	return g, nil
}

func (g *Group) settings(ctx context.Context) (*memberlist.Config, error) {
	settings := memberlist.DefaultLANConfig()
	// New with each start, so that neither a restart nor a shared name makes a conflict.
	settings.Name = g.cfg.Name + "/" + rand.Text()[:10]
	settings.Delegate, settings.Events = g.members, g.members
	settings.Logger = slog.NewLogLogger(g.cfg.Log.Handler(), slog.LevelDebug)
	settings.TCPTimeout = joinTimeout
	// Replicas may be in different regions.
	settings.ProbeTimeout, settings.ProbeInterval = 600*time.Millisecond, 1500*time.Millisecond
	var err error
	if settings.Keyring, err = memberlist.NewKeyring(g.cfg.Keys, g.cfg.Keys[0]); err != nil {
		return nil, fmt.Errorf("use the gossip keys: %w", err)
	}
	if settings.BindAddr, settings.BindPort, err = locate(ctx, g.cfg.Listen); err != nil {
		return nil, fmt.Errorf("--gossip-listen: %w", err)
	}
	if g.cfg.Advertise != "" {
		if settings.AdvertiseAddr, settings.AdvertisePort, err = locate(ctx, g.cfg.Advertise); err != nil {
			return nil, fmt.Errorf("--gossip-advertise: %w", err)
		}
	}
	return settings, nil
}

// locate returns the one IP address and the port that memberlist wants.
func locate(ctx context.Context, address string) (ip string, port int, err error) {
	if strings.HasPrefix(address, ":") {
		address = "0.0.0.0" + address
	}
	found, err := resolve(ctx, address)
	if err != nil {
		return "", 0, err
	}
	return found[0].Addr().String(), int(found[0].Port()), nil
}

// Self returns this replica as the others see it.
func (g *Group) Self() Member { return g.self }

// Others returns the live members, but for any at this replica's own address:
// those are its earlier runs.
func (g *Group) Others() []Member {
	return slices.DeleteFunc(g.members.all(), func(m Member) bool { return m.API == g.self.API })
}

// Changed holds a value when Others may have changed.
func (g *Group) Changed() <-chan struct{} { return g.members.changed }

// Health is 0 while this replica's probes are answered in time, and rises as they are not.
func (g *Group) Health() int { return g.list.GetHealthScore() }

// Close says farewell and stops listening.
func (g *Group) Close() {
	_ = g.list.Leave(leaveTimeout)
	_ = g.list.Shutdown() // logs what it cannot close
}

// memberSet is memberlist's delegate. It keeps its own copy of the members,
// because memberlist edits the nodes that it hands out.
type memberSet struct {
	api     string
	changed wait.Signal

	mu      sync.Mutex
	members map[string]Member // by memberlist's name
}

func memberOf(node *memberlist.Node) Member {
	member := Member{API: string(node.Meta), Gossip: net.JoinHostPort(node.Addr.String(), strconv.Itoa(int(node.Port)))}
	member.Name = node.Name[:max(strings.LastIndex(node.Name, "/"), 0)]
	if port, hostless := strings.CutPrefix(member.API, ":"); hostless {
		member.API = net.JoinHostPort(node.Addr.String(), port)
	}
	return member
}

func (s *memberSet) all() []Member {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.members))
}

func (s *memberSet) edit(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	s.changed.Notify()
}

func (s *memberSet) NotifyJoin(node *memberlist.Node) {
	s.edit(func() { s.members[node.Name] = memberOf(node) })
}

func (s *memberSet) NotifyLeave(node *memberlist.Node) {
	s.edit(func() { delete(s.members, node.Name) })
}

func (s *memberSet) NotifyUpdate(node *memberlist.Node) { s.NotifyJoin(node) }

func (s *memberSet) NodeMeta(int) []byte { return []byte(s.api) }

// Gossip carries nothing else: views travel over gRPC.

func (*memberSet) NotifyMsg([]byte)                {}
func (*memberSet) GetBroadcasts(_, _ int) [][]byte { return nil }
func (*memberSet) LocalState(bool) []byte          { return nil }
func (*memberSet) MergeRemoteState([]byte, bool)   {}

const (
	joinInterval = 2 * time.Second
	// joinTimeout bounds a look-up, and each step of a meeting.
	joinTimeout = 2 * time.Second
)

// Tried is closed once every seed has been tried, with or without success.
func (g *Group) Tried() <-chan struct{} { return g.tried }

// Run joins the seeds that are not members, again and again until ctx ends.
// That is also what mends a group after a partition.
func (g *Group) Run(ctx context.Context) {
	err := g.joinAll(ctx)
	close(g.tried)
	for failing := false; ; err = g.joinAll(ctx) {
		if err != nil && !failing && ctx.Err() == nil {
			g.cfg.Log.Warn("a peer is down, out of reach, or has another "+KeyFile+"; trying it from now on", "error", err)
		}
		failing = err != nil
		if !wait.Sleep(ctx, joinInterval) {
			return
		}
	}
}

func (g *Group) joinAll(ctx context.Context) error {
	return each(g.cfg.Seeds, func(seed string) error {
		addresses, err := resolve(ctx, seed)
		if err != nil {
			return err
		}
		return each(addresses, g.join)
	})
}

func (g *Group) join(address netip.AddrPort) error {
	if slices.ContainsFunc(g.members.all(), func(m Member) bool { return m.Gossip == address.String() }) {
		return nil
	}
	_, err := g.list.Join([]string{address.String()})
	return err
}

// each works on all items at once, so that a dead one delays no other.
func each[T any](items []T, work func(T) error) error {
	errs := make([]error, len(items))
	var working sync.WaitGroup
	for i, item := range items {
		working.Go(func() { errs[i] = work(item) })
	}
	working.Wait()
	return errors.Join(errs...)
}

// resolve returns at least one address.
func resolve(ctx context.Context, address string) ([]netip.AddrPort, error) {
	host, portText, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil {
		return nil, fmt.Errorf("%q does not end in a port number", address)
	}
	ctx, cancel := context.WithTimeout(ctx, joinTimeout)
	defer cancel()
	ips, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	if err != nil {
		return nil, err
	}
	found := make([]netip.AddrPort, len(ips))
	for i, ip := range ips {
		found[i] = netip.AddrPortFrom(ip.Unmap(), uint16(port))
	}
	slices.SortFunc(found, netip.AddrPort.Compare) // IPv4 first
	return found, nil
}
