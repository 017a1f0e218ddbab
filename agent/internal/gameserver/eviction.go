package gameserver

import (
	"context"
	"fmt"
	"maps"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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

// keptForInspection reports whether a server has failed, and no set will delete it.
func keptForInspection(gs *agonesv1.GameServer) bool {
	return gs != nil && gs.Status.State.Failed() && !gs.Terminating() && census.SetOf(gs) == nil
}

// reviseEviction returns a server's running Pod with the eviction settings that it should have now.
func reviseEviction(gs *agonesv1.GameServer, pod *corev1.Pod) *corev1.Pod {
	want := pod.DeepCopy()
	switch {
	case pod.DeletionTimestamp != nil || finished(pod):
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
	if maps.Equal(want.Labels, pod.Labels) && maps.Equal(want.Annotations, pod.Annotations) {
		return ctrl.Result{}, nil
	}
	// The version guards against a new Pod of the same name, and a user's edit.
	patch := client.MergeFromWithOptions(&pod, client.MergeFromWithOptimisticLock{})
	if err := k.client.Patch(ctx, want, patch); client.IgnoreNotFound(err) != nil && !apierrors.IsConflict(err) {
		return ctrl.Result{}, fmt.Errorf("revise the eviction settings of Pod %s: %w", request.NamespacedName, err)
	}
	return ctrl.Result{}, nil // after a conflict, the change that won brings the next reconcile
}
