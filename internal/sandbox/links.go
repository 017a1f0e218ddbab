package sandbox

import (
	"fmt"
	"net"
	"slices"

	"github.com/regatta-dev/regatta/internal/sandbox/internal/link"
	"github.com/regatta-dev/regatta/internal/sandbox/internal/proc"
)

// links returns an address for each component, which leads to it with the cuts and delays of both ends.
func (s *supervisor) links(from *link.End, components []*component) (addresses []string) {
	for _, to := range components {
		addresses = append(addresses, s.openRelay(to.name, anyPort, func(net.Conn) link.Path {
			return link.Path{Targets: []string{to.addresses[apiAddress]}, From: from, To: to.end}
		}))
	}
	return addresses
}

const anyPort = "127.0.0.1:0"

// openRelay listens at an address, returns it, and sends its connections where route says.
// If it cannot listen it ends the sandbox, which assemble then reports.
func (s *supervisor) openRelay(to, address string, route func(net.Conn) link.Path) string {
	listener, err := new(net.ListenConfig).Listen(s.ctx, "tcp", address)
	if err != nil {
		s.end(fmt.Errorf("open a link to %s: %w", to, err))
		return ""
	}
	s.background.Go(func() { link.Switch(s.ctx, listener, route) })
	return listener.Addr().String()
}

// routeAmong leads to one of a set of peers. It has to ask the kernel which of
// them is calling, since a peer has one address for all the others.
func routeAmong(peers []*component, to *component, purpose string) func(net.Conn) link.Path {
	return func(caller net.Conn) link.Path {
		socket := proc.FarEnd(caller)
		from := endOf(peers, func(c *component) bool { return socket.OpenIn(c.describe().PID) })
		return link.Path{Targets: []string{to.addresses[purpose]}, From: from, To: to.end}
	}
}

// endOf returns the end of the first component that matches, or else one that has no faults.
func endOf(components []*component, matches func(*component) bool) *link.End {
	if i := slices.IndexFunc(components, matches); i >= 0 {
		return components[i].end
	}
	return new(link.End)
}
