// Package ports hands out free ports that stay free until they are used.
//
// Asking the kernel for a port and closing it again is a race: another sandbox
// or any outgoing connection may take it first. So ports come from below the
// kernel's ephemeral range, and each is claimed by an abstract Unix socket
// named after it, which all sandboxes see and which dies with its owner.
package ports

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"strconv"
	"syscall"
)

const (
	firstBlock, blocks, blockSize = 10000, 40, 250
	firstSingle, singles          = firstBlock + blocks*blockSize, 12000
)

// Claim is the ports from First to Last. Closing it gives them back.
type Claim struct {
	First, Last int
	io.Closer
}

// Address is the first port on loopback.
func (c Claim) Address() string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(c.First)) }

// One claims a port that is free for both TCP and UDP.
func One(ctx context.Context) (Claim, error) { return search(ctx, firstSingle, singles, 1) }

// Block claims a range for one cluster's host ports.
func Block(ctx context.Context) (Claim, error) { return search(ctx, firstBlock, blocks, blockSize) }

func search(ctx context.Context, base, slots, size int) (Claim, error) {
	start := rand.N(slots)
	for i := range slots {
		first := base + (start+i)%slots*size
		if claim, err := take(ctx, first, first+size-1); err == nil {
			return claim, nil
		}
	}
	return Claim{}, fmt.Errorf("ports %d to %d are in use: stop another sandbox, or whatever listens there", base, base+slots*size-1)
}

func take(ctx context.Context, first, last int) (Claim, error) {
	lock, err := new(net.ListenConfig).ListenPacket(ctx, "unixgram", "@regatta-sandbox-port-"+strconv.Itoa(first))
	if err != nil {
		return Claim{}, err
	}
	for port := first; port <= last; port++ {
		if err := Free(ctx, Claim{First: port}.Address()); err != nil {
			return Claim{}, errors.Join(err, lock.Close())
		}
	}
	return Claim{First: first, Last: last, Closer: lock}, nil
}

// Free reports why a program could not listen on an address, if it could not.
func Free(ctx context.Context, address string) error {
	// A child forked meanwhile would hold a copy of the trial sockets until it
	// runs its program, and so keep the port from its rightful user.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	var config net.ListenConfig
	tcp, err := config.Listen(ctx, "tcp", address)
	if err != nil {
		return err
	}
	defer tcp.Close()
	udp, err := config.ListenPacket(ctx, "udp", address)
	if err != nil {
		return err
	}
	return udp.Close()
}
