package link

import (
	"bytes"
	"context"
	"errors"
	"net"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/regatta-dev/regatta/internal/wait"
)

const (
	maxDatagram = 64 << 10
	maxFlows    = 1024            // senders at once; datagrams from more are dropped
	flowIdle    = 2 * time.Minute // as long as the kernel tracks a UDP stream
	maxUnderWay = 1024            // delayed datagrams at once; more are dropped
)

// UDP relays the socket's datagrams to target, and the answers back, until ctx
// ends. Each sender reaches the target from a port of its own.
func UDP(ctx context.Context, socket net.PacketConn, target string) {
	open := new(End)
	UDPBetween(ctx, socket, target, func(net.Addr) *End { return open }, open)
}

// UDPBetween is UDP between the end of each sender and that of the target.
// Datagrams are dropped while either is shut, and are delayed but never late.
func UDPBetween(ctx context.Context, socket net.PacketConn, target string, from func(sender net.Addr) *End, to *End) {
	defer context.AfterFunc(ctx, func() { socket.Close() })()
	r := &udpRelay{socket: socket, target: target, from: from, to: to, flows: map[string]net.Conn{}}
	r.underWay.SetLimit(maxUnderWay)
	defer r.underWay.Wait() //nolint:errcheck // a datagram that fails is lost
	defer r.answering.Wait()
	buffer := make([]byte, maxDatagram)
	for {
		n, sender, err := socket.ReadFrom(buffer)
		if err != nil {
			return
		}
		if flow := r.flowOf(ctx, sender); flow != nil {
			_ = flow.SetReadDeadline(time.Now().Add(flowIdle))
			r.forward(ctx, sender, buffer[:n], flow.Write)
		}
	}
}

// forward passes on a datagram from or to a sender. UDP promises nothing, so
// one that fails is one more that was lost.
func (r *udpRelay) forward(ctx context.Context, sender net.Addr, datagram []byte, write func([]byte) (int, error)) {
	w := way{from: r.from(sender), to: r.to}
	switch latency := w.latency(); {
	case w.shut():
	case latency == 0:
		_, _ = write(datagram)
	default:
		datagram = bytes.Clone(datagram)
		r.underWay.TryGo(func() error {
			if !wait.Sleep(ctx, latency) {
				return ctx.Err()
			}
			_, err := write(datagram)
			return err
		})
	}
}

type udpRelay struct {
	socket    net.PacketConn
	target    string
	from      func(sender net.Addr) *End
	to        *End
	underWay  errgroup.Group
	answering sync.WaitGroup

	mu    sync.Mutex
	flows map[string]net.Conn // by sender
}

func (r *udpRelay) flowOf(ctx context.Context, sender net.Addr) net.Conn {
	r.mu.Lock()
	defer r.mu.Unlock()
	if flow, ok := r.flows[sender.String()]; ok || len(r.flows) >= maxFlows {
		return flow
	}
	flow, err := new(net.Dialer).DialContext(ctx, "udp", r.target)
	if err != nil {
		return nil
	}
	r.flows[sender.String()] = flow
	r.answering.Go(func() {
		defer context.AfterFunc(ctx, func() { flow.Close() })()
		r.answer(ctx, flow, sender)
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.flows, sender.String())
		flow.Close()
	})
	return flow
}

func (r *udpRelay) answer(ctx context.Context, flow net.Conn, sender net.Addr) {
	buffer := make([]byte, maxDatagram)
	for {
		n, err := flow.Read(buffer)
		if errors.Is(err, syscall.ECONNREFUSED) {
			continue // the target is not listening yet
		}
		if err != nil {
			return
		}
		_ = flow.SetReadDeadline(time.Now().Add(flowIdle))
		r.forward(ctx, sender, buffer[:n], func(datagram []byte) (int, error) { return r.socket.WriteTo(datagram, sender) })
	}
}
