package ping

import (
	"net/netip"
	"testing"
	"time"
)

func TestASenderGetsItsBurstAndThenItsRate(t *testing.T) {
	l, start, sender := newLimiter(20), time.Unix(0, 0), netip.MustParseAddr("192.0.2.1")
	echoed := 0
	for elapsed := time.Duration(0); elapsed < 5*time.Second; elapsed += time.Millisecond {
		if l.allow(sender, start.Add(elapsed)) {
			echoed++
		}
	}
	if echoed < 119 || echoed > 120 {
		t.Errorf("%d echoes in 5s, want a burst of 20 and 20 a second", echoed)
	}
}

func TestWhoSharesALimit(t *testing.T) {
	for name, tc := range map[string]struct {
		first, second string
		shared        bool
	}{
		"not IPv4 neighbours":            {"192.0.2.1", "192.0.2.2", false},
		"both spellings of an IPv4 host": {"192.0.2.1", "::ffff:192.0.2.1", true},
		"one IPv6 network":               {"2001:db8::1", "2001:db8::2", true},
		"not two IPv6 networks":          {"2001:db8::1", "2001:db8:0:1::1", false},
	} {
		l, now := newLimiter(1), time.Unix(0, 0)
		if !l.allow(netip.MustParseAddr(tc.first), now) || l.allow(netip.MustParseAddr(tc.second), now) == tc.shared {
			t.Errorf("%s: wrong for %s then %s", name, tc.first, tc.second)
		}
	}
}

func TestManySendersCannotExhaustMemory(t *testing.T) {
	l, now, sender := newLimiter(20), time.Unix(0, 0), netip.MustParseAddr("198.18.0.0")
	for range maxSenders + 100 {
		sender = sender.Next()
		l.allow(sender, now)
	}
	if len(l.current) != maxSenders {
		t.Errorf("%d senders are kept, want %d", len(l.current), maxSenders)
	}
	if !l.allow(sender, now.Add(time.Second)) {
		t.Error("a sender is still refused a second later")
	}
}
