package bench

import (
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"time"
)

// Machine is the hardware that a run was on.
type Machine struct {
	CPU      string `json:"cpu"`
	Cores    int    `json:"cores"`
	MemoryMB int    `json:"memoryMB"`
}

// thisMachine leaves out what the system does not tell.
func thisMachine() Machine {
	cpus, _ := readFields("/proc/cpuinfo")
	memory, _ := readFields("/proc/meminfo")
	return Machine{CPU: cpus["model name"], Cores: runtime.NumCPU(), MemoryMB: int(memory.megabytes("MemTotal"))}
}

// memory is what a process holds, in MB of a million bytes.
type memory struct {
	resident, peak float64
	// private is the part that no file backs, and so that no other process can share.
	private float64
}

func memoryOf(pid int) (memory, error) {
	status, err := readFields(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return memory{}, fmt.Errorf("read the memory of a process: %w", err)
	}
	return memory{resident: status.megabytes("VmRSS"), peak: status.megabytes("VmHWM"), private: status.megabytes("RssAnon")}, nil
}

// cpuOf returns the processor time that a process has used.
func cpuOf(pid int) (time.Duration, error) {
	const (
		userField, systemField = 11, 12 // counted from after the program's name
		tick                   = 10 * time.Millisecond
	)
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return 0, fmt.Errorf("read the processor time of a process: %w", err)
	}
	values := strings.Fields(string(stat)[strings.LastIndex(string(stat), ")")+1:])
	var user, system int64
	if _, err := fmt.Sscan(values[userField]+" "+values[systemField], &user, &system); err != nil {
		return 0, fmt.Errorf("read the processor time of process %d: %w", pid, err)
	}
	return time.Duration(user+system) * tick, nil
}

// fields are the "name: value" lines of a file under /proc.
type fields map[string]string

func readFields(path string) (fields, error) {
	text, err := os.ReadFile(path)
	found := fields{}
	for line := range strings.Lines(string(text)) {
		name, value, _ := strings.Cut(line, ":")
		found[strings.TrimSpace(name)] = strings.TrimSpace(value)
	}
	return found, err
}

// megabytes is 0 for a field that is missing.
func (f fields) megabytes(name string) float64 {
	kibibytes, _ := strconv.ParseFloat(strings.TrimSuffix(f[name], " kB"), 64)
	return kibibytes * 1024 / 1e6
}

func parentOf(pid int) (int, error) {
	status, err := readFields(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return 0, fmt.Errorf("find the parent of a process: %w", err)
	}
	return strconv.Atoi(status["PPid"])
}

// childNamed finds the process that parent has started from the named program.
func childNamed(parent int, name string) (int, error) {
	entries, err := os.ReadDir("/proc")
	if err != nil {
		return 0, fmt.Errorf("list the processes: %w", err)
	}
	for _, entry := range entries {
		status, _ := readFields("/proc/" + entry.Name() + "/status") // most entries are no process, and any may end
		if status["PPid"] == strconv.Itoa(parent) && status["Name"] == name {
			return strconv.Atoi(entry.Name())
		}
	}
	return 0, fmt.Errorf("process %d runs no %s", parent, name)
}
