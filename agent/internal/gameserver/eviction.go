package gameserver

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	"github.com/regatta-dev/regatta/agent/internal/census"
	"github.com/regatta-dev/regatta/agent/internal/control"
	"github.com/regatta-dev/regatta/agent/internal/servers"
)

// conflictRecheck is how long the cache gets to show the version of a Pod that a write lost to.
const conflictRecheck = 200 * time.Millisecond

// applyEviction tells the node autoscalers and the disruption budget what they
// may evict, where the template has not.
func applyEviction(pod *corev1.Pod, safe agonesv1.EvictionSafe) {
	if _, set := pod.Annotations[agonesv1.PodAnnotationSafeToEvict]; !set {
		pod.Annotations[agonesv1.PodAnnotationSafeToEvict] = strconv.FormatBool(safe == agonesv1.EvictionSafeAlways)
	}
	if _, set := pod.Labels[agonesv1.LabelSafeToEvict]; !set {
		pod.Labels[agonesv1.LabelSafeToEvict] = strconv.FormatBool(safe != agonesv1.EvictionSafeNever)
	}
	if exposedToKarpenter(pod) {
		pod.Annotations[agonesv1.PodAnnotationDoNotDisrupt] = "true"
	}
}

// exposedToKarpenter reports whether the cluster autoscaler is told to spare a Pod, and Karpenter is told nothing.
func exposedToKarpenter(pod *corev1.Pod) bool {
	_, told := pod.Annotations[agonesv1.PodAnnotationDoNotDisrupt]
	return !told && pod.Annotations[agonesv1.PodAnnotationSafeToEvict] == "false"
}

// holdsDrainInVain reports whether a Pod runs on without its game, which will not return.
func holdsDrainInVain(pod *corev1.Pod) bool {
	exit := gameStatus(pod).State.Terminated
	return exit != nil && !restarts(pod, exit) && !finished(pod)
}

// keptForInspection reports whether a server has failed, and no set is about to delete it.
func keptForInspection(gs *agonesv1.GameServer) bool {
	return gs != nil && (gs.Kept() || gs.Status.State.Failed() && !gs.Terminating() && census.SetOf(gs) == nil)
}

// windsDown reports whether a Pod is stopping by itself, because all its containers have for good.
func windsDown(pod *corev1.Pod) bool {
	containers := pod.Status.ContainerStatuses
	return len(containers) > 0 && !slices.ContainsFunc(containers, func(c corev1.ContainerStatus) bool {
		return c.State.Terminated == nil || restarts(pod, c.State.Terminated)
	})
}

// reviseEviction returns a server's running Pod with the eviction settings that it should have now.
func reviseEviction(gs *agonesv1.GameServer, pod *corev1.Pod) *corev1.Pod {
	want := pod.DeepCopy()
	switch {
	case pod.DeletionTimestamp != nil || finished(pod):
	case gs.Kept():
		// Its replacement may need its room, its ports or its quota. A Pod that has passed its
		// deadline is stopped, keeps its logs, and holds up no drain.
		if !windsDown(pod) {
			want.Spec.ActiveDeadlineSeconds = new(int64(1))
		}
	case keptForInspection(gs) && holdsDrainInVain(pod):
		metav1.SetMetaDataLabel(&want.ObjectMeta, agonesv1.LabelSafeToEvict, "true")
		metav1.SetMetaDataAnnotation(&want.ObjectMeta, agonesv1.PodAnnotationSafeToEvict, "true")
		delete(want.Annotations, agonesv1.PodAnnotationDoNotDisrupt)
	case exposedToKarpenter(pod):
		want.Annotations[agonesv1.PodAnnotationDoNotDisrupt] = "true"
	}
	return want
}

// evictionMarker revises the eviction settings of running Pods. After a takeover that
// is every Pod, so it has one worker of its own, and no server waits behind it.
type evictionMarker struct {
	client client.Client
	store  *servers.Store
}

func (k evictionMarker) add(mgr control.Manager) error {
	mayNeedRevising := predicate.NewPredicateFuncs(func(pod client.Object) bool {
		return exposedToKarpenter(pod.(*corev1.Pod)) || holdsDrainInVain(pod.(*corev1.Pod))
	})
	return ctrl.NewControllerManagedBy(mgr).
		Named("eviction").
		WithOptions(control.Measured(mgr, controller.Options{MaxConcurrentReconciles: 1})).
		For(&corev1.Pod{}, builder.WithPredicates(mayNeedRevising)).
		WatchesRawSource(k.store.Source(func(_, latest *agonesv1.GameServer) []ctrl.Request {
			if !keptForInspection(latest) {
				return nil
			}
			return []ctrl.Request{{NamespacedName: servers.Key(latest)}}
		})).
		Complete(k)
}

// Reconcile revises one Pod.
func (k evictionMarker) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	var pod corev1.Pod
	if err := k.client.Get(ctx, request.NamespacedName, &pod, client.UnsafeDisableDeepCopy); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	gs, ok := k.store.Get(request.NamespacedName)
	if !ok || !metav1.IsControlledBy(&pod, gs) {
		return ctrl.Result{}, nil
	}
	want := reviseEviction(gs, &pod)
	if maps.Equal(want.Labels, pod.Labels) && maps.Equal(want.Annotations, pod.Annotations) &&
		ptr.Equal(want.Spec.ActiveDeadlineSeconds, pod.Spec.ActiveDeadlineSeconds) {
		return ctrl.Result{}, nil
	}
	// The version guards against a new Pod of the same name, and a user's edit.
	switch err := k.client.Patch(ctx, want, client.MergeFromWithOptions(&pod, client.MergeFromWithOptimisticLock{})); {
	case apierrors.IsConflict(err): // the change that won may be one that wakes no reconcile
		return ctrl.Result{RequeueAfter: conflictRecheck}, nil
	case client.IgnoreNotFound(err) != nil:
		return ctrl.Result{}, fmt.Errorf("revise the eviction settings of Pod %s: %w", request.NamespacedName, err)
	default:
		return ctrl.Result{}, nil
	}
}
