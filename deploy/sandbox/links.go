package sandbox

import (
	"fmt"
	"net"

	"github.com/regatta-dev/regatta/deploy/sandbox/internal/link"
)

// link returns an address that leads to a component for as long as neither end is cut.
func (s *supervisor) link(from *link.Gate, to *component) (string, error) {
	address, err := s.openRelay(func(net.Conn) link.Path {
		return link.Path{Targets: []string{to.addresses[apiAddress]}, Gates: []*link.Gate{from, to.gate}}
	})
	if err != nil {
		return "", fmt.Errorf("open a link to %s: %w", to.name, err)
	}
	return address, nil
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
