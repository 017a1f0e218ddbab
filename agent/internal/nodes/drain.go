package nodes

import (
	"fmt"
	"slices"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

// DrainTaints are the keys of taints that mean a drain, beyond the well-known ones.
type DrainTaints []string

// Validate names the first key that no taint could have.
func (d DrainTaints) Validate() error {
	for _, key := range d {
		if len(validation.IsQualifiedName(key)) > 0 {
			return fmt.Errorf("%q is not the key of a taint: give one such as example.com/retiring, with no value or effect", key)
		}
	}
	return nil
}

func (d DrainTaints) includes(key string) bool {
	switch key {
	case "karpenter.sh/disrupted",
		"karpenter.sh/disruption", // before Karpenter 1.0
		"ToBeDeletedByClusterAutoscaler",
		"cloud.google.com/impending-node-termination",
		"aws-node-termination-handler/spot-itn",
		"aws-node-termination-handler/asg-lifecycle-termination",
		"aws-node-termination-handler/scheduled-maintenance",
		corev1.TaintNodeOutOfService:
		return true
	default:
		return slices.Contains(d, key)
	}
}

// A Drain is a node's being emptied, by whatever means.
type Drain struct {
	// Sign says how it shows, in words that follow the node's name.
	Sign string
	// barriers are those of its taints that the scheduler enforces.
	barriers []corev1.Taint
}

// Drain reports whether a node is cordoned, has a drain taint or is being deleted. A nil node is not.
func (d DrainTaints) Drain(node *corev1.Node) (drain Drain, draining bool) {
	if node == nil {
		return Drain{}, false
	}
	if node.DeletionTimestamp != nil {
		drain.Sign = "is being deleted"
	}
	for _, taint := range node.Spec.Taints {
		if !d.includes(taint.Key) {
			continue
		}
		drain.Sign = "has the taint " + taint.Key
		if taint.Effect != corev1.TaintEffectPreferNoSchedule {
			drain.barriers = append(drain.barriers, taint)
		}
	}
	if node.Spec.Unschedulable {
		drain.Sign = "is cordoned"
		drain.barriers = append(drain.barriers, corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule})
	}
	return drain, drain.Sign != ""
}

// Schedulable reports whether the scheduler takes no notice of the drain, and goes on filling the node.
func (d Drain) Schedulable() bool { return len(d.barriers) == 0 }

// ToleratedBy reports whether the tolerations let a Pod past all that the drain puts in its way.
func (d Drain) ToleratedBy(tolerations []corev1.Toleration) bool {
	for _, taint := range d.barriers {
		if !slices.ContainsFunc(tolerations, func(t corev1.Toleration) bool { return t.ToleratesTaint(logr.Discard(), &taint, true) }) {
			return false
		}
	}
	return !d.Schedulable()
}

// Closed reports whether a node should get no new player: it is lost, is being drained, or has no address.
func (d DrainTaints) Closed(node *corev1.Node) bool {
	_, draining := d.Drain(node)
	return draining || Lost(node) || Address(node) == ""
}
