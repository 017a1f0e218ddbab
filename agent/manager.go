package agent

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrlconfig "sigs.k8s.io/controller-runtime/pkg/config"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	autoscalingv1 "github.com/regatta-dev/regatta/agent/api/autoscaling/v1"
	multiclusterv1 "github.com/regatta-dev/regatta/agent/api/multicluster/v1"
	"github.com/regatta-dev/regatta/agent/internal/budget"
	"github.com/regatta-dev/regatta/agent/internal/events"
	"github.com/regatta-dev/regatta/agent/internal/gameserver"
	"github.com/regatta-dev/regatta/agent/internal/servers"
)

// addManager sets up the clients, the caches and the election.
func (a *agent) addManager(context.Context) error {
	kube, err := a.kubeConfig()
	if err != nil {
		return err
	}
	scheme := newScheme()
	mgr, err := ctrl.NewManager(kube, ctrl.Options{
		Scheme:  scheme,
		Cache:   cacheOptions(),
		Metrics: metricsserver.Options{BindAddress: "0"}, // served with the probes instead
		// The names are unique within an agent, and the next one in the process uses them again.
		Controller: ctrlconfig.Controller{SkipNameValidation: new(true)},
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
	if a.election, err = a.newElection(kube); err != nil {
		return err
	}
	a.mgr = &splitManager{Manager: mgr, queues: a.meters.Queues, elected: make(chan struct{})}
	a.events = events.NewSink(a.direct, scheme, a.cfg.EventRate, a.log)
	return errors.Join(mgr.Add(a.store), mgr.Add(a.events))
}

func newScheme() *runtime.Scheme {
	scheme := runtime.NewScheme()
	kinds := runtime.NewSchemeBuilder(clientgoscheme.AddToScheme, agonesv1.AddToScheme, autoscalingv1.AddToScheme, multiclusterv1.AddToScheme)
	utilruntime.Must(kinds.AddToScheme(scheme))
	return scheme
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
	// Worker counts bound the agent's requests, and its chart gives it a priority level of its own.
	cfg.QPS = -1
	cfg.Wrap(a.meters.Requests.Wrap)
	return cfg, nil
}

// cacheOptions caches only the objects, and only the parts of them, that the agent reads.
func cacheOptions() cache.Options {
	return cache.Options{
		DefaultTransform: cache.TransformStripManagedFields(),
		ByObject: map[client.Object]cache.ByObject{
			&corev1.Pod{}: {
				Label:     labels.SelectorFromSet(labels.Set{agonesv1.LabelRole: agonesv1.RoleGameServer}),
				Transform: trim(gameserver.TrimPod),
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
