//go:build kubelet && linux

package node

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/regatta-dev/regatta/test/internal/rig"
)

// These addresses exist only in the node's network namespace, which has no link to any other.
const (
	nodeIP       = "10.77.0.1"
	podRange     = "10.78.0.0/24" // also in testdata/network.conflist
	serviceRange = "10.79.0.0/24"
	kubernetesIP = "10.79.0.1"
	hubIP        = "10.79.0.10"
)

// furnish makes the new namespaces look like a machine of their own.
func furnish() error {
	if os.Getppid() != 1 || os.Getenv(dirVariable) == "" {
		return fmt.Errorf("unset %s", stageVariable)
	}
	for _, step := range []func() error{mountFolders, mountCgroups, makeNetwork} {
		if err := step(); err != nil {
			return err
		}
	}
	// Nothing of the user's own set-up may lead a program elsewhere.
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); name != "PATH" && name != dirVariable {
			os.Unsetenv(name)
		}
	}
	return errors.Join(os.Setenv("HOME", statePath("")), os.Setenv("TMPDIR", statePath("")), os.Setenv("KUBECONFIG", statePath("kubeconfig")))
}

type mountPoint struct {
	source, target, kind string
	flags                uintptr
	options              string
}

func mount(points ...mountPoint) error {
	for _, p := range points {
		if err := syscall.Mount(p.source, p.target, p.kind, p.flags, p.options); err != nil {
			return fmt.Errorf("mount %s: %w", p.target, err)
		}
	}
	return nil
}

func mountFolders() error {
	if err := os.Mkdir(statePath("lib"), 0o755); err != nil {
		return err
	}
	points := []mountPoint{
		{target: "/", flags: syscall.MS_REC | syscall.MS_PRIVATE}, // from here on, no mount is seen outside
		{target: "/", flags: syscall.MS_REC | syscall.MS_SHARED},  // among ourselves, as a kubelet expects
		{source: "proc", target: "/proc", kind: "proc"},
		{source: "tmpfs", target: "/run", kind: "tmpfs"},
		{source: statePath("lib"), target: "/var/lib", flags: syscall.MS_BIND},
		{source: logPath(""), target: "/var/log", flags: syscall.MS_BIND},
	}
	// A kubelet insists on tuning these, and no namespace confines them, so it gets plain files.
	for _, setting := range []string{
		"vm/overcommit_memory", "vm/panic_on_oom", "kernel/panic", "kernel/panic_on_oops", "kernel/keys/root_maxkeys", "kernel/keys/root_maxbytes",
	} {
		standIn := statePath(filepath.Base(setting))
		if err := os.WriteFile(standIn, []byte("0"), 0o644); err != nil {
			return err
		}
		points = append(points, mountPoint{source: standIn, target: "/proc/sys/" + setting, flags: syscall.MS_BIND})
	}
	return mount(points...)
}

// makeNetwork adds no default route, so a packet for anywhere else fails at once.
func makeNetwork() error {
	ip := exec.CommandContext(context.Background(), "ip", "-batch", "-")
	ip.Stdin = strings.NewReader(`link set lo up
link add node type bridge
address add ` + nodeIP + `/32 dev node
link set node up
route add ` + serviceRange + ` dev node
`)
	_, err := rig.Output(ip)
	return errors.Join(err, os.WriteFile("/proc/sys/net/ipv4/ip_forward", []byte("1"), 0))
}

func inCheckout(path string) string { return filepath.Join(rig.Root(), path) }
