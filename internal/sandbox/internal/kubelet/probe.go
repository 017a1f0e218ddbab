package kubelet

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/regatta-dev/regatta/internal/wait"
)

const (
	// startupPoll is far shorter than any period, so that Pods start at once.
	// A container still gets all the time that its probe allows.
	startupPoll = 25 * time.Millisecond
	// leastProbeTimeout allows for every node sharing one machine, which may be a busy one.
	leastProbeTimeout = 5 * time.Second
)

// probe runs the container's probes until ctx ends, or returns false when the
// container has to be killed.
func (r *runner) probe(ctx context.Context, run Container) (healthy bool) {
	began := time.Now()
	if p := r.container.StartupProbe; p != nil && !awaitStartup(ctx, run, p) {
		return ctx.Err() != nil
	}
	r.set(func(s *corev1.ContainerStatus) { s.Started, s.Ready = new(true), r.container.ReadinessProbe == nil })
	r.started.Notify()

	var readiness sync.WaitGroup
	defer readiness.Wait()
	if p := r.container.ReadinessProbe; p != nil {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		readiness.Go(func() {
			wait.Sleep(ctx, seconds(p.InitialDelaySeconds)-time.Since(began))
			for ready := true; awaitStreak(ctx, run, p, ready); ready = !ready {
				r.set(func(s *corev1.ContainerStatus) { s.Ready = ready })
			}
		})
	}
	p := r.container.LivenessProbe
	if p == nil {
		<-ctx.Done()
		return true
	}
	// A kubelet's first probe falls anywhere in the first period. Taking the
	// latest moment leaves the same time to every run.
	wait.Sleep(ctx, max(seconds(p.InitialDelaySeconds)-time.Since(began), seconds(p.PeriodSeconds)))
	return !awaitStreak(ctx, run, p, false)
}

func awaitStartup(ctx context.Context, run Container, p *corev1.Probe) bool {
	wait.Sleep(ctx, seconds(p.InitialDelaySeconds))
	deadline := time.Now().Add(seconds(p.PeriodSeconds) * time.Duration(p.FailureThreshold))
	for !passes(ctx, run, p) {
		if time.Now().After(deadline) || !wait.Sleep(ctx, startupPoll) {
			return false
		}
	}
	return true
}

// awaitStreak reports whether the probe gave the wanted result as many times
// in a row as its threshold asks, before ctx ended.
func awaitStreak(ctx context.Context, run Container, p *corev1.Probe, want bool) bool {
	threshold := p.FailureThreshold
	if want {
		threshold = p.SuccessThreshold
	}
	for streak := int32(0); ctx.Err() == nil; wait.Sleep(ctx, seconds(p.PeriodSeconds)) {
		if streak++; passes(ctx, run, p) != want {
			streak = 0
		} else if streak >= threshold {
			return ctx.Err() == nil
		}
	}
	return false
}

func passes(ctx context.Context, run Container, p *corev1.Probe) bool {
	ctx, cancel := context.WithTimeout(ctx, max(seconds(p.TimeoutSeconds), leastProbeTimeout))
	defer cancel()
	return run.Probe(ctx, p) == nil
}

func seconds(n int32) time.Duration { return time.Duration(n) * time.Second }
