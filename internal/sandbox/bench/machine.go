package bench

import (
	"fmt"
	"runtime"
	"time"

	"github.com/prometheus/procfs"

	"github.com/regatta-dev/regatta/internal/sandbox/internal/proc"
)

// Machine is the hardware that a run was on.
type Machine struct {
	CPU      string `json:"cpu"`
	Cores    int    `json:"cores"`
	MemoryMB int    `json:"memoryMB"`
}

// thisMachine leaves out what the system does not tell.
func thisMachine() Machine {
	cpu, memoryBytes := proc.Hardware()
	return Machine{CPU: cpu, Cores: runtime.NumCPU(), MemoryMB: int(memoryBytes / 1e6)}
}

// memory is what a process uses, in MB of a million bytes.
type memory struct {
	resident, peak float64
	// private is the part that no file backs, and so that no other process can share.
	private float64
}

func memoryOf(pid int) (memory, error) {
	status, err := readProcess(pid, procfs.Proc.NewStatus)
	return memory{resident: float64(status.VmRSS) / 1e6, peak: float64(status.VmHWM) / 1e6, private: float64(status.RssAnon) / 1e6}, err
}

// cpuOf returns the processor time that a process has used.
func cpuOf(pid int) (time.Duration, error) {
	stat, err := readProcess(pid, procfs.Proc.Stat)
	return time.Duration(stat.CPUTime() * float64(time.Second)), err
}

func parentOf(pid int) (int, error) {
	stat, err := readProcess(pid, procfs.Proc.Stat)
	return stat.PPID, err
}

func readProcess[T any](pid int, read func(procfs.Proc) (T, error)) (result T, err error) {
	process, err := procfs.NewProc(pid)
	if err == nil {
		result, err = read(process)
	}
	if err != nil {
		return result, fmt.Errorf("measure process %d: %w", pid, err)
	}
	return result, nil
}

// childNamed finds the process that parent has started from the named program.
func childNamed(parent int, name string) (int, error) {
	processes, err := procfs.AllProcs()
	if err != nil {
		return 0, fmt.Errorf("list the processes: %w", err)
	}
	for _, process := range processes {
		if stat, err := process.Stat(); err == nil && stat.PPID == parent && stat.Comm == name {
			return process.PID, nil
		}
	}
	return 0, fmt.Errorf("process %d runs no %s", parent, name)
}
