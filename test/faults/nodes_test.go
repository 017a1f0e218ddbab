package faults_test

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"github.com/regatta-dev/regatta/test/internal/judge"
	"github.com/regatta-dev/regatta/test/internal/rig"
)

// nodeFault is something that a cloud does to a Node, and that ends no match on Agones.
type nodeFault struct {
	taint     string                                          // its key; or else
	addresses func([]corev1.NodeAddress) []corev1.NodeAddress // what becomes of them
}

var nodeFaults = map[judge.FaultKind]nodeFault{
	judge.Disrupt:   {taint: "karpenter.sh/disrupted"},
	judge.ScaleDown: {taint: "ToBeDeletedByClusterAutoscaler"},
	judge.NewAddress: {addresses: func(all []corev1.NodeAddress) []corev1.NodeAddress {
		return append(withoutExternalIP(all), corev1.NodeAddress{Type: corev1.NodeExternalIP, Address: "198.51.100.1"})
	}},
	judge.NoExternalIP: {addresses: withoutExternalIP},
	judge.NoAddress:    {addresses: func([]corev1.NodeAddress) []corev1.NodeAddress { return nil }},
}

func withoutExternalIP(all []corev1.NodeAddress) []corev1.NodeAddress {
	return slices.DeleteFunc(slices.Clone(all), func(a corev1.NodeAddress) bool { return a.Type == corev1.NodeExternalIP })
}

// node is a Node that has an ExternalIP, as in a cloud.
type node struct {
	cluster   *rig.Cluster
	name      string
	addresses []corev1.NodeAddress // while it is well
}

// exposeNodes gives each node an ExternalIP, and returns the nodes by the name of their cluster.
func (r *run) exposeNodes() map[string][]node {
	nodes := map[string][]node{}
	for i, cluster := range r.box.Clusters() {
		var list corev1.NodeList
		r.must(cluster.List(r.t.Context(), &list))
		for j, object := range list.Items {
			external := corev1.NodeAddress{Type: corev1.NodeExternalIP, Address: fmt.Sprint("203.0.113.", 10*i+j+1)}
			n := node{cluster: cluster, name: object.Name, addresses: append(object.Status.Addresses, external)}
			r.must(n.setAddresses(r.t.Context(), n.addresses))
			nodes[cluster.Name] = append(nodes[cluster.Name], n)
		}
	}
	return nodes
}

// inflictOnNode picks the cluster's node that has the most matches, since they are packed.
func (r *run) inflictOnNode(kind judge.FaultKind, cluster string) (cure func()) {
	matches := r.matchesByNode()
	n := slices.MaxFunc(r.nodes[cluster], func(a, b node) int { return matches[a.name] - matches[b.name] })
	set := func(ctx context.Context, ill bool) error {
		switch f := nodeFaults[kind]; {
		case f.taint != "":
			return n.setTaint(ctx, f.taint, ill)
		case ill:
			return n.setAddresses(ctx, f.addresses(n.addresses))
		default:
			return n.setAddresses(ctx, n.addresses)
		}
	}
	fault := judge.Fault{Kind: kind, Component: n.name, Span: judge.Span{From: r.now()}}
	r.persist(fmt.Sprint("inflict ", kind, " on ", n.name), func(ctx context.Context) error { return set(ctx, true) })
	return func() {
		r.persist(fmt.Sprint("undo ", kind, " on ", n.name), func(ctx context.Context) error { return set(ctx, false) })
		fault.To = r.now()
		record(r.recorder, &r.past.Faults, fault)
	}
}

func (n node) setTaint(ctx context.Context, key string, tainted bool) error {
	nodes := n.cluster.Clientset.CoreV1().Nodes()
	return n.edit(ctx, nodes.Update, func(object *corev1.Node) {
		object.Spec.Taints = slices.DeleteFunc(object.Spec.Taints, func(t corev1.Taint) bool { return t.Key == key })
		if tainted {
			object.Spec.Taints = append(object.Spec.Taints, corev1.Taint{Key: key, Effect: corev1.TaintEffectNoSchedule})
		}
	})
}

func (n node) setAddresses(ctx context.Context, addresses []corev1.NodeAddress) error {
	nodes := n.cluster.Clientset.CoreV1().Nodes()
	return n.edit(ctx, nodes.UpdateStatus, func(object *corev1.Node) { object.Status.Addresses = addresses })
}

func (n node) edit(ctx context.Context, write func(context.Context, *corev1.Node, metav1.UpdateOptions) (*corev1.Node, error), change func(*corev1.Node)) error {
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		object, err := n.cluster.Clientset.CoreV1().Nodes().Get(ctx, n.name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		change(object)
		_, err = write(ctx, object, metav1.UpdateOptions{})
		return err
	})
}
