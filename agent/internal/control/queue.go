package control

import (
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// Manager is a manager that measures the queues of its controllers.
type Manager interface {
	manager.Manager
	QueueMetrics() workqueue.MetricsProvider
}

// Measured returns the options with a queue that reports to the manager.
func Measured(mgr Manager, options controller.Options) controller.Options {
	options.NewQueue = func(name string, limiter workqueue.TypedRateLimiter[reconcile.Request]) workqueue.TypedRateLimitingInterface[reconcile.Request] {
		return priorityqueue.New(name, func(o *priorityqueue.Opts[reconcile.Request]) {
			o.Log, o.RateLimiter, o.MetricProvider = mgr.GetLogger().WithValues("controller", name), limiter, mgr.QueueMetrics()
		})
	}
	return options
}
