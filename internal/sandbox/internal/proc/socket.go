package proc

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
)

// Socket names one end of a connection as /proc does. The zero value is held by nobody.
type Socket string

// FarEnd finds the caller's end of a TCP connection within this machine, unless it has been closed.
func FarEnd(connection net.Conn) Socket {
	const local, remote, inode = 1, 2, 9
	near, far := hexPort(connection.LocalAddr()), hexPort(connection.RemoteAddr())
	// The table is read in pieces, and can skip a line if it changes meanwhile.
	for range 3 {
		table, _ := os.ReadFile("/proc/net/tcp") // without it the end is nobody's
		for line := range strings.Lines(string(table)) {
			if f := strings.Fields(line); len(f) > inode && f[inode] != "0" && strings.HasSuffix(f[local], far) && strings.HasSuffix(f[remote], near) {
				return Socket("socket:[" + f[inode] + "]")
			}
		}
	}
	return ""
}

func hexPort(address net.Addr) string {
	if tcp, ok := address.(*net.TCPAddr); ok {
		return fmt.Sprintf(":%04X", tcp.Port)
	}
	return ":none"
}

// HeldBy reports whether the process has the socket open.
func (s Socket) HeldBy(pid int) bool {
	descriptors, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid)) // the pattern is well formed
	for _, descriptor := range descriptors {
		if target, err := os.Readlink(descriptor); err == nil && Socket(target) == s {
			return true
		}
	}
	return false
}
