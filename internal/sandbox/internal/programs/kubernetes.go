// Package programs finds the programs that a sandbox runs, and fetches
// Kubernetes and PostgreSQL if they are missing.
package programs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/regatta-dev/regatta/internal/sandbox/internal/proc"
)

// Version is the Kubernetes release that is fetched.
const Version = "1.34.3"

// OfficialReleases is where the Kubernetes project publishes its programs.
const OfficialReleases = "https://dl.k8s.io/release"

// Kubernetes holds the path of each program.
type Kubernetes struct {
	APIServer, ControllerManager, Scheduler, Kubectl string
}

func kubernetesNames() []string {
	return []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubectl"}
}

// Finder says where to look for the programs.
type Finder struct {
	CacheDir string
	Releases string // the base URL of the releases
	Progress io.Writer
}

// Find takes the programs from PATH, else the cache, else fetches them into the cache.
func (f Finder) Find(ctx context.Context) (Kubernetes, error) {
	if found, ok := onPath(); ok {
		return found, nil
	}
	dir := filepath.Join(f.CacheDir, "kubernetes-"+Version)
	if found, ok := inDir(dir); ok {
		return found, nil
	}
	if err := f.fill(ctx, dir); err != nil {
		return Kubernetes{}, fmt.Errorf("the Kubernetes programs are missing, and fetching them failed:\n%w\n"+
			"Put kube-apiserver, kube-controller-manager, kube-scheduler and kubectl (1.31 or later) on PATH, or install micromamba, and try again", err)
	}
	found, _ := inDir(dir)
	return found, nil
}

// onPath prefers the programs beside the API server, which share its version.
func onPath() (Kubernetes, bool) {
	apiServer, err := exec.LookPath("kube-apiserver")
	if err != nil {
		return Kubernetes{}, false
	}
	found, ok := locate(func(name string) (string, error) { return Beside(apiServer, name) })
	// PATH may lead to a sandbox's own link to kubectl, which is about to be replaced.
	if target, err := filepath.EvalSymlinks(found.Kubectl); ok && err == nil {
		found.Kubectl = target
	}
	return found, ok
}

func inDir(dir string) (Kubernetes, bool) {
	return locate(func(name string) (string, error) { return exec.LookPath(filepath.Join(dir, name)) })
}

func locate(find func(name string) (string, error)) (Kubernetes, bool) {
	var paths []string
	for _, name := range kubernetesNames() {
		path, err := find(name)
		if err != nil {
			return Kubernetes{}, false
		}
		paths = append(paths, path)
	}
	return Kubernetes{APIServer: paths[0], ControllerManager: paths[1], Scheduler: paths[2], Kubectl: paths[3]}, true
}

// Beside finds a program in the folder of another, or else on PATH.
func Beside(other, name string) (string, error) {
	if path, err := exec.LookPath(filepath.Join(filepath.Dir(other), name)); err == nil {
		return path, nil
	}
	return exec.LookPath(name)
}

// fill fetches into a scratch folder and renames it, so that dir is whole or absent.
func (f Finder) fill(ctx context.Context, dir string) error {
	lock, err := f.lock(ctx, "Kubernetes")
	if err != nil {
		return err
	}
	defer lock.Close()
	if _, ok := inDir(dir); ok {
		return nil // another sandbox fetched them while this one waited
	}
	scratch := dir + ".partial"
	defer os.RemoveAll(scratch)
	var failures []error
	for _, fetch := range []func(context.Context, string) error{f.fromConda, f.fromRelease} {
		if err := errors.Join(os.RemoveAll(scratch), os.Mkdir(scratch, 0o755)); err != nil {
			return err
		}
		err := fetch(ctx, scratch)
		if err == nil {
			return errors.Join(os.RemoveAll(dir), os.Rename(scratch, dir))
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		failures = append(failures, fmt.Errorf("  %w", err))
	}
	return errors.Join(failures...)
}

func (f Finder) lock(ctx context.Context, what string) (io.Closer, error) {
	if err := os.MkdirAll(f.CacheDir, 0o755); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(filepath.Join(f.CacheDir, strings.ToLower(what)+".lock"), os.O_CREATE|os.O_RDWR, 0o644)
	if err != nil {
		return nil, err
	}
	for attempt := 0; ctx.Err() == nil; attempt++ {
		if err = proc.TryLock(file); !errors.Is(err, proc.ErrLocked) {
			break
		}
		if attempt == 0 {
			fmt.Fprintln(f.Progress, "Waiting for another sandbox to fetch "+what)
		}
		time.Sleep(100 * time.Millisecond)
	}
	if err = errors.Join(ctx.Err(), err); err != nil {
		file.Close()
		return nil, fmt.Errorf("lock %s: %w", file.Name(), err)
	}
	return file, nil
}
