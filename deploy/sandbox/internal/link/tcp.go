// Package link relays traffic between the sandbox's processes, and can stop it.
package link

import (
	"context"
	"net"
	"sync"
)

// Path is where one connection goes.
type Path struct {
	Targets []string // the first that accepts it has it
	Gates   []*Gate
}

// TCP relays the listener's connections to target until ctx ends.
func TCP(ctx context.Context, listener net.Listener, target string, gates ...*Gate) {
	Switch(ctx, listener, func(net.Conn) Path { return Path{Targets: []string{target}, Gates: gates} })
}

// Switch relays each of the listener's connections along a path of its own, until ctx ends.
//
// While a gate is shut nothing passes, not even a close, and nobody is told.
// What was sent meanwhile arrives once all are open, as TCP's retransmissions
// would deliver it after a partition.
func Switch(ctx context.Context, listener net.Listener, route func(caller net.Conn) Path) {
	defer context.AfterFunc(ctx, func() { listener.Close() })()
	var relays sync.WaitGroup
	defer relays.Wait()
	for {
		caller, err := listener.Accept()
		if err != nil {
			return
		}
		relays.Go(func() { relay(ctx, caller, route(caller)) })
	}
}

func relay(ctx context.Context, caller net.Conn, path Path) {
	defer caller.Close()
	if pass(ctx, path.Gates) != nil {
		return
	}
	callee := dialFirst(ctx, path.Targets)
	if callee == nil {
		return
	}
	defer callee.Close()
	defer context.AfterFunc(ctx, func() {
		caller.Close()
		callee.Close()
	})()
	var directions sync.WaitGroup
	directions.Go(func() { pump(ctx, caller, callee, path.Gates) })
	pump(ctx, callee, caller, path.Gates)
	directions.Wait()
}

func dialFirst(ctx context.Context, targets []string) net.Conn {
	for _, target := range targets {
		if callee, err := new(net.Dialer).DialContext(ctx, "tcp", target); err == nil {
			return callee
		}
	}
	return nil
}

// pump copies one direction, and passes its end on as a half close.
func pump(ctx context.Context, from, to net.Conn, gates []*Gate) {
	buffer := make([]byte, 32<<10)
	for {
		n, readErr := from.Read(buffer)
		if pass(ctx, gates) != nil {
			return
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			from.Close()
			return
		}
		if readErr != nil {
			if half, ok := to.(*net.TCPConn); !ok || half.CloseWrite() != nil {
				to.Close()
			}
			return
		}
	}
}

// pass returns once every gate is open at the same time.
func pass(ctx context.Context, gates []*Gate) error {
	for _, gate := range gates {
		if gate.Shut() {
			if err := gate.Pass(ctx); err != nil {
				return err
			}
			return pass(ctx, gates)
		}
	}
	return ctx.Err()
}
