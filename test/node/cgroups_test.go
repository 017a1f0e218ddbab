//go:build kubelet && linux

package node

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

const cgroupMount = "/sys/fs/cgroup"

// A hierarchy is one tree of cgroups. Version 2 has one, and version 1 several.
type hierarchy struct {
	controllers string // empty for version 2
	mount       string
	parent      string // the folder in which the node's cgroup goes
}

func hierarchies() ([]hierarchy, error) {
	if _, err := os.Stat(cgroupMount + "/cgroup.controllers"); err == nil {
		// Here only the top may both hold processes and pass controllers down.
		return []hierarchy{{mount: cgroupMount, parent: cgroupMount}}, nil
	}
	own, err := os.ReadFile("/proc/self/cgroup")
	var all []hierarchy
	for line := range strings.Lines(string(own)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		mount := filepath.Join(cgroupMount, cmp.Or(strings.TrimPrefix(fields[1], "name="), "unified"))
		if _, err := os.Stat(mount + "/cgroup.procs"); err == nil {
			all = append(all, hierarchy{controllers: fields[1], mount: mount, parent: filepath.Join(mount, fields[2])})
		}
	}
	return all, err
}

func inEachHierarchy(doing string, do func(hierarchy) error) error {
	all, err := hierarchies()
	for _, h := range all {
		err = errors.Join(err, do(h))
	}
	if err != nil {
		return fmt.Errorf("%s the node's cgroups: %w", doing, err)
	}
	return nil
}

func makeCgroups(name string) error {
	return inEachHierarchy("make", func(h hierarchy) error {
		if err := os.Mkdir(filepath.Join(h.parent, name), 0o755); err != nil || h.controllers != "cpuset" {
			return err
		}
		for _, file := range []string{"cpuset.cpus", "cpuset.mems"} { // a new cpuset has neither
			allowed, err := os.ReadFile(filepath.Join(h.parent, file))
			if err := errors.Join(err, os.WriteFile(filepath.Join(h.parent, name, file), allowed, 0)); err != nil {
				return err
			}
		}
		return nil
	})
}

func joinCgroups(name string) error {
	return inEachHierarchy("join", func(h hierarchy) error { return moveProcess(os.Getpid(), filepath.Join(h.parent, name)) })
}

func moveProcess(pid int, cgroup string) error {
	return os.WriteFile(filepath.Join(cgroup, "cgroup.procs"), fmt.Append(nil, pid), 0)
}

// mountCgroups shows the node's cgroup as the top of each hierarchy, so that
// whatever the kubelet and the runtime make is inside it.
func mountCgroups() error {
	all, err := hierarchies()
	if err := errors.Join(err, syscall.Unmount(cgroupMount, syscall.MNT_DETACH)); err != nil {
		return fmt.Errorf("hide the machine's cgroups: %w", err)
	}
	if len(all) == 1 && all[0].mount == cgroupMount {
		if err := mount(mountPoint{source: "cgroup2", target: cgroupMount, kind: "cgroup2"}); err != nil {
			return err
		}
		leaf := cgroupMount + "/system"
		return errors.Join(os.Mkdir(leaf, 0o755), moveProcess(1, leaf), moveProcess(os.Getpid(), leaf))
	}
	if err := mount(mountPoint{source: "tmpfs", target: cgroupMount, kind: "tmpfs"}); err != nil {
		return err
	}
	for _, h := range all {
		point := mountPoint{source: "cgroup", target: h.mount, kind: "cgroup", options: h.controllers}
		if h.controllers == "" {
			point.kind = "cgroup2"
		}
		if err := errors.Join(os.Mkdir(h.mount, 0o755), mount(point)); err != nil {
			return err
		}
	}
	return nil
}

// removeCgroups fails while a process is left in one, so it also proves that none is.
func removeCgroups(name string) error {
	return inEachHierarchy("remove", func(h hierarchy) error {
		var folders []string
		err := filepath.WalkDir(filepath.Join(h.parent, name), func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				folders = append(folders, path)
			}
			return err
		})
		for _, folder := range slices.Backward(folders) {
			err = errors.Join(err, os.Remove(folder))
		}
		return err
	})
}
