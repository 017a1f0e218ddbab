// Package proc starts and ends the processes of the sandbox and the benchmark.
// It has all of their Linux-only code.
package proc

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"sync"

	"github.com/prometheus/procfs"
)

// ErrLocked means that another process holds the lock.
var ErrLocked = errors.New("locked by another process")

// Mark is the variable by which Sweep knows a sandbox's processes. They and
// their descendants inherit it, so no list of process ids can go stale.
func Mark(sandboxID string) string { return "REGATTA_SANDBOX_ID=" + sandboxID }

// Exit is how a process ended.
type Exit struct {
	Code   int    // 128 plus the signal's number if one ended it, as shells and container runtimes report
	Signal string // empty if the process ended by itself
}

func (e Exit) String() string {
	if e.Signal != "" {
		return "was ended by a signal (" + e.Signal + ")"
	}
	return fmt.Sprintf("exited with code %d", e.Code)
}

// Group is a child process and whatever it starts. As in a container, the rest
// end when the first does.
type Group struct {
	cmd  *exec.Cmd
	life context.Context
	exit Exit // set before life ends
	// forks is set if the first process's children leave its group.
	forks bool

	mu     sync.Mutex
	reaped bool // from then on the id may be another process's
}

// Start runs cmd with its output appended to a file. The kernel kills it if
// this process dies.
func Start(cmd *exec.Cmd, logFile string) (*Group, error) {
	log, err := os.OpenFile(logFile, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, fmt.Errorf("open log: %w", err)
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = childAttributes(cmd.SysProcAttr)
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	life, end := context.WithCancel(context.Background())
	g := &Group{cmd: cmd, life: life}
	go g.reap(end)
	return g, nil
}

// StartForking is Start for a server such as PostgreSQL, whose children leave its group, and which
// on SIGTERM would wait for its clients. Freeze and Kill reach those children, and Terminate interrupts it.
func StartForking(cmd *exec.Cmd, logFile string) (*Group, error) {
	g, err := Start(cmd, logFile)
	if err == nil {
		g.forks = true
	}
	return g, err
}

func (g *Group) reap(end context.CancelFunc) {
	defer end()
	awaitExit(g.PID())
	g.mu.Lock()
	defer g.mu.Unlock()
	killGroup(g.PID())
	_ = g.cmd.Wait() // the error only repeats ProcessState
	g.reaped, g.exit = true, exitOf(g.cmd.ProcessState)
}

// PID is the id of the first process.
func (g *Group) PID() int { return g.cmd.Process.Pid }

// Life ends when the first process has.
func (g *Group) Life() context.Context { return g.life }

// Done is closed when Life ends.
func (g *Group) Done() <-chan struct{} { return g.life.Done() }

// Wait returns how the first process ended, once it has.
func (g *Group) Wait() Exit {
	<-g.Done()
	return g.exit
}

// Terminate asks the first process to stop.
func (g *Group) Terminate() {
	if g.forks {
		_ = g.cmd.Process.Signal(os.Interrupt) // it may have gone already
	} else {
		terminate(g.cmd.Process)
	}
}

// Freeze stops the first process where it is, or lets it go on.
func (g *Group) Freeze(frozen bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.forks && !g.reaped {
		freeze(g.cmd.Process, true)
		freezeChildren(g.PID(), frozen)
	}
	freeze(g.cmd.Process, frozen)
}

// Kill ends the whole group at once.
func (g *Group) Kill() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.reaped {
		return
	}
	if g.forks {
		freeze(g.cmd.Process, true)
		killChildren(g.PID())
	}
	killGroup(g.PID())
}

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
	// The table is read in pieces, and can skip a line if it changes meanwhile. Without it the end is nobody's.
	for range 3 {
		table, _ := system.NetTCP() //nolint:staticcheck // its successor, netlink, would be one more module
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
