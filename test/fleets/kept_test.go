package fleets_test

import (
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	autoscalingv1 "github.com/regatta-dev/regatta/agent/api/autoscaling/v1"
	"github.com/regatta-dev/regatta/test/internal/rig"
)

func TestAFleetKeepsAFewFailedServersOutOfEveryCount(t *testing.T) {
	t.Parallel()
	const size, keptAtMost = 7, 5
	failed := inState(agonesv1.StateUnhealthy)
	f := newFleet(t, size, func(f *agonesv1.Fleet) {
		template := &f.Spec.Template
		template.Annotations, template.Spec.Container = map[string]string{agonesv1.AnnotationTTLAfterFailed: "1h"}, "game"
		pod := &template.Spec.Template.Spec
		pod.Containers = append(pod.Containers, corev1.Container{Name: "log-shipper", Image: "shipper"})
	})
	f.autoscale(buffer(size, size), annotated(autoscalingv1.CountStoppingAnnotation, "true"))
	f.setQuota("pods", size) // which the kept servers' log shippers would hold
	f.await(counts{Ready: size})

	f.direct(rig.Exit, "3", f.names()...)
	f.awaitCount(keptAtMost, failed)
	f.awaitCount(size + keptAtMost)
	f.awaitCount(size, ready)
	rig.Eventually(t, func() error {
		if status := f.get().Status; status.Replicas != size || status.States != (counts{Ready: size}) {
			return fmt.Errorf("the Fleet has %d replicas: %+v", status.Replicas, status.States)
		}
		return nil
	})

	kept := f.names(failed)
	f.edit(build("v1"))
	f.awaitCount(size, ready, ofBuild("v1"))
	f.awaitCondition("RolledOut=True")
	f.awaitCondition("Drained=True")
	if got := f.names(failed); !slices.Equal(got, kept) {
		t.Errorf("after the update %v are kept, want %v", got, kept)
	}

	f.kubectl(append([]string{"annotate", "--overwrite", "gameservers"}, append(kept, agonesv1.AnnotationTTLAfterFailed+"=1s")...)...)
	f.awaitCount(size)
	rig.Eventually(t, func() error {
		if sets := f.sets(); len(sets) != 1 {
			return fmt.Errorf("there are %d sets", len(sets))
		}
		return nil
	})
}
