package agent

import (
	"context"
	"net"
	"os"
)

// sockets keeps the TCP ports open, by name, from one agent to the next. A caller
// that comes between the two waits in the kernel's queue instead of being refused.
type sockets map[string]*os.File

// listen returns a listener whose closing leaves the port open.
func (s sockets) listen(ctx context.Context, name, address string) (net.Listener, error) {
	if s[name] == nil {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
		if err != nil {
			return nil, err
		}
		defer listener.Close()
		socket, err := listener.(*net.TCPListener).File()
		if err != nil {
			return nil, err
		}
		s[name] = socket
	}
	return net.FileListener(s[name])
}

func (s sockets) close() {
	for _, socket := range s {
		_ = socket.Close() // nothing was written to it
	}
	clear(s)
}
