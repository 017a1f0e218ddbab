// Package link relays traffic between the sandbox's processes, and can stop it.
package link

import (
	"context"
	"net"
	"sync"
)

// TCP relays the listener's connections to target until ctx ends.
//
// While a gate is shut nothing passes, not even a close, and nobody is told.
// What was sent meanwhile arrives once all are open, as TCP's retransmissions
// would deliver it after a partition.
func TCP(ctx context.Context, listener net.Listener, target string, gates ...*Gate) {
	defer context.AfterFunc(ctx, func() { listener.Close() })()
	var relays sync.WaitGroup
	defer relays.Wait()
	for {
		caller, err := listener.Accept()
		if err != nil {
			return
		}
		relays.Go(func() { relay(ctx, caller, target, gates) })
	}
}

func relay(ctx context.Context, caller net.Conn, target string, gates []*Gate) {
	defer caller.Close()
	if pass(ctx, gates) != nil {
		return
	}
	callee, err := new(net.Dialer).DialContext(ctx, "tcp", target)
	if err != nil {
		return
	}
	defer callee.Close()
	defer context.AfterFunc(ctx, func() {
		caller.Close()
		callee.Close()
	})()
	var directions sync.WaitGroup
	directions.Go(func() { pump(ctx, caller, callee, gates) })
	pump(ctx, callee, caller, gates)
	directions.Wait()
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
