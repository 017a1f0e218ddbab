package proc

import (
	"fmt"
	"net"
	"slices"

	"github.com/prometheus/procfs"
)

// Socket names one end of a connection as /proc does. The zero value is open in no process.
type Socket string

// FarEnd finds the caller's end of a TCP connection within this machine, unless it has been closed.
func FarEnd(connection net.Conn) Socket {
	near, isTCP := connection.LocalAddr().(*net.TCPAddr)
	far, _ := connection.RemoteAddr().(*net.TCPAddr)
	system, err := procfs.NewDefaultFS()
	if err != nil || !isTCP || far == nil {
		return ""
	}
	// The table is read in pieces, and can skip a line if it changes meanwhile.
	for range 3 {
		table, _ := system.NetTCP() // without it the end is nobody's
		for _, end := range table {
			if end.Inode != 0 && end.LocalPort == uint64(far.Port) && end.RemPort == uint64(near.Port) {
				return Socket(fmt.Sprintf("socket:[%d]", end.Inode))
			}
		}
	}
	return ""
}

// OpenIn reports whether the process has the socket open.
func (s Socket) OpenIn(pid int) bool {
	process, err := procfs.NewProc(pid)
	if err != nil || s == "" {
		return false
	}
	targets, _ := process.FileDescriptorTargets() // a process that has ended has none
	return slices.Contains(targets, string(s))
}
