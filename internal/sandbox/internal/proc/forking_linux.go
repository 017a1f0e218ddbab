package proc

import (
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
)

// nobody is the id of the user and the group that own nothing.
const nobody = 65534

// LeaveRoot has cmd run as the user nobody if this process is root's, and then gives that user some files.
func LeaveRoot(cmd *exec.Cmd, files ...string) error {
	if os.Geteuid() != 0 {
		return nil
	}
	cmd.Dir, cmd.SysProcAttr = "/", &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	for _, file := range files {
		if err := os.Lchown(file, nobody, nobody); err != nil {
			return err
		}
	}
	return nil
}

// childrenOf is for a stopped process, which reaps none of them. So their ids stay theirs.
func childrenOf(pid int) (children []int) {
	processes, _ := procfs.AllProcs() // without /proc there is no sandbox
	for _, process := range processes {
		if stat, err := process.Stat(); err == nil && stat.PPID == pid {
			children = append(children, process.PID)
		}
	}
	return children
}

func freezeChildren(pid int, frozen bool) {
	signal := syscall.SIGCONT
	if frozen {
		signal = syscall.SIGSTOP
	}
	for _, child := range childrenOf(pid) {
		_ = syscall.Kill(child, signal)
	}
}

// killChildren returns once they have let go of what they shared with their parent.
func killChildren(pid int) {
	children := childrenOf(pid)
	for _, child := range children {
		_ = syscall.Kill(child, syscall.SIGKILL)
	}
	for _, child := range children {
		for Identity(child) != "" {
			time.Sleep(time.Millisecond)
		}
	}
}
