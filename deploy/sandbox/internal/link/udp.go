package link

import (
	"context"
	"errors"
	"net"
	"sync"
	"syscall"
	"time"
)

const (
	maxDatagram = 64 << 10
	maxFlows    = 1024            // senders at once; datagrams from more are dropped
	flowIdle    = 2 * time.Minute // as long as the kernel tracks a UDP stream
)

// UDP relays the socket's datagrams to target, and the answers back, until ctx
// ends. Each sender reaches the target from a port of its own.
func UDP(ctx context.Context, socket net.PacketConn, target string) {
	FilteredUDP(ctx, socket, target, func(net.Addr) bool { return true })
}

// FilteredUDP is UDP, but drops the datagrams from and to a sender while it is not admitted.
func FilteredUDP(ctx context.Context, socket net.PacketConn, target string, admit func(sender net.Addr) bool) {
	defer context.AfterFunc(ctx, func() { socket.Close() })()
	r := &udpRelay{socket: socket, target: target, admit: admit, flows: map[string]net.Conn{}}
	defer r.answering.Wait()
	buffer := make([]byte, maxDatagram)
	for {
		n, sender, err := socket.ReadFrom(buffer)
		if err != nil {
			return
		}
		if flow := r.flowOf(ctx, sender); flow != nil && admit(sender) {
			// UDP promises nothing, so a datagram that fails is one more that was lost.
			_ = flow.SetReadDeadline(time.Now().Add(flowIdle))
			_, _ = flow.Write(buffer[:n])
		}
	}
}

type udpRelay struct {
	socket    net.PacketConn
	target    string
	admit     func(sender net.Addr) bool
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
		r.answer(flow, sender)
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.flows, sender.String())
		flow.Close()
	})
	return flow
}

func (r *udpRelay) answer(flow net.Conn, sender net.Addr) {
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
		if r.admit(sender) {
			_, _ = r.socket.WriteTo(buffer[:n], sender)
		}
	}
}
