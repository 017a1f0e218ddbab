package proc

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Supported reports whether this system can run a sandbox.
func Supported() error { return nil }

func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}

// Detach makes cmd outlive this process and its terminal.
func Detach(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} }

// Inherit adopts a file that the parent passed, and keeps it from children.
func Inherit(fd int, name string) *os.File {
	syscall.CloseOnExec(fd)
	return os.NewFile(uintptr(fd), name)
}

// TryLock locks a file until it is closed in every process that has it.
func TryLock(file *os.File) error {
	err := unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB)
	if errors.Is(err, unix.EWOULDBLOCK) {
		return ErrLocked
	}
	return err
}

// awaitExit leaves the process unreaped, so that its id still names its group.
func awaitExit(pid int) {
	for errors.Is(unix.Waitid(unix.P_PID, pid, &unix.Siginfo{}, unix.WEXITED|unix.WNOWAIT, nil), unix.EINTR) {
		continue
	}
}

// Signals fail only when their target is gone, which is their aim.
func killGroup(pid int)       { _ = syscall.Kill(-pid, syscall.SIGKILL) }
func terminate(p *os.Process) { _ = p.Signal(syscall.SIGTERM) }

func freeze(p *os.Process, frozen bool) {
	signal := syscall.SIGCONT
	if frozen {
		signal = syscall.SIGSTOP
	}
	_ = p.Signal(signal)
}

func exitOf(state *os.ProcessState) Exit {
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return Exit{Code: 128 + int(status.Signal()), Signal: status.Signal().String()}
	}
	return Exit{Code: state.ExitCode()}
}

// Identity tells a live process from any later one with its id. It is empty
// once the process has ended.
func Identity(pid int) string {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return ""
	}
	const state, startTime = 0, 19 // counted from the end of the name, which may hold spaces
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) <= startTime || fields[state] == "Z" {
		return ""
	}
	return fields[startTime]
}

// Sweep kills every other process that carries the mark, and returns when they are gone.
func Sweep(ctx context.Context, mark string) error {
	dying := map[int]string{} // id to identity: a dying process sheds its environment before its ports
	// A process shows no environment while it loads a program, so one clean look is not enough.
	for clean := false; ; {
		entries, err := os.ReadDir("/proc")
		if err != nil {
			return fmt.Errorf("list processes: %w", err)
		}
		for _, entry := range entries {
			pid, err := strconv.Atoi(entry.Name())
			if err == nil && pid != os.Getpid() && carries(pid, mark) {
				dying[pid] = Identity(pid)
				killMarked(pid, mark)
			}
		}
		if clean && len(dying) == 0 {
			return nil
		}
		clean = len(dying) == 0
		select {
		case <-ctx.Done():
			return fmt.Errorf("%d processes have not ended: %w", len(dying), ctx.Err())
		case <-time.After(20 * time.Millisecond):
		}
		for pid, identity := range dying {
			if identity == "" || Identity(pid) != identity {
				delete(dying, pid)
			}
		}
	}
}

// killMarked takes a handle before it checks the mark, so the signal cannot
// reach a process that was given the id afterwards.
func killMarked(pid int, mark string) {
	handle, err := os.FindProcess(pid)
	if err != nil {
		return
	}
	if carries(pid, mark) {
		_ = handle.Kill()
	}
	_ = handle.Release()
}

func carries(pid int, mark string) bool {
	environment, err := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid))
	return err == nil && slices.Contains(strings.Split(string(environment), "\x00"), mark)
}
