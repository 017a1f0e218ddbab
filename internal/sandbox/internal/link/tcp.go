// Package link relays traffic between the sandbox's processes, and can stop or slow it.
package link

import (
	"context"
	"io"
	"net"
	"sync"
	"time"

	"github.com/regatta-dev/regatta/internal/wait"
)

// Path is where one connection goes.
type Path struct {
	Targets []string // the first that accepts it has it
	// From is the caller's end and To the callee's. Both are nil on a path that takes no faults.
	From, To *End
}

// TCP relays the listener's connections to target until ctx ends.
func TCP(ctx context.Context, listener net.Listener, target string) {
	Switch(ctx, listener, func(net.Conn) Path { return Path{Targets: []string{target}} })
}

// Switch relays each of the listener's connections along a path of its own, until ctx ends.
//
// While an end is shut nothing passes, not even a close, and nobody is told.
// What was sent meanwhile arrives once both are open, as TCP's retransmissions
// would deliver it after a partition. The delays of the two ends add up.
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
	out, back := way{from: path.From, to: path.To}, way{from: path.To, to: path.From}
	if out.handshake(ctx) != nil {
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
	directions.Go(func() { out.pump(ctx, caller, callee) })
	back.pump(ctx, callee, caller)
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

// way is one direction of a Path.
type way struct{ from, to *End }

func (w way) takesFaults() bool { return w.from != nil }

// handshake takes the round trip with which TCP opens a connection.
func (w way) handshake(ctx context.Context) error {
	if !w.takesFaults() {
		return ctx.Err()
	}
	if !wait.Sleep(ctx, 2*w.latency()) {
		return ctx.Err()
	}
	return w.pass(ctx)
}

// latency is how long a segment takes unless it is late.
func (w way) latency() time.Duration { return w.from.Delay().EachWay + w.to.Delay().EachWay }

func (w way) shut() bool { return w.from.Shut() || w.to.Shut() }

// pass returns once both ends are open at the same time.
func (w way) pass(ctx context.Context) error {
	for w.shut() {
		if w.from.Pass(ctx) != nil || w.to.Pass(ctx) != nil {
			break
		}
	}
	return ctx.Err()
}

// pump copies one direction, and passes its end on as a half close.
func (w way) pump(ctx context.Context, source, sink net.Conn) {
	if w.takesFaults() {
		w.carry(ctx, source, sink)
	} else if _, err := io.Copy(sink, source); err != nil {
		source.Close()
	}
	if half, ok := sink.(*net.TCPConn); !ok || half.CloseWrite() != nil {
		sink.Close()
	}
}

// carry copies through a queue. The end of the source travels on it too, as an empty segment.
func (w way) carry(ctx context.Context, source, sink net.Conn) {
	ctx, cancel := context.WithCancel(ctx)
	queue := newDelayQueue()
	var reading sync.WaitGroup
	reading.Go(func() {
		defer queue.close()
		buffer := make([]byte, 32<<10)
		for {
			n, err := source.Read(buffer)
			if queue.put(ctx, buffer[:n], w.from.send()+w.to.receive()) != nil || err != nil {
				return
			}
		}
	})
	defer reading.Wait()
	defer cancel()
	err := queue.drain(ctx, func(data []byte) error {
		if err := w.pass(ctx); err != nil {
			return err
		}
		_, err := sink.Write(data)
		return err
	})
	if err != nil {
		source.Close() // ends the read, and tells the sender
	}
}
