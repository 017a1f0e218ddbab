package kubelet

import (
	"context"
	"fmt"
	"log/slog"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
)

// Config is what one cluster's nodes share.
type Config struct {
	Client   *Client
	Runtimes map[string]Runtime // by the value of KindLabel
	LogPort  int32              // where the API server asks for container logs
	Version  string             // shown as the kubelet's
	Log      *slog.Logger
}

// pool serves every Node that has KindLabel, from one watch of Nodes and one of Pods.
type pool struct {
	Config
	pods    cache.Store
	running sync.WaitGroup

	mu      sync.Mutex
	nodes   map[string]*node
	workers map[types.UID]*worker
	joined  int
}

// Run serves the cluster's nodes until ctx ends, and then kills their containers.
func Run(ctx context.Context, config Config) error {
	nodes := config.Client.informer("nodes", &corev1.Node{}, func(o *metav1.ListOptions) { o.LabelSelector = KindLabel })
	pods := config.Client.informer("pods", &corev1.Pod{}, func(o *metav1.ListOptions) { o.FieldSelector = "spec.nodeName!=" })
	p := &pool{Config: config, pods: pods.GetStore(), nodes: map[string]*node{}, workers: map[types.UID]*worker{}}
	if _, err := nodes.AddEventHandler(handler(&p.mu, func(n *corev1.Node) { p.nodeChanged(ctx, n) }, p.nodeRemoved)); err != nil {
		return fmt.Errorf("watch nodes: %w", err)
	}
	if _, err := pods.AddEventHandler(handler(&p.mu, p.podChanged, p.podRemoved)); err != nil {
		return fmt.Errorf("watch pods: %w", err)
	}
	p.running.Go(func() { nodes.RunWithContext(ctx) })
	p.running.Go(func() { pods.RunWithContext(ctx) })
	p.running.Wait()
	return nil
}

func (c *Client) informer(resource string, kind runtime.Object, narrow func(*metav1.ListOptions)) cache.SharedInformer {
	return cache.NewSharedInformer(cache.NewFilteredListWatchFromClient(c.RESTClient(), resource, metav1.NamespaceAll, narrow), kind, 0)
}

// handler calls changed and removed under mu. An object that was replaced
// while the watch was down counts as removed, then added.
func handler[T metav1.Object](mu *sync.Mutex, changed, removed func(T)) cache.ResourceEventHandler {
	call := func(handle func(T), object any) {
		if tombstone, ok := object.(cache.DeletedFinalStateUnknown); ok {
			object = tombstone.Obj
		}
		mu.Lock()
		defer mu.Unlock()
		handle(object.(T))
	}
	return cache.ResourceEventHandlerFuncs{
		AddFunc:    func(object any) { call(changed, object) },
		DeleteFunc: func(object any) { call(removed, object) },
		UpdateFunc: func(old, latest any) {
			if old.(T).GetUID() != latest.(T).GetUID() {
				call(removed, old)
			}
			call(changed, latest)
		},
	}
}

func (p *pool) nodeChanged(ctx context.Context, object *corev1.Node) {
	if n, ok := p.nodes[object.Name]; ok {
		n.update(object)
		return
	}
	runtime, ok := p.Runtimes[object.Labels[KindLabel]]
	if !ok {
		p.Log.Warn("node is of no known kind and stays unserved", "node", object.Name, "kind", object.Labels[KindLabel])
		return
	}
	p.joined++
	n := newNode(ctx, &p.Config, runtime, object, p.joined)
	p.nodes[object.Name] = n
	p.running.Go(n.heartbeat)
	for _, item := range p.pods.List() {
		if pod := item.(*corev1.Pod); pod.Spec.NodeName == object.Name {
			p.podChanged(pod)
		}
	}
}

func (p *pool) nodeRemoved(object *corev1.Node) {
	n, ok := p.nodes[object.Name]
	if !ok {
		return
	}
	n.remove()
	delete(p.nodes, object.Name)
	for uid, w := range p.workers {
		if w.node == n {
			delete(p.workers, uid)
		}
	}
}

func (p *pool) podChanged(pod *corev1.Pod) {
	if w, ok := p.workers[pod.UID]; ok {
		w.update(pod)
	} else if n, ok := p.nodes[pod.Spec.NodeName]; ok {
		w := newWorker(n, pod)
		p.workers[pod.UID] = w
		p.running.Go(w.run)
	}
}

func (p *pool) podRemoved(pod *corev1.Pod) {
	if w, ok := p.workers[pod.UID]; ok {
		w.removed()
		delete(p.workers, pod.UID)
	}
}
