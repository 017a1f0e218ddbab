//go:build linux

package ports

import (
	"net"
	"testing"
)

func TestAPortIsTakenOnlyIfUnclaimedAndUnused(t *testing.T) {
	claim, err := One(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	if _, err := search(t.Context(), claim.First, 1, 1); err == nil {
		t.Error("a claimed port was handed out again, though nothing listens on it yet")
	}
	socket, err := new(net.ListenConfig).ListenPacket(t.Context(), "udp", claim.Address())
	if err != nil {
		t.Fatalf("a claimed port cannot be used: %v", err)
	}
	defer socket.Close()
	claim.Close()
	if _, err := search(t.Context(), claim.First, 1, 1); err == nil {
		t.Error("a port in use was handed out")
	}
}
