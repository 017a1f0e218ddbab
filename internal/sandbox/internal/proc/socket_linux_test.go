package proc

import (
	"net"
	"os"
	"testing"
)

func TestAConnectionIsTracedToItsCaller(t *testing.T) {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	caller, err := new(net.Dialer).DialContext(t.Context(), "tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer caller.Close()
	callee, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	defer callee.Close()

	socket := FarEnd(callee)
	if !socket.OpenIn(os.Getpid()) || socket.OpenIn(os.Getppid()) {
		t.Errorf("%q is not this process's alone", socket)
	}
	if caller.Close(); socket.OpenIn(os.Getpid()) {
		t.Errorf("%q outlives the caller's end, so it is the wrong one", socket)
	}
}
