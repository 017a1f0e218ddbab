package allocator

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/regatta-dev/regatta/agent/internal/allocator/allocatortest"
	"github.com/regatta-dev/regatta/internal/alloc"
)

func TestEveryReplyHasTheBestAddressThatTheNodeHasNow(t *testing.T) {
	const external = "203.0.113.1"
	simulate(t, 1, Options{}, func(t *testing.T, c *cluster) {
		wantAt := func(r alloc.Request, address string, addresses int) {
			t.Helper()
			p := c.send(r)
			if p.gets("gs-00"); p.status.Address != address || len(p.status.Addresses) != addresses {
				t.Fatalf("got %s of %v, want %s of %d", p.status.Address, p.status.Addresses, address, addresses)
			}
		}
		c.SetNode("node", allocatortest.ReadyNode(external))
		wantAt(alloc.Request{Namespace: "games", DryRun: true}, external, 2)
		wantAt(withID("match"), external, 2)
		if got := c.Get("gs-00").Status.Address; got != external || c.Writes() != 1 {
			t.Fatalf("%d writes stored %s, want the allocation's own to store %s", c.Writes(), got, external)
		}

		c.SetNode("node", allocatortest.ReadyNode())
		wantAt(withID("match"), allocatortest.NodeIP, 1)
		wantAt(join("ada"), allocatortest.NodeIP, 1)

		c.SetNode("node", allocatortest.ReadyNode(external))
		if got, err := c.Lookup(t.Context(), alloc.Key{Namespace: "games", ID: "match"}); err != nil || got.Address != external {
			t.Fatalf("Lookup() = %s, %v; want %s", got.Address, err, external)
		}
		wantAt(join("bob"), external, 2)
	})
}

func TestAClosedNodeGetsNoNewPlayerAndKeepsItsAnswers(t *testing.T) {
	for name, change := range map[string]func(*corev1.Node){
		"no address": func(node *corev1.Node) { node.Status.Addresses = nil },
		"a drain":    func(node *corev1.Node) { node.Spec.Taints = []corev1.Taint{{Key: "retiring"}} },
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, 2, Options{DrainTaints: []string{"retiring"}}, func(t *testing.T, c *cluster) {
				c.send(withID("match")).gets("gs-00")
				node := allocatortest.ReadyNode()
				change(node)
				c.SetNode("node", node)
				c.send(join("ada")).fails(alloc.ReasonNoCapacity)
				repeat := c.send(withID("match"))
				if repeat.gets("gs-00"); repeat.status.Address != allocatortest.NodeIP {
					t.Errorf("the repeat got the address %q, want the last one known", repeat.status.Address)
				}
			})
		})
	}
}
