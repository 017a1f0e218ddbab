// Package process is the kind of node that runs each container as a local
// process. With no namespaces to set Pods apart, it gives each its own ports
// and folders, and rewrites the containers' variables and arguments to match.
package process

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"

	"github.com/regatta-dev/regatta/internal/sandbox/internal/kubelet"
	"github.com/regatta-dev/regatta/internal/sandbox/internal/proc"
	"github.com/regatta-dev/regatta/internal/wait"
)

// keptLogs is how many ended Pods' logs a cluster keeps.
const keptLogs = 200

// Runtime serves one cluster's process nodes.
type Runtime struct {
	Client      *kubelet.Client
	Agent       string // where the agent listens for sidecars
	Images      Images
	Environment []string // what every container starts from
	VolumeDir   string
	LogDir      string // holds NAMESPACE/POD/CONTAINER.log
	Log         *slog.Logger

	mu    sync.Mutex
	ended []string // log folders, oldest first
}

// NodeAddress is the same for all nodes. A game that listens on its host port
// itself answers from this address, and callers drop answers from any but the
// one they called.
func (*Runtime) NodeAddress(int) string { return loopback }

// NewPod implements kubelet.Runtime.
func (r *Runtime) NewPod(object *corev1.Pod, hostIP string) kubelet.Pod {
	p := &pod{
		Runtime: r, hostIP: hostIP, changed: wait.NewSignal(),
		volumeDir: filepath.Join(r.VolumeDir, string(object.UID)),
		logDir:    filepath.Join(r.LogDir, object.Namespace, object.Name),
	}
	p.latest.Store(object)
	return p
}

type pod struct {
	*Runtime
	hostIP            string
	volumeDir, logDir string
	latest            atomic.Pointer[corev1.Pod]
	changed           wait.Signal
	network           network // opened by Prepare
	background        sync.WaitGroup
}

// object is the latest Pod, with addresses that may not have been stored yet.
func (p *pod) object() *corev1.Pod {
	object := *p.latest.Load()
	object.Status.HostIP, object.Status.PodIP = p.hostIP, loopback
	return &object
}

func (p *pod) Update(object *corev1.Pod) {
	p.latest.Store(object)
	p.changed.Notify()
}

func (p *pod) Prepare(ctx context.Context) (string, error) {
	p.mu.Lock()
	p.ended = slices.DeleteFunc(p.ended, func(dir string) bool { return dir == p.logDir })
	p.mu.Unlock()
	if err := os.MkdirAll(p.logDir, 0o700); err != nil {
		return "", err
	}
	if err := p.writeVolumes(ctx, true); err != nil {
		return "", err
	}
	if err := p.network.open(ctx, p.object()); err != nil {
		return "", &kubelet.ReasonError{Reason: "NodePorts", Message: err.Error(), Fatal: true}
	}
	p.background.Go(func() { p.refreshVolumes(ctx) })
	return loopback, nil
}

func (p *pod) Start(ctx context.Context, spec *corev1.Container, _ int) (kubelet.Container, error) {
	command, ok := p.Images.command(spec.Image)
	if !ok {
		return nil, &kubelet.ReasonError{Reason: "ErrImagePull", Message: fmt.Sprintf(
			"the sandbox pulls no images, and no program stands in for this one: start it with --image '%s=COMMAND', or with --nodes simulated", spec.Image)}
	}
	variables, err := p.variables(ctx, spec)
	if err != nil {
		return nil, err
	}
	environment := slices.Clone(p.Environment)
	for name, value := range variables {
		environment = append(environment, name+"="+value)
	}
	inside := func(ctx context.Context, arguments []string) *exec.Cmd {
		cmd := exec.CommandContext(ctx, command[0], slices.Concat(command[1:], p.localArguments(spec, arguments, variables))...)
		cmd.Env = environment
		return cmd
	}
	// The first word names a program inside the image, and the image's stand-in takes its place.
	cmd := inside(context.WithoutCancel(ctx), slices.Concat(spec.Command[min(1, len(spec.Command)):], spec.Args))
	logFile := filepath.Join(p.logDir, spec.Name+".log")
	if err := noteOmissions(spec, logFile); err != nil {
		return nil, err
	}
	logStart := sizeOf(logFile)
	group, err := proc.Start(cmd, logFile)
	if err != nil {
		return nil, &kubelet.ReasonError{Reason: "RunContainerError", Message: err.Error()}
	}
	return &container{Group: group, spec: spec, network: &p.network, logFile: logFile, logStart: logStart, run: inside}, nil
}

func (p *pod) Close() {
	p.background.Wait()
	p.network.close()
	err := os.RemoveAll(p.volumeDir)
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ended = append(p.ended, p.logDir); len(p.ended) > keptLogs {
		err = errors.Join(err, os.RemoveAll(p.ended[0]))
		p.ended = p.ended[1:]
	}
	if err != nil {
		p.Log.Warn("pod's files not removed", "error", err)
	}
}
