// Package budget keeps a disruption budget in every namespace that has servers,
// so that a drain waits for their matches.
package budget

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	"github.com/regatta-dev/regatta/agent/internal/control"
	"github.com/regatta-dev/regatta/agent/internal/servers"
)

// Name is the name of the budget in each namespace.
const Name = "agones-gameserver-safe-to-evict-false"

type reconciler struct {
	client client.Client

	mu         sync.Mutex
	population map[string]int // servers by namespace; no entry is 0
}

// Add registers the controller.
func Add(mgr control.Manager, store *servers.Store) error {
	r := &reconciler{client: mgr.GetClient(), population: map[string]int{}}
	return ctrl.NewControllerManagedBy(mgr).
		Named("budget").
		WithOptions(control.Measured(mgr, controller.Options{})).
		For(&policyv1.PodDisruptionBudget{}).
		WatchesRawSource(store.Source(r.count)).
		Complete(r)
}

// count asks for a reconcile when a namespace gets its first server.
func (r *reconciler) count(old, latest *agonesv1.GameServer) []ctrl.Request {
	r.mu.Lock()
	defer r.mu.Unlock()
	namespace := cmp.Or(latest, old).Namespace
	switch {
	case old == nil:
		r.population[namespace]++
		if r.population[namespace] == 1 {
			return []ctrl.Request{{NamespacedName: client.ObjectKey{Namespace: namespace, Name: Name}}}
		}
	case latest == nil:
		r.population[namespace]--
		if r.population[namespace] == 0 {
			delete(r.population, namespace)
		}
	}
	return nil
}

func (r *reconciler) hasServers(namespace string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.population[namespace] > 0
}

// Reconcile creates or repairs one budget. It removes none: a budget over no Pods
// costs nothing, and is in place before the next server is.
func (r *reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	if !r.hasServers(request.Namespace) {
		return ctrl.Result{}, nil
	}
	budget := &policyv1.PodDisruptionBudget{ObjectMeta: metav1.ObjectMeta{Namespace: request.Namespace, Name: Name}}
	_, err := controllerutil.CreateOrUpdate(ctx, r.client, budget, func() error {
		budget.Spec = policyv1.PodDisruptionBudgetSpec{
			MaxUnavailable: new(intstr.FromString("0%")),
			Selector:       &metav1.LabelSelector{MatchLabels: map[string]string{agonesv1.LabelSafeToEvict: "false"}},
		}
		return nil
	})
	// After a lost race, the winner's event brings the next reconcile.
	if err != nil && !apierrors.IsAlreadyExists(err) && !apierrors.IsConflict(err) && !apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		return ctrl.Result{}, fmt.Errorf("keep the disruption budget of namespace %s: %w", request.Namespace, err)
	}
	return ctrl.Result{}, nil
}
