package link

import (
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func background(t *testing.T, task func()) {
	var running sync.WaitGroup
	running.Go(task)
	t.Cleanup(running.Wait)
}

func TestACutLinkIsSilentAndLosesNothing(t *testing.T) {
	var config net.ListenConfig
	front, back := must(config.Listen(t.Context(), "tcp", "127.0.0.1:0")), must(config.Listen(t.Context(), "tcp", "127.0.0.1:0"))
	defer back.Close()
	var near, far End
	background(t, func() {
		Switch(t.Context(), front, func(net.Conn) Path { return Path{Targets: []string{back.Addr().String()}, From: &near, To: &far} })
	})
	caller := must(new(net.Dialer).DialContext(t.Context(), "tcp", front.Addr().String()))
	callee := must(back.Accept())
	defer callee.Close()

	near.Set(true)
	must(caller.Write([]byte("held")))
	caller.Close()
	far.Set(true)
	near.Set(false)
	must(0, callee.SetReadDeadline(time.Now().Add(200*time.Millisecond)))
	if n, err := callee.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("a cut link passed %d bytes, or %v", n, err)
	}

	far.Set(false)
	must(0, callee.SetReadDeadline(time.Time{}))
	if got := string(must(io.ReadAll(callee))); got != "held" {
		t.Errorf("after healing got %q, want what was held", got)
	}
}

func TestEachSenderOfDatagramsGetsItsOwnAnswers(t *testing.T) {
	var config net.ListenConfig
	front, game := must(config.ListenPacket(t.Context(), "udp", "127.0.0.1:0")), must(config.ListenPacket(t.Context(), "udp", "127.0.0.1:0"))
	defer game.Close()
	background(t, func() { UDP(t.Context(), front, game.LocalAddr().String()) })
	players := map[string]net.Conn{}
	for _, name := range []string{"one", "two"} {
		players[name] = must(new(net.Dialer).DialContext(t.Context(), "udp", front.LocalAddr().String()))
		defer players[name].Close()
		must(players[name].Write([]byte(name)))
	}
	buffer := make([]byte, 16)
	for range players {
		n, player, err := game.ReadFrom(buffer)
		must(game.WriteTo(buffer[:must(n, err)], player))
	}
	for name, player := range players {
		if got := string(buffer[:must(player.Read(buffer))]); got != name {
			t.Errorf("%s got the answer to %s", name, got)
		}
	}
}

func TestAConnectionGoesToTheFirstTargetThatAcceptsIt(t *testing.T) {
	var config net.ListenConfig
	front, back := must(config.Listen(t.Context(), "tcp", "127.0.0.1:0")), must(config.Listen(t.Context(), "tcp", "127.0.0.1:0"))
	defer back.Close()
	background(t, func() {
		Switch(t.Context(), front, func(net.Conn) Path { return Path{Targets: []string{"127.0.0.1:0", back.Addr().String()}} })
	})
	caller := must(new(net.Dialer).DialContext(t.Context(), "tcp", front.Addr().String()))
	must(caller.Write([]byte("hello")))
	caller.Close()
	callee := must(back.Accept())
	defer callee.Close()
	if got := string(must(io.ReadAll(callee))); got != "hello" {
		t.Errorf("the second target got %q", got)
	}
}

func TestTheDatagramsOfACutSenderAreDropped(t *testing.T) {
	var config net.ListenConfig
	front, back := must(config.ListenPacket(t.Context(), "udp", "127.0.0.1:0")), must(config.ListenPacket(t.Context(), "udp", "127.0.0.1:0"))
	defer back.Close()
	cut, whole := must(new(net.Dialer).DialContext(t.Context(), "udp", front.LocalAddr().String())), must(new(net.Dialer).DialContext(t.Context(), "udp", front.LocalAddr().String()))
	defer cut.Close()
	defer whole.Close()
	ends := map[string]*End{cut.LocalAddr().String(): {}, whole.LocalAddr().String(): {}}
	ends[cut.LocalAddr().String()].Set(true)
	background(t, func() {
		UDPBetween(t.Context(), front, back.LocalAddr().String(), func(sender net.Addr) *End { return ends[sender.String()] }, new(End))
	})
	must(cut.Write([]byte("cut")))
	must(whole.Write([]byte("whole")))
	buffer := make([]byte, 16)
	n, _, err := back.ReadFrom(buffer)
	if got := string(buffer[:must(n, err)]); got != "whole" {
		t.Errorf("the first to arrive is %q", got)
	}
}
