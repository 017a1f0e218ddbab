//go:build !linux

package proc

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"syscall"
)

// Supported reports whether this system can run a sandbox. Every entry point
// asks first, so the rest of this file is here only to let the CLI compile.
func Supported() error {
	return errors.New("the sandbox needs Linux: run it in WSL or a virtual machine")
}

func Detach(*exec.Cmd)                     {}
func Inherit(int, string) *os.File         { return nil }
func TryLock(*os.File) error               { return Supported() }
func Identity(int) string                  { return "" }
func Hardware() (string, uint64)           { return "", 0 }
func Sweep(context.Context, string) error  { return Supported() }
func LeaveRoot(*exec.Cmd, ...string) error { return Supported() }
func freezeChildren(int, bool)             {}
func killChildren(int)                     {}
func awaitExit(int)                        {}
func killGroup(int)                        {}
func terminate(*os.Process)                {}
func freeze(*os.Process, bool)             {}
func exitOf(*os.ProcessState) Exit         { return Exit{} }

func childAttributes(*syscall.SysProcAttr) *syscall.SysProcAttr { return nil }
