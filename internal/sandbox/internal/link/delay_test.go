package link

import (
	"bytes"
	"io"
	"net"
	"testing"
	"testing/synctest"
	"time"
)

const ms = time.Millisecond

// pipe carries what is written to one connection to the other, on the test's clock.
func pipe(t *testing.T, from, to *End) (sender, receiver net.Conn) {
	sender, source := net.Pipe()
	sink, receiver := net.Pipe()
	background(t, func() { way{from: from, to: to}.pump(t.Context(), source, sink) })
	t.Cleanup(func() {
		sender.Close()
		receiver.Close()
	})
	return sender, receiver
}

func TestWhenSegmentsArrive(t *testing.T) {
	// Three segments are sent, at 0, 100 ms and 1 s.
	for name, tc := range map[string]struct {
		from, to Delay
		want     [3]time.Duration
	}{
		"at once without a delay":          {want: [3]time.Duration{0, 100 * ms, 1000 * ms}},
		"none waits for another's delay":   {from: Delay{EachWay: 150 * ms}, want: [3]time.Duration{150 * ms, 250 * ms, 1150 * ms}},
		"the delays of both ends add up":   {from: Delay{EachWay: 150 * ms}, to: Delay{EachWay: 10 * ms}, want: [3]time.Duration{160 * ms, 260 * ms, 1160 * ms}},
		"a late one holds up those behind": {from: Delay{EachWay: 150 * ms, LateNextOut: true, LateBy: 500 * ms}, want: [3]time.Duration{650 * ms, 650 * ms, 1150 * ms}},
		"the receiver can make one late":   {to: Delay{LateNextIn: true, LateBy: 50 * ms}, want: [3]time.Duration{50 * ms, 100 * ms, 1000 * ms}},
		"the other direction is spared":    {from: Delay{LateNextIn: true, LateBy: 500 * ms}, want: [3]time.Duration{0, 100 * ms, 1000 * ms}},
		"one in one is every one":          {from: Delay{LateOneIn: 1, LateBy: 500 * ms}, want: [3]time.Duration{500 * ms, 600 * ms, 1500 * ms}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				sender, receiver := pipe(t, &End{delay: tc.from}, &End{delay: tc.to})
				began := time.Now()
				background(t, func() {
					for i, at := range []time.Duration{0, 100 * ms, 1000 * ms} {
						time.Sleep(at - time.Since(began))
						must(sender.Write([]byte{byte(i)}))
					}
				})
				var got [3]time.Duration
				for range got {
					var segment [1]byte
					must(receiver.Read(segment[:]))
					got[segment[0]] = time.Since(began)
				}
				if got != tc.want {
					t.Errorf("they arrived at %v, want %v", got, tc.want)
				}
			})
		})
	}
}

func TestUndoingADelayKeepsTheOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		far := &End{delay: Delay{EachWay: 150 * ms}}
		sender, receiver := pipe(t, far, new(End))
		must(sender.Write([]byte("slow, ")))
		synctest.Wait()
		far.SetDelay(Delay{})
		must(sender.Write([]byte("fast")))
		sender.Close()
		if got := string(must(io.ReadAll(receiver))); got != "slow, fast" {
			t.Errorf("got %q", got)
		}
	})
}

func TestASlowLinkCarriesAWindowAtOnceAndNoMore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sender, receiver := pipe(t, &End{delay: Delay{EachWay: 150 * ms}}, new(End))
		sent, began := bytes.Repeat([]byte("0123456789abcdef"), 3*queueBytes/16), time.Now()
		background(t, func() { must(sender.Write(sent)) })
		got := make([]byte, len(sent))
		must(io.ReadFull(receiver, got))
		if took := time.Since(began); took != 3*150*ms || !bytes.Equal(got, sent) {
			t.Errorf("three windows took %s, want three delays; they arrived whole: %t", took, bytes.Equal(got, sent))
		}
	})
}

func TestDatagramsAreDelayedEachWay(t *testing.T) {
	var config net.ListenConfig
	front, back := must(config.ListenPacket(t.Context(), "udp", "127.0.0.1:0")), must(config.ListenPacket(t.Context(), "udp", "127.0.0.1:0"))
	defer back.Close()
	background(t, func() {
		UDPBetween(t.Context(), front, back.LocalAddr().String(), func(net.Addr) *End { return new(End) }, &End{delay: Delay{EachWay: 50 * ms}})
	})
	sender := must(new(net.Dialer).DialContext(t.Context(), "udp", front.LocalAddr().String()))
	defer sender.Close()
	began, buffer := time.Now(), make([]byte, 16)
	must(sender.Write([]byte("ping")))
	n, from, err := back.ReadFrom(buffer)
	must(back.WriteTo(buffer[:must(n, err)], from))
	if got := string(buffer[:must(sender.Read(buffer))]); got != "ping" || time.Since(began) < 100*ms {
		t.Errorf("got %q after %s, want it back after a round trip", got, time.Since(began))
	}
}
