package matches

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	"github.com/regatta-dev/regatta/agent/internal/informer"
)

// Add returns a recorder that follows the manager's sets, and records while it leads.
func Add(ctx context.Context, mgr manager.Manager, o Options) (*Recorder, error) {
	r := New(o)
	sets, err := informer.Follow(ctx, mgr.GetCache(), &agonesv1.GameServerSet{}, r.builds.observe)
	if err != nil {
		return nil, err
	}
	return r, mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
		pods, err := informer.Follow(ctx, mgr.GetCache(), &corev1.Pod{}, r.observePod)
		if err != nil && ctx.Err() == nil {
			return err
		}
		if ctx.Err() != nil || !toolscache.WaitForCacheSync(ctx.Done(), sets, pods) {
			return nil //nolint:nilerr // the end of ctx is no failure
		}
		return r.Start(ctx)
	}))
}
