// Package kubelet stands in for the kubelets of one cluster. It does to Nodes
// and Pods all that the API can see, and leaves the containers to a Runtime.
package kubelet

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
)

// The API drives the sandbox's nodes, so kubectl can add them and make them fail.
const (
	// KindLabel on a Node names the Runtime that serves it.
	KindLabel = "sandbox.regatta.dev/node"
	// StateAnnotation on a Node is StateSilent, StateOff or absent.
	StateAnnotation = "sandbox.regatta.dev/state"
	// StateSilent nodes neither hear from nor speak to the API. Their games play on.
	StateSilent = "silent"
	// StateOff nodes are silent, and their containers are dead.
	StateOff = "off"
	// FailAnnotation on a Pod has its node fail it, with the value as the reason.
	FailAnnotation = "sandbox.regatta.dev/fail"
	// OOMAnnotation on a Pod, if it is "true", has its node kill the game as if for its use of memory.
	OOMAnnotation = "sandbox.regatta.dev/oom-kill"
)

// Runtime is one kind of node.
type Runtime interface {
	// NodeAddress is the address of the nth node, counted from 1.
	NodeAddress(n int) string
	// NewPod is called once for each Pod, and must not block.
	NewPod(pod *corev1.Pod, hostIP string) Pod
}

// Pod is what a Pod's containers share. Its methods are called concurrently.
type Pod interface {
	// Prepare readies the network and volumes, which last until ctx ends, and
	// returns the Pod's IP. It is called again until it succeeds.
	Prepare(ctx context.Context) (ip string, err error)
	// Update reports a change to the Pod, and must not block.
	Update(pod *corev1.Pod)
	// Start pulls and starts a container for the nth time, counted from 1. It
	// is called again until it succeeds.
	Start(ctx context.Context, container *corev1.Container, n int) (Container, error)
	// Close is called when no container runs and Prepare's ctx has ended.
	Close()
}

// Container is one run of a container.
type Container interface {
	Probe(ctx context.Context, probe *corev1.Probe) error
	Terminate()
	Kill()
	// Done is closed when the run is over. ExitCode is valid from then on.
	Done() <-chan struct{}
	ExitCode() int32
	// LogEnd returns at least the last size bytes that a run which is over has logged.
	LogEnd(size int) string
}

// ReasonError is a Runtime's failure with the reason that a kubelet would show for it.
type ReasonError struct {
	Reason, Message string
	// Fatal fails the Pod, where otherwise its container waits.
	Fatal bool
}

func (e *ReasonError) Error() string { return e.Message }

func explain(err error, fallback string) *ReasonError {
	if known, ok := errors.AsType[*ReasonError](err); ok {
		return known
	}
	return &ReasonError{Reason: fallback, Message: err.Error()}
}
