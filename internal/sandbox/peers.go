package sandbox

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/regatta-dev/regatta/internal/sandbox/internal/link"
	"github.com/regatta-dev/regatta/internal/sandbox/internal/ports"
)

func (h *hubs) dataDir(n int) string {
	if n == 1 {
		return h.dir
	}
	return h.sup.path(dataDir, hubName(n))
}

// shareKeys links the first replica's files into the others' folders, as if all mounted one Secret.
func (h *hubs) shareKeys() error {
	files, err := os.ReadDir(h.dir)
	if err != nil {
		return err
	}
	files = slices.DeleteFunc(files, os.DirEntry.IsDir)
	for n := 2; n <= len(h.replicas); n++ {
		if err := os.Mkdir(h.dataDir(n), 0o700); err != nil {
			return err
		}
		for _, file := range files {
			if err := os.Symlink(filepath.Join(h.dir, file.Name()), filepath.Join(h.dataDir(n), file.Name())); err != nil {
				return err
			}
		}
	}
	return nil
}

// introduce has the replicas reach each other through relays, so that a cut parts them too.
func (h *hubs) introduce() error {
	if len(h.replicas) == 1 {
		return nil
	}
	var peers []string
	for _, replica := range h.replicas {
		api, err := h.sup.openRelay(routeAmong(h.replicas, replica, apiAddress))
		if err != nil {
			return fmt.Errorf("open a link to %s: %w", replica.name, err)
		}
		gossip, err := h.relayGossip(replica)
		if err != nil {
			return fmt.Errorf("relay the gossip of %s: %w", replica.name, err)
		}
		replica.addFlags("--advertise="+api, "--gossip-advertise="+gossip)
		peers = append(peers, gossip)
	}
	for _, replica := range h.replicas {
		replica.addFlags("--peers=" + strings.Join(peers, ","))
	}
	return nil
}

// addFlags puts them before the user's, which thus win.
func (c *component) addFlags(flags ...string) {
	const programAndCommand = 2
	c.command = slices.Insert(c.command, programAndCommand, flags...)
}

// relayGossip opens one port for both of the protocols that gossip uses.
func (h *hubs) relayGossip(to *component) (string, error) {
	s := h.sup
	port, err := s.claim(ports.One)
	if err != nil {
		return "", err
	}
	listener, err := new(net.ListenConfig).Listen(s.ctx, "tcp", port.Address())
	if err != nil {
		return "", err
	}
	s.background.Go(func() { link.Switch(s.ctx, listener, routeAmong(h.replicas, to, gossipAddress)) })
	socket, err := new(net.ListenConfig).ListenPacket(s.ctx, "udp", port.Address())
	if err != nil {
		return "", err
	}
	from := func(sender net.Addr) *link.End {
		return endOf(h.replicas, func(c *component) bool { return c.addresses[gossipAddress] == sender.String() })
	}
	s.background.Go(func() { link.UDPBetween(s.ctx, socket, to.addresses[gossipAddress], from, to.end) })
	return port.Address(), nil
}
