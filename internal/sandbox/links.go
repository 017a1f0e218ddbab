package sandbox

import (
	"fmt"
	"net"
	"slices"

	"github.com/regatta-dev/regatta/internal/sandbox/internal/link"
	"github.com/regatta-dev/regatta/internal/sandbox/internal/proc"
)

// links returns an address for each component, which leads to it with the cuts and delays of both ends.
func (s *supervisor) links(from *link.End, components []*component) ([]string, error) {
	var addresses []string
	for _, to := range components {
		address, err := s.openRelay(func(net.Conn) link.Path {
			return link.Path{Targets: []string{to.addresses[apiAddress]}, From: from, To: to.end}
		})
		if err != nil {
			return nil, fmt.Errorf("open a link to %s: %w", to.name, err)
		}
		addresses = append(addresses, address)
	}
	return addresses, nil
}

// openRelay returns an address whose connections go where route says.
func (s *supervisor) openRelay(route func(net.Conn) link.Path) (string, error) {
	listener, err := new(net.ListenConfig).Listen(s.ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	s.background.Go(func() { link.Switch(s.ctx, listener, route) })
	return listener.Addr().String(), nil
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
