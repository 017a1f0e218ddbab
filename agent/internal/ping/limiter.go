package ping

import (
	"net/netip"
	"time"

	"golang.org/x/time/rate"
)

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
