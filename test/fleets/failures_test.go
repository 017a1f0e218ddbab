package fleets_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	"github.com/regatta-dev/regatta/test/internal/rig"
)

// setQuota limits one resource, and returns once the limit is enforced.
func (f *fleet) setQuota(resource string, limit int) {
	f.t.Helper()
	cluster().Apply(f.t, f.namespace, fmt.Sprintf(`{apiVersion: v1, kind: ResourceQuota, metadata: {name: limit}, spec: {hard: {%q: "%d"}}}`, resource, limit))
	rig.Eventually(f.t, func() error {
		quota, err := cluster().Clientset.CoreV1().ResourceQuotas(f.namespace).Get(f.t.Context(), "limit", metav1.GetOptions{})
		if err == nil && (len(quota.Status.Used) == 0 || !equality.Semantic.DeepEqual(quota.Status.Hard, quota.Spec.Hard)) {
			return fmt.Errorf("the quota's status is %+v", quota.Status)
		}
		return err
	})
}

func wantMention(t *testing.T, message, text string) {
	t.Helper()
	if !strings.Contains(message, text) {
		t.Errorf("the message %q does not mention %q", message, text)
	}
}

func TestAQuotaOnPodsIsNamedAndOutlasted(t *testing.T) {
	t.Parallel()
	f := noFleetYet(t)
	f.setQuota("pods", 5)
	f.create(50)
	f.awaitCount(5, ready)
	wantMention(t, f.awaitCondition("ReplicaFailure=True/"+agonesv1.CauseQuotaExceeded), "exceeded quota")

	f.awaitCount(45, func(gs *agonesv1.GameServer) bool { return gs.Reason().Cause == agonesv1.CauseQuotaExceeded })
	refused := f.mark()
	rig.Consistently(t, quiet, func() error { return f.count(50, live) })
	if writes := f.mark() - refused; writes > 45 {
		t.Errorf("45 refused servers were written %d times while they waited", writes)
	}

	f.setQuota("pods", 50)
	f.await(counts{Ready: 50})
	f.awaitCondition("ReplicaFailure=False")
	f.wantCreated(50)
}

func TestAQuotaOnServersIsNamedAndOutlasted(t *testing.T) {
	t.Parallel()
	const resource = "count/gameservers.agones.dev"
	f := noFleetYet(t)
	f.setQuota(resource, 2)
	f.create(4)
	f.await(counts{Ready: 2})
	wantMention(t, f.awaitCondition("ReplicaFailure=True/CreateFailed"), "exceeded quota")
	f.setQuota(resource, 4)
	f.await(counts{Ready: 4})
	f.awaitCondition("ReplicaFailure=False")
}

func TestABuildThatAlwaysCrashesBacksOffAndRecoversUnaided(t *testing.T) {
	t.Parallel()
	// The game crashes unless the test reaches it first, as if a database it needs were down.
	f := newFleet(t, 6, build("v0", rig.ReadyAfter, "never"))
	crashAll := func() {
		for _, name := range f.names(inState(agonesv1.StateScheduled)) {
			patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"metadata":{"annotations":{%q:"3"}}}`, rig.Exit))
			pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: f.namespace, Name: name}}
			must(t, client.IgnoreNotFound(cluster().Patch(t.Context(), pod, patch)))
		}
	}
	rig.Eventually(t, func() error {
		crashAll()
		obj := f.get()
		_, err := holds(obj.Status.Conditions, obj.Generation, "ReplicaFailure=True/CrashLoop")
		return err
	})
	wantMention(t, f.awaitCondition("Stalled=True/CrashLoop"), agonesv1.CauseCrashed)
	f.awaitEvent(agonesv1.ReasonCrashLoop, agonesv1.CauseCrashed)

	began, looping := time.Now(), f.mark()
	rig.Consistently(t, 2*quiet, func() error { crashAll(); return nil })
	if created, seconds := f.createdSince(looping), int(time.Since(began).Seconds()); created > 1+seconds/2 {
		t.Errorf("%d servers were created in %d s of back-off", created, seconds)
	}

	rig.Eventually(t, func() error {
		for _, pod := range f.pods() {
			if pod.Annotations[rig.Exit] == "" && pod.Annotations[rig.Call] == "" {
				f.direct(rig.Call, "Ready", pod.Name)
			}
		}
		return f.has(counts{Ready: 6})
	})
	f.awaitCondition("ReplicaFailure=False")
	f.awaitCondition("Stalled=False")
}

func TestARareCrashSlowsNothing(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 10)
	f.await(counts{Ready: 10})
	originals := f.names()
	isReplacement := func(gs *agonesv1.GameServer) bool { return !slices.Contains(originals, gs.Name) }
	f.direct(rig.Exit, "1", originals[:4]...)
	f.awaitCount(4, ready, isReplacement)

	unlucky := f.names(isReplacement)[0]
	f.direct(rig.Exit, "1", unlucky)
	f.awaitCount(0, func(gs *agonesv1.GameServer) bool { return gs.Name == unlucky })
	f.await(counts{Ready: 10})
	f.wantCreated(15)
	if loops := f.events(agonesv1.ReasonCrashLoop); len(loops) > 0 {
		t.Errorf("the set backed off: %s", loops[0].Message)
	}
}

func TestAPodThatFailsBeforeItStartsIsReplaced(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 1, build("v0", rig.Pull, "never"))
	wantMention(t, f.awaitCondition("ReplicaFailure=True/"+agonesv1.CauseImagePullFailed), "registry.example/game:v0")
	first := f.names()[0]
	f.direct(rig.Fail, "OutOfcpu", first)
	f.awaitCount(1, live, func(gs *agonesv1.GameServer) bool { return gs.Name != first })
	f.awaitCount(1)
}

func TestAMissingServiceAccountIsNamedOnTheFleet(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 1, func(f *agonesv1.Fleet) { f.Spec.Template.Spec.Template.Spec.ServiceAccountName = "absent" })
	wantMention(t, f.awaitCondition("ReplicaFailure=True"), "absent")
	f.kubectl("create", "serviceaccount", "absent")
	f.await(counts{Ready: 1})
	f.awaitCondition("ReplicaFailure=False")
}
