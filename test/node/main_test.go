//go:build kubelet && linux

// Package node installs the charts on a real kubelet, containerd and kube-proxy,
// and plays there. `make test-node` runs it, as root.
//
// The test program runs three times over, so that nothing of the node can outlast it:
//
//	guard   stays outside, and removes the cgroups and the folder at the end
//	init    is process 1 of new PID, mount and network namespaces; when it ends,
//	        the kernel ends every process there, and with them the mounts and the network
//	tests   starts the node, and runs the tests
package node

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"
)

const (
	stageVariable = "REGATTA_NODE_STAGE"
	dirVariable   = "REGATTA_NODE_DIR"
)

func TestMain(m *testing.M) {
	var err error
	switch os.Getenv(stageVariable) {
	case "":
		err = guard()
	case "init":
		err = runInit()
	default:
		if err = furnish(); err == nil {
			os.Exit(m.Run())
		}
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// statePath is a place for what goes when the run ends, and logPath for what stays if it fails.
func statePath(name string) string { return filepath.Join(os.Getenv(dirVariable), "state", name) }
func logPath(name string) string   { return filepath.Join(os.Getenv(dirVariable), "logs", name) }

func guard() (err error) {
	if err := checkMachine(); err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGPIPE)
	defer stop()
	dir, err := os.MkdirTemp("", "regatta-node-")
	if err != nil {
		return err
	}
	if err := os.Setenv(dirVariable, dir); err != nil {
		return err
	}
	defer func() {
		if err = errors.Join(err, removeCgroups(filepath.Base(dir)), os.RemoveAll(statePath(""))); err == nil {
			err = os.RemoveAll(dir)
		} else {
			err = fmt.Errorf("%w\nthe node's logs are kept in %s", err, logPath(""))
		}
	}()
	if err := errors.Join(os.Mkdir(statePath(""), 0o755), os.Mkdir(logPath(""), 0o755), makeCgroups(filepath.Base(dir))); err != nil {
		return err
	}

	runtime.LockOSThread() // Pdeathsig follows the thread, not the process
	inside := nextStage(ctx, "init")
	inside.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWPID | syscall.CLONE_NEWNS | syscall.CLONE_NEWNET | syscall.CLONE_NEWIPC | syscall.CLONE_NEWUTS,
		Pdeathsig:  syscall.SIGKILL,
	}
	return inside.Run()
}

func checkMachine() error {
	if os.Geteuid() != 0 {
		return errors.New("a real node needs root")
	}
	var errs []error
	for _, program := range []string{"containerd", "ctr", "runc", "iptables", "ip", "conntrack", "/usr/lib/cni/ptp", "kubelet", "coredns", "helm", "regatta"} {
		if _, err := exec.LookPath(program); err != nil {
			errs = append(errs, fmt.Errorf("%s is missing", program))
		}
	}
	if len(errs) > 0 {
		errs = append(errs, errors.New("install Debian's containerd, runc, containernetworking-plugins, iptables, iproute2 and conntrack, and run 'make test-node'"))
	}
	return errors.Join(errs...)
}

func nextStage(ctx context.Context, stage string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "/proc/self/exe", os.Args[1:]...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), stageVariable+"="+stage), os.Stdout, os.Stderr
	return cmd
}

// runInit reaps the orphans that a container runtime makes, until the tests end.
func runInit() error {
	if os.Getpid() != 1 {
		return fmt.Errorf("unset %s", stageVariable)
	}
	if err := joinCgroups(filepath.Base(os.Getenv(dirVariable))); err != nil {
		return err
	}
	tests := nextStage(context.Background(), "tests")
	tests.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWCGROUP}
	if err := tests.Start(); err != nil {
		return err
	}
	for {
		var status syscall.WaitStatus
		switch pid, err := syscall.Wait4(-1, &status, 0, nil); {
		case err != nil && !errors.Is(err, syscall.EINTR):
			return fmt.Errorf("wait for the tests: %w", err)
		case pid == tests.Process.Pid && status != 0:
			return errors.New("the tests failed")
		case pid == tests.Process.Pid:
			return nil
		}
	}
}
