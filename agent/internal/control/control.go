// Package control holds what the controllers share:
// their options, their memory of each object, and the way they write status.
package control

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/regatta-dev/regatta/agent/internal/scaling"
)

// Options lets several objects be reconciled at once, and bounds both a
// reconcile and the wait after one that failed.
func Options(mgr Manager) controller.Options {
	return Measured(mgr, controller.Options{
		MaxConcurrentReconciles: 8,
		ReconciliationTimeout:   time.Minute,
		RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](50*time.Millisecond, 10*time.Second),
	})
}

// Alarm is the earliest time at which a reconcile has more to do. The zero
// value never rings.
type Alarm struct{ at time.Time }

// Set brings the alarm forward to at. The zero time changes nothing.
func (a *Alarm) Set(at time.Time) { a.at = scaling.Earliest(a.at, at) }

// Result ends a reconcile. One that failed is retried with back-off instead.
func (a *Alarm) Result(err error) (reconcile.Result, error) { return RequeueAt(a.at, err) }

// RequeueAt is the Result of an alarm that is set to at.
func RequeueAt(at time.Time, err error) (reconcile.Result, error) {
	if err != nil || at.IsZero() {
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: max(time.Until(at), time.Millisecond)}, nil
}

// Refusal is a run of failures to create something. It has a back-off of its
// own, because any event would cut the controller's short, and it keeps the
// error for a condition to show. The zero value is no failure.
type Refusal struct {
	Err      error
	attempts int
	retry    time.Time
}

// Record takes in the result of an attempt.
func (r *Refusal) Record(err error, alarm *Alarm) {
	if err == nil {
		*r = Refusal{}
		return
	}
	*r = Refusal{Err: err, attempts: r.attempts + 1, retry: time.Now().Add(scaling.Backoff(r.attempts))}
	alarm.Set(r.retry)
}

// Waiting reports whether it is too soon to try again, and if so sets the alarm.
func (r *Refusal) Waiting(alarm *Alarm) bool {
	if time.Now().Before(r.retry) {
		alarm.Set(r.retry)
		return true
	}
	return false
}

// Memory holds a controller's notes on each object, from one reconcile to the
// next. The zero value is empty.
type Memory[T any] struct {
	mu    sync.Mutex
	notes map[types.NamespacedName]*note[T]
}

type note[T any] struct {
	uid   types.UID
	value T
}

// Of returns the notes on an object, which are blank for a UID not seen before.
func (m *Memory[T]) Of(key types.NamespacedName, uid types.UID) *T {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.notes == nil {
		m.notes = map[types.NamespacedName]*note[T]{}
	}
	if n := m.notes[key]; n == nil || n.uid != uid {
		m.notes[key] = &note[T]{uid: uid}
	}
	return &m.notes[key].value
}

// Recall returns the notes on whichever object last had the name, or nil.
func (m *Memory[T]) Recall(key types.NamespacedName) (*T, types.UID) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if n := m.notes[key]; n != nil {
		return &n.value, n.uid
	}
	return nil, ""
}

// Forget drops the notes on an object.
func (m *Memory[T]) Forget(key types.NamespacedName) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.notes, key)
}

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
