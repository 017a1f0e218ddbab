package kubelet

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// minimumGrace is what a container gets after SIGTERM even when the grace period is over.
const minimumGrace = 2 * time.Second

// keeper runs one container, as often as its restart policy says.
type keeper struct {
	*worker
	container *corev1.Container
	policy    corev1.RestartPolicy
	started   signal // raised when a run has passed its startup probe
}

func (w *worker) newKeeper(container *corev1.Container, policy corev1.RestartPolicy) *keeper {
	if container.RestartPolicy != nil {
		policy = corev1.RestartPolicy(*container.RestartPolicy)
	}
	return &keeper{worker: w, container: container, policy: policy, started: newSignal()}
}

func (k *keeper) set(edit func(*corev1.ContainerStatus)) {
	k.change(func(s *podState) { edit(s.containers[k.container.Name]) })
}

// keep returns when the container will not run again, which the end of ctx
// brings about, and reports whether its last run succeeded.
func (k *keeper) keep(ctx context.Context) bool {
	for n := 1; ; n++ {
		run := k.start(ctx, n)
		if run == nil {
			return false
		}
		k.watch(ctx, run)
		k.set(func(s *corev1.ContainerStatus) { markExited(s, run.ExitCode(), now()) })
		if !restarts(k.policy, run.ExitCode()) || k.stopping.Err() != nil {
			return run.ExitCode() == 0
		}
		if delay := restartDelay(n); delay > 0 {
			k.set(func(s *corev1.ContainerStatus) {
				markWaiting(s, "CrashLoopBackOff", fmt.Sprintf("back-off %s restarting failed container %s", delay, s.Name))
			})
			sleep(k.stopping, delay)
		}
	}
}

// start returns nil if the Pod stops first.
func (k *keeper) start(ctx context.Context, n int) Container {
	for k.node.awake.Pass(k.stopping) == nil && ctx.Err() == nil {
		run, err := k.runtime.Start(k.stopping, k.container, n)
		if err == nil {
			id := "sandbox://" + strings.ToLower(rand.Text())
			k.set(func(s *corev1.ContainerStatus) { markRunning(s, id, n, now()) })
			return run
		}
		if k.stopping.Err() == nil {
			why := explain(err, "CreateContainerConfigError")
			k.set(func(s *corev1.ContainerStatus) { markWaiting(s, why.Reason, why.Message) })
			sleep(k.stopping, retryTime)
		}
	}
	return nil
}

// watch returns when the run is over, whether it ended or was ended.
func (k *keeper) watch(ctx context.Context, run Container) {
	defer context.AfterFunc(k.node.powered(), run.Kill)()
	var probes sync.WaitGroup
	defer probes.Wait()
	probing, stopProbing := context.WithCancel(k.stopping)
	defer stopProbing()
	unhealthy := newSignal()
	probes.Go(func() {
		if !k.probe(probing, run) {
			unhealthy.raise()
		}
	})
	select {
	case <-run.Done():
	case <-ctx.Done():
		k.end(k.grace, run)
	case <-unhealthy:
		grace, cancel := context.WithTimeout(k.grace, time.Duration(k.gracePeriod())*time.Second)
		defer cancel()
		k.end(grace, run)
	}
}

// end stops a run politely, and by force once grace has ended.
func (k *keeper) end(grace context.Context, run Container) {
	over := func(limit <-chan struct{}) bool {
		select {
		case <-run.Done():
			return true
		case <-limit:
			return false
		}
	}
	if hooks := k.container.Lifecycle; hooks != nil && hooks.PreStop != nil && hooks.PreStop.Sleep != nil {
		hook, cancel := context.WithTimeout(grace, time.Duration(hooks.PreStop.Sleep.Seconds)*time.Second)
		defer cancel()
		over(hook.Done())
	}
	run.Terminate()
	least, cancel := context.WithTimeout(k.node.ctx, minimumGrace)
	defer cancel()
	if !over(least.Done()) && !over(grace.Done()) {
		run.Kill()
	}
	<-run.Done()
}
