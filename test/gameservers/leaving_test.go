package gameservers_test

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	"github.com/regatta-dev/regatta/test/internal/rig"
)

func safeToEvict(safe agonesv1.EvictionSafe) option {
	return func(_ *metav1.ObjectMeta, spec *agonesv1.GameServerSpec) {
		spec.Eviction = &agonesv1.Eviction{Safe: safe}
	}
}

func TestNobodyJoinsAMatchWhoseGameIsStillStopping(t *testing.T) {
	t.Parallel()
	patient := withPod(func(pod *corev1.PodSpec) { pod.TerminationGracePeriodSeconds = new(int64(600)) })
	for name, stop := range map[string]func(place) error{
		"deleted": func(p place) error { return p.Delete(p.t.Context(), p.pod("match")) },
		"evicted": func(p place) error {
			return p.Clientset.PolicyV1().Evictions(p.ns).Evict(p.t.Context(), &policyv1.Eviction{ObjectMeta: p.meta("match")})
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newPlace(t)
			p.server("match", safeToEvict(agonesv1.EvictionSafeAlways), behaving(rig.StopAfter, "never"), patient)
			address := p.await("match", agonesv1.StateReady).Status.Address
			_, err := p.ask(agonesv1.StateReady, "first")
			p.must(err)
			p.awaitOffer(agonesv1.StateAllocated, address)

			p.must(stop(p))
			p.awaitOffer(agonesv1.StateAllocated, "")
			if got, err := p.ask(agonesv1.StateReady, "first"); !apierrors.HasStatusCause(err, "ALLOCATION_ENDED") {
				t.Errorf("the repeat got %q, %v; want ALLOCATION_ENDED", got.GameServerName, err)
			}
			p.await("match", agonesv1.StateAllocated)
			p.must(p.Delete(t.Context(), p.pod("match"), client.GracePeriodSeconds(0)))
		})
	}
}

func TestAServerMarkedForPreemptionIsWithheldUntilItIsSpared(t *testing.T) {
	t.Parallel()
	p := newPlace(t)
	p.server("world")
	address := p.await("world", agonesv1.StateReady).Status.Address
	mark := func(status string) {
		// Kubernetes takes off a mark that is two minutes old, or has no time.
		patch := fmt.Appendf(nil, `{"status":{"conditions":[{"type":"DisruptionTarget","status":%q,"reason":"PreemptionByScheduler","lastTransitionTime":%q}]}}`,
			status, time.Now().Format(time.RFC3339))
		p.must(p.Status().Patch(t.Context(), p.pod("world"), client.RawPatch(types.StrategicMergePatchType, patch)))
	}
	mark("True")
	p.awaitOffer(agonesv1.StateReady, "")
	mark("False")
	p.awaitOffer(agonesv1.StateReady, address)
}
