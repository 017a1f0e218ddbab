package proc

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/regatta-dev/regatta/internal/wait"
)

// Supported reports whether this system can run a sandbox.
func Supported() error { return nil }

func childAttributes(given *syscall.SysProcAttr) *syscall.SysProcAttr {
	attributes := &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	if given != nil {
		attributes.Credential = given.Credential
	}
	return attributes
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
	process, err := procfs.NewProc(pid)
	if err != nil {
		return ""
	}
	stat, err := process.Stat()
	if err != nil || stat.State == "Z" {
		return ""
	}
	return strconv.FormatUint(stat.Starttime, 10)
}

// Hardware returns the processor's model and the size of the memory, as far as the system tells.
func Hardware() (cpu string, memoryBytes uint64) {
	system, err := procfs.NewDefaultFS()
	if err != nil {
		return "", 0
	}
	if cpus, err := system.CPUInfo(); err == nil && len(cpus) > 0 {
		cpu = cpus[0].ModelName
	}
	if memory, err := system.Meminfo(); err == nil && memory.MemTotalBytes != nil {
		memoryBytes = *memory.MemTotalBytes
	}
	return cpu, memoryBytes
}

// Sweep kills every other process that carries the mark, and returns when they are gone.
func Sweep(ctx context.Context, mark string) error {
	dying := map[int]string{} // id to identity: a dying process sheds its environment before its ports
	// A process shows no environment while it loads a program, so one clean look is not enough.
	for clean := false; ; {
		processes, err := procfs.AllProcs()
		if err != nil {
			return fmt.Errorf("list processes: %w", err)
		}
		for _, process := range processes {
			if process.PID != os.Getpid() && carries(process, mark) {
				dying[process.PID] = Identity(process.PID)
				killMarked(process, mark)
			}
		}
		if clean && len(dying) == 0 {
			return nil
		}
		clean = len(dying) == 0
		if !wait.Sleep(ctx, 20*time.Millisecond) {
			return fmt.Errorf("%d processes have not ended: %w", len(dying), ctx.Err())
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
func killMarked(process procfs.Proc, mark string) {
	handle, err := os.FindProcess(process.PID)
	if err != nil {
		return
	}
	if carries(process, mark) {
		_ = handle.Kill()
	}
	_ = handle.Release()
}

func carries(process procfs.Proc, mark string) bool {
	environment, err := process.Environ()
	return err == nil && slices.Contains(environment, mark)
}
