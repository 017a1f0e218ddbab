// Package ping answers the probes by which game clients measure their latency to a cluster.
package ping

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"time"

	"golang.org/x/time/rate"
)

// maxDatagram is the most that is echoed. A reply is never larger than its request.
const maxDatagram = 1024

// Handler answers every path with the same text.
func Handler(text string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		w.Header().Set("Cache-Control", "no-store")        // a cache's answer would measure the cache
		w.Header().Set("Access-Control-Allow-Origin", "*") // for games in a browser
		_, _ = io.WriteString(w, text)                     // the caller has gone
	})
}

// Echo returns datagrams to their senders.
type Echo struct {
	Conn *net.UDPConn
	// PerSecond bounds the echoes to one address, whatever its port.
	PerSecond int
}

// NeedLeaderElection is false: every replica answers.
func (*Echo) NeedLeaderElection() bool { return false }

// Start echoes until ctx ends, and closes the connection.
func (e *Echo) Start(ctx context.Context) error {
	conn := e.Conn
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()

	senders := newLimiter(e.PerSecond)
	datagram := make([]byte, maxDatagram)
	for {
		n, sender, err := conn.ReadFromUDPAddrPort(datagram)
		switch {
		case ctx.Err() != nil:
			return nil
		case err != nil:
			return fmt.Errorf("read a ping: %w", err)
		case senders.allow(sender.Addr(), time.Now()):
			_, _ = conn.WriteToUDPAddrPort(datagram[:n], sender) // a lost echo is a lost packet
		}
	}
}

// maxSenders bounds the addresses answered in one second, and so the limiter's memory.
const maxSenders = 1 << 16

// limiter gives each sender a rate, with a second's worth of burst. A second's
// silence refills a bucket, so only the senders of the last two are kept.
type limiter struct {
	perSecond       int
	turnedAt        time.Time
	current, former map[netip.Addr]*rate.Limiter
}

func newLimiter(perSecond int) *limiter { return &limiter{perSecond: perSecond} }

func (l *limiter) allow(address netip.Addr, now time.Time) bool {
	if now.Sub(l.turnedAt) >= time.Second {
		l.turnedAt, l.current, l.former = now, map[netip.Addr]*rate.Limiter{}, l.current
	}
	sender := senderOf(address)
	bucket := l.current[sender]
	if bucket == nil {
		if len(l.current) >= maxSenders {
			return false
		}
		bucket = l.former[sender]
		if bucket == nil {
			bucket = rate.NewLimiter(rate.Limit(l.perSecond), l.perSecond)
		}
		l.current[sender] = bucket
	}
	return bucket.AllowN(now, 1)
}

// senderOf treats an IPv6 /64 as one sender, since one host can use all of it.
func senderOf(address netip.Addr) netip.Addr {
	address = address.Unmap()
	if address.Is4() {
		return address
	}
	return netip.PrefixFrom(address, 64).Masked().Addr()
}
