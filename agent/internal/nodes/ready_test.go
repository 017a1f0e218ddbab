package nodes_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/regatta-dev/regatta/agent/internal/nodes"
)

func TestOnlyReadyNodesEndABlackout(t *testing.T) {
	node := func(ready corev1.ConditionStatus, since int64) corev1.Node {
		condition := corev1.NodeCondition{Type: corev1.NodeReady, Status: ready, LastTransitionTime: metav1.Unix(since, 0)}
		return corev1.Node{Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{condition}}}
	}
	all := []corev1.Node{node(corev1.ConditionUnknown, 1), node(corev1.ConditionTrue, 3), node(corev1.ConditionTrue, 2)}
	if got := nodes.AnyReadySince(all); !got.Equal(time.Unix(2, 0)) {
		t.Errorf("AnyReadySince() = %v, want the time of the first node to be Ready", got)
	}
	if got := nodes.AnyReadySince(all[:1]); !got.IsZero() {
		t.Errorf("with no Ready node, AnyReadySince() = %v, want zero", got)
	}
}
