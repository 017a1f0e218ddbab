package servers

import (
	"context"
	"math"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
)

// Start keeps the store current until ctx ends.
func (s *Store) Start(ctx context.Context) error {
	from := &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error) {
			return s.api.list(ctx, opts)
		},
		WatchFuncWithContext: s.api.watch,
	}
	cache.NewReflectorWithOptions(from, &agonesv1.GameServer{}, &feed{store: s}, cache.ReflectorOptions{
		Name: "gameservers",
		// Allocation rests on this view, so it returns soon after the API server does.
		Backoff: &wait.Backoff{Duration: 200 * time.Millisecond, Factor: 2, Jitter: 1, Cap: 2 * time.Second, Steps: math.MaxInt},
	}).RunWithContext(ctx)
	return nil
}

// NeedLeaderElection is false: every replica serves sidecars from the store.
func (*Store) NeedLeaderElection() bool { return false }

// CatchUp returns once the store holds all that was stored before the call.
func (s *Store) CatchUp(ctx context.Context) error {
	const pageSize = 500
	var all []*agonesv1.GameServer
	for opts := (metav1.ListOptions{Limit: pageSize}); ; {
		page, err := s.api.list(ctx, opts)
		if err != nil {
			return err
		}
		for i := range page.Items {
			// A copy, so that one surviving server does not hold its whole page in memory.
			all = append(all, new(page.Items[i]))
		}
		opts.Continue = page.Continue
		if opts.Continue == "" {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.listed(all, page.ResourceVersion)
			return nil
		}
	}
}

// Source feeds a controller with the requests that keys derives from each change.
// It is called as a subscriber is; see Subscribe.
func (s *Store) Source(keys func(old, latest *agonesv1.GameServer) []reconcile.Request) source.Source {
	return source.Func(func(_ context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
		s.Subscribe(func(old, latest *agonesv1.GameServer) {
			for _, request := range keys(old, latest) {
				queue.Add(request)
			}
		})
		return nil
	})
}

// feed adapts the store to the untyped interface that a reflector writes to.
type feed struct {
	store *Store
	// reached is the last version that the reflector delivered.
	reached string
}

func (f *feed) Add(obj any) error    { return f.event(obj, f.store.changed) }
func (f *feed) Update(obj any) error { return f.event(obj, f.store.changed) }
func (f *feed) Delete(obj any) error { return f.event(obj, f.store.deleted) }
func (*feed) Resync() error          { return nil }

func (f *feed) event(obj any, apply func(*agonesv1.GameServer)) error {
	gs := obj.(*agonesv1.GameServer) // the reflector has checked
	f.store.mu.Lock()
	defer f.store.mu.Unlock()
	apply(gs)
	f.reached = gs.ResourceVersion
	return nil
}

func (f *feed) Replace(objects []any, version string) error {
	all := make([]*agonesv1.GameServer, len(objects))
	for i, obj := range objects {
		all[i] = obj.(*agonesv1.GameServer)
	}
	f.store.mu.Lock()
	defer f.store.mu.Unlock()
	if newer(f.reached, version) {
		// A reflector goes back in time only when the cluster's etcd was restored.
		f.store.reset()
	}
	f.store.listed(all, version)
	if f.reached == "" {
		close(f.store.synced)
	}
	f.reached = version
	return nil
}
