package agent

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	autoscalingv1 "github.com/regatta-dev/regatta/agent/api/autoscaling/v1"
	multiclusterv1 "github.com/regatta-dev/regatta/agent/api/multicluster/v1"
	"github.com/regatta-dev/regatta/agent/internal/budget"
	"github.com/regatta-dev/regatta/agent/internal/events"
	"github.com/regatta-dev/regatta/agent/internal/servers"
)

// minLeaseDuration leaves room for the renewals, which come at an eighth of the lease.
const minLeaseDuration = 2 * time.Second

// addManager sets up the clients, the caches and the election.
func (a *agent) addManager(context.Context) error {
	if a.cfg.LeaseDuration < minLeaseDuration {
		return fmt.Errorf("the lease duration is %s, and must be at least %s", a.cfg.LeaseDuration, minLeaseDuration)
	}
	log := logr.FromSlogHandler(a.log.Handler())
	ctrl.SetLogger(log)
	klog.SetLogger(log)

	kube, err := a.kubeConfig()
	if err != nil {
		return err
	}
	scheme := runtime.NewScheme()
	kinds := runtime.NewSchemeBuilder(clientgoscheme.AddToScheme, agonesv1.AddToScheme, autoscalingv1.AddToScheme, multiclusterv1.AddToScheme)
	if err := kinds.AddToScheme(scheme); err != nil {
		return fmt.Errorf("register kinds: %w", err)
	}
	mgr, err := ctrl.NewManager(kube, ctrl.Options{
		Scheme:                        scheme,
		Cache:                         cacheOptions(),
		Metrics:                       metricsserver.Options{BindAddress: "0"}, // served with the probes instead
		LeaderElection:                true,
		LeaderElectionNamespace:       a.cfg.Namespace,
		LeaderElectionID:              a.cfg.ServiceName,
		LeaderElectionReleaseOnCancel: true,
		LeaseDuration:                 &a.cfg.LeaseDuration,
		// A leader that cannot renew stops while its lease still has time to run.
		RenewDeadline: new(a.cfg.LeaseDuration * 5 / 8),
		RetryPeriod:   new(min(a.cfg.LeaseDuration/8, time.Second)),
	})
	if err != nil {
		return err
	}
	if a.direct, err = client.New(kube, client.Options{Scheme: scheme, Mapper: mgr.GetRESTMapper(), HTTPClient: mgr.GetHTTPClient()}); err != nil {
		return err
	}
	if a.store, err = servers.New(kube); err != nil {
		return err
	}
	a.mgr = &caughtUpManager{Manager: mgr, store: a.store}
	a.events = events.NewSink(a.direct, scheme, a.cfg.EventRate, a.log)
	return errors.Join(mgr.Add(a.store), mgr.Add(a.events))
}

func (a *agent) kubeConfig() (cfg *rest.Config, err error) {
	if a.cfg.Kubeconfig == "" {
		if cfg, err = rest.InClusterConfig(); err != nil {
			return nil, fmt.Errorf("outside a cluster, give a kubeconfig: %w", err)
		}
	} else if cfg, err = clientcmd.BuildConfigFromFlags("", a.cfg.Kubeconfig); err != nil {
		return nil, fmt.Errorf("read the kubeconfig: %w", err)
	}
	cfg.UserAgent = "regatta-agent/" + a.cfg.Version
	// Worker counts bound the agent's requests, and the API server's own fairness does the rest.
	cfg.QPS = -1
	return cfg, nil
}

// cacheOptions caches only the objects, and only the parts of them, that the agent reads.
func cacheOptions() cache.Options {
	return cache.Options{
		DefaultTransform: cache.TransformStripManagedFields(),
		ByObject: map[client.Object]cache.ByObject{
			&corev1.Pod{}: {
				Label: labels.SelectorFromSet(labels.Set{agonesv1.LabelRole: agonesv1.RoleGameServer}),
				Transform: trim(func(pod *corev1.Pod) {
					pod.Spec = corev1.PodSpec{NodeName: pod.Spec.NodeName, ServiceAccountName: pod.Spec.ServiceAccountName}
				}),
			},
			&corev1.Node{}: {Transform: trim(func(node *corev1.Node) {
				node.Status = corev1.NodeStatus{Addresses: node.Status.Addresses, Conditions: node.Status.Conditions}
			})},
			&policyv1.PodDisruptionBudget{}: {Field: fields.OneTermEqualSelector("metadata.name", budget.Name)},
		},
	}
}

func trim[T client.Object](cut func(T)) func(any) (any, error) {
	return func(cached any) (any, error) {
		if obj, ok := cached.(T); ok {
			obj.SetManagedFields(nil)
			cut(obj)
		}
		return cached, nil
	}
}

// caughtUpManager starts what only the leader runs once the store holds every write
// of the leader before it. Ports and request ids rest on that.
type caughtUpManager struct {
	ctrl.Manager
	store *servers.Store

	once sync.Once
	err  error
}

func (m *caughtUpManager) Add(runnable manager.Runnable) error {
	if r, ok := runnable.(manager.LeaderElectionRunnable); ok && !r.NeedLeaderElection() {
		return m.Manager.Add(runnable)
	}
	return m.Manager.Add(manager.RunnableFunc(func(ctx context.Context) error {
		m.once.Do(func() { m.err = m.store.CatchUp(ctx) })
		if m.err != nil {
			return fmt.Errorf("catch up as the new leader: %w", m.err)
		}
		return runnable.Start(ctx)
	}))
}
