package gameserver

import (
	"cmp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/regatta-dev/regatta/agent/internal/nodes"
)

// The scheduler goes on filling a node that is being deleted, unless it is also cordoned
// or tainted. The replacement of a retired server would land there, and be retired in
// turn. So new Pods are kept off such nodes by name.

const (
	// annotationAvoided lists the nodes that a Pod is kept off, for the cache holds no affinity.
	annotationAvoided = "regatta.dev/avoided-nodes"
	// avoidedRecheck is how often a Pod that no node takes checks that it still has to avoid them.
	avoidedRecheck = 2 * time.Second
)

// mustAvoid holds for as few nodes as it can, because Karpenter adds no node for a Pod that
// avoids one by name. A lost node, which a finalizer may hold for ever, has taints of its own.
func mustAvoid(node *corev1.Node, taints nodes.DrainTaints) bool {
	drain, draining := taints.Drain(node)
	return draining && drain.Schedulable() && !nodes.Lost(node)
}

// avoid keeps a Pod off the named nodes, unless its template has chosen its node.
func avoid(pod *corev1.Pod, names []string) {
	spec := &pod.Spec
	if len(names) == 0 || spec.NodeName != "" {
		return
	}
	pod.Annotations[annotationAvoided] = strings.Join(names, ",")
	var others []corev1.NodeSelectorRequirement
	for _, name := range names { // a requirement on a field takes one value
		others = append(others, corev1.NodeSelectorRequirement{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpNotIn, Values: []string{name}})
	}
	spec.Affinity = cmp.Or(spec.Affinity, &corev1.Affinity{})
	spec.Affinity.NodeAffinity = cmp.Or(spec.Affinity.NodeAffinity, &corev1.NodeAffinity{})
	required := &spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	if *required == nil {
		*required = &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchFields: others}}}
		return
	}
	for i := range (*required).NodeSelectorTerms { // any one term admits a node, and an empty one admits none
		if term := &(*required).NodeSelectorTerms[i]; len(term.MatchExpressions)+len(term.MatchFields) > 0 {
			term.MatchFields = append(term.MatchFields, others...)
		}
	}
}

// avoidsNeedlessly reports whether a Pod that no node takes is kept off one that it no
// longer has to avoid. Its affinity cannot be changed, so it must make way for another Pod.
func (p *plan) avoidsNeedlessly(s snapshot) bool {
	avoided, ok := s.pod.Annotations[annotationAvoided]
	if !ok {
		return false
	}
	p.due(s.now.Add(avoidedRecheck), s.now)
	return slices.ContainsFunc(strings.Split(avoided, ","), func(name string) bool { return !slices.Contains(s.nodesToAvoid, name) })
}
