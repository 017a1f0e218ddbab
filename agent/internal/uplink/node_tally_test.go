package uplink

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
)

func TestOnlyServersThatARequestCanGetAreReportedReady(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		tally, servers, open := newTally(), map[int]*agonesv1.GameServer{}, map[string]bool{}
		hub, anyNode, anyID := listen(tally), rapid.SampledFrom([]string{"a", "b"}), rapid.IntRange(0, 5)
		t.Repeat(map[string]func(*rapid.T){
			"put a server": func(t *rapid.T) {
				state := rapid.SampledFrom([]agonesv1.GameServerState{agonesv1.StateReady, agonesv1.StateAllocated}).Draw(t, "state")
				id, gs := anyID.Draw(t, "id"), server("arena", rapid.SampledFrom([]string{"old", "new"}).Draw(t, "set"), state, 0)
				gs.Status.NodeName = anyNode.Draw(t, "node")
				tally.observeServer(servers[id], gs)
				servers[id] = gs
			},
			"delete a server": func(t *rapid.T) {
				id := anyID.Draw(t, "id")
				tally.observeServer(servers[id], nil)
				delete(servers, id)
			},
			"put a node": func(t *rapid.T) {
				node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: anyNode.Draw(t, "node")}}
				node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
				node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "192.0.2.1"}}
				node.Spec.Unschedulable = rapid.Bool().Draw(t, "cordoned")
				tally.observeNode(nil, node)
				open[node.Name] = !node.Spec.Unschedulable
			},
			"delete a node": func(t *rapid.T) {
				node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: anyNode.Draw(t, "node")}}
				tally.observeNode(node, nil)
				open[node.Name] = false
			},
			"": func(t *rapid.T) {
				var want, byRevision int32
				for _, gs := range servers {
					if gs.Status.State == agonesv1.StateReady && open[gs.Status.NodeName] {
						want++
					}
				}
				hub.next()
				for _, revision := range hub.fleets["arena"].GetRevisions() {
					byRevision += revision.GetReady()
				}
				if got := hub.fleets["arena"].GetCounts().GetReady(); got != want || byRevision != want {
					t.Fatalf("the hub has %d Ready, and %d by revision; want %d", got, byRevision, want)
				}
			},
		})
		for _, gs := range servers {
			tally.observeServer(gs, nil)
		}
		if len(tally.fleets)+len(tally.readyOn) > 0 {
			t.Fatalf("with no server left, the tally keeps %v and %v", tally.fleets, tally.readyOn)
		}
	})
}
