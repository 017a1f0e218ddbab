package gossip

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/regatta-dev/regatta/internal/wait"
)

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
