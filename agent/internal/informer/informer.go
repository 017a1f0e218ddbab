// Package informer gives the changes in a cache the shape that the server store gives its own.
package informer

import (
	"context"
	"fmt"

	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Follow calls observe for every object of a kind, and then for every change. A nil old is an
// addition and a nil latest a removal; otherwise both have one UID. The function that it
// returns reports whether observe has seen every object that existed at the start.
func Follow[T client.Object](ctx context.Context, from cache.Informers, kind T, observe func(old, latest T)) (func() bool, error) {
	informer, err := from.GetInformer(ctx, kind)
	if err != nil {
		return nil, fmt.Errorf("watch %T: %w", kind, err)
	}
	var absent T
	handler, err := informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		AddFunc: func(added any) { observe(absent, added.(T)) },
		UpdateFunc: func(before, after any) {
			old, latest := before.(T), after.(T)
			if old.GetUID() != latest.GetUID() { // it was replaced while the watch was down
				observe(old, absent)
				old = absent
			}
			observe(old, latest)
		},
		DeleteFunc: func(removed any) {
			if missed, ok := removed.(toolscache.DeletedFinalStateUnknown); ok {
				removed = missed.Obj
			}
			if last, ok := removed.(T); ok {
				observe(last, absent)
			}
		},
	})
	if err != nil {
		return nil, fmt.Errorf("watch %T: %w", kind, err)
	}
	return handler.HasSynced, nil
}
