package fleets_test

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	"github.com/regatta-dev/regatta/test/internal/rig"
)

// population is a namespace's servers, by name.
type population map[string]*agonesv1.GameServer

type filter = func(*agonesv1.GameServer) bool

func inState(state agonesv1.GameServerState) filter {
	return func(gs *agonesv1.GameServer) bool { return gs.Status.State == state && gs.DeletionTimestamp == nil }
}

func ready(gs *agonesv1.GameServer) bool     { return inState(agonesv1.StateReady)(gs) }
func allocated(gs *agonesv1.GameServer) bool { return inState(agonesv1.StateAllocated)(gs) }
func live(gs *agonesv1.GameServer) bool      { return gs.Live() }

func ofBuild(name string) filter {
	return func(gs *agonesv1.GameServer) bool { return gs.Labels[buildLabel] == name }
}

func onNode(name string) filter {
	return func(gs *agonesv1.GameServer) bool { return gs.Status.NodeName == name }
}

// where returns the servers that pass every filter, by name.
func (p population) where(filters ...filter) []*agonesv1.GameServer {
	servers := slices.SortedFunc(maps.Values(p), func(a, b *agonesv1.GameServer) int { return cmp.Compare(a.Name, b.Name) })
	return slices.DeleteFunc(servers, func(gs *agonesv1.GameServer) bool {
		return slices.ContainsFunc(filters, func(passes filter) bool { return !passes(gs) })
	})
}

// history is every change of a namespace's servers, so that a test can check
// what held at every instant, and not only when it happened to look.
type history struct {
	mu      sync.Mutex
	changes []change
	latest  map[string]string // resource version, by name
}

type change struct {
	kind   watch.EventType
	server *agonesv1.GameServer
}

func record(t *testing.T, namespace string) *history {
	t.Helper()
	var none agonesv1.GameServerList
	must(t, cluster().List(t.Context(), &none, client.InNamespace(namespace)))
	watcher, err := watchtools.NewRetryWatcherWithContext(t.Context(), none.ResourceVersion, &cache.ListWatch{
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			return cluster().Watch(ctx, &agonesv1.GameServerList{}, &client.ListOptions{Namespace: namespace, Raw: &options})
		},
	})
	must(t, err)
	h := &history{latest: map[string]string{}}
	var recording sync.WaitGroup
	t.Cleanup(recording.Wait)
	recording.Go(func() {
		for event := range watcher.ResultChan() {
			if gs, ok := event.Object.(*agonesv1.GameServer); ok {
				h.add(change{event.Type, gs})
			}
		}
	})
	return h
}

func (h *history) add(c change) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.changes = append(h.changes, c)
	h.latest[c.server.Name] = c.server.ResourceVersion
	if c.kind == watch.Deleted {
		delete(h.latest, c.server.Name)
	}
}

// size is the number of servers, as far as the history has come.
func (h *history) size() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return len(h.latest)
}

// past returns every change so far, once the history has caught up with the cluster.
func (f *fleet) past() (changes []change) {
	f.t.Helper()
	rig.Eventually(f.t, func() error {
		stored := map[string]string{}
		for _, gs := range f.servers() {
			stored[gs.Name] = gs.ResourceVersion
		}
		f.history.mu.Lock()
		defer f.history.mu.Unlock()
		if !maps.Equal(stored, f.history.latest) {
			return fmt.Errorf("the watch of namespace %s is behind", f.namespace)
		}
		changes = f.history.changes
		return nil
	})
	return changes
}

// mark names the present, for createdSince and extremes.
func (f *fleet) mark() int { return len(f.past()) }

func (f *fleet) createdSince(mark int) (created int) {
	f.t.Helper()
	for _, c := range f.past()[mark:] {
		if c.kind == watch.Added {
			created++
		}
	}
	return created
}

func (f *fleet) wantCreated(want int) {
	f.t.Helper()
	if got := f.createdSince(0); got != want {
		f.t.Errorf("%d servers were created, want %d", got, want)
	}
}

// extremes returns the fewest and most servers that passed the filters at any instant since the mark.
func (f *fleet) extremes(mark int, filters ...filter) (fewest, most int) {
	f.t.Helper()
	servers, seen := population{}, []int{0}
	for _, c := range f.past() {
		servers[c.server.Name] = c.server
		if c.kind == watch.Deleted {
			delete(servers, c.server.Name)
		}
		seen = append(seen, len(servers.where(filters...)))
	}
	return slices.Min(seen[mark:]), slices.Max(seen[mark:])
}
