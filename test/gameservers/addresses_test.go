package gameservers_test

import (
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	allocationv1 "github.com/regatta-dev/regatta/agent/api/allocation/v1"
	"github.com/regatta-dev/regatta/test/internal/rig"
)

func (p place) setAddresses(name string, addresses ...corev1.NodeAddress) {
	p.t.Helper()
	p.must(retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		var node corev1.Node
		p.must(p.Get(p.t.Context(), client.ObjectKey{Name: name}, &node))
		node.Status.Addresses = addresses
		return p.Status().Update(p.t.Context(), &node)
	}))
}

// ask requests a server in the given state. The id may be empty.
func (p place) ask(state agonesv1.GameServerState, id string, options ...client.CreateOption) (allocationv1.GameServerAllocationStatus, error) {
	p.t.Helper()
	p.AwaitAgent(p.t)
	request := &allocationv1.GameServerAllocation{ObjectMeta: p.meta("")}
	request.Spec.Selectors = []allocationv1.GameServerSelector{{GameServerState: state}}
	if id != "" {
		request.Annotations = map[string]string{"regatta.dev/request-id": id}
	}
	err := p.Create(p.t.Context(), request, options...)
	return request.Status, err
}

// awaitOffer waits until a request for a server in the given state would get the address, or with "", no server.
func (p place) awaitOffer(state agonesv1.GameServerState, address string) {
	p.t.Helper()
	rig.Eventually(p.t, func() error {
		got, err := p.ask(state, "", client.DryRunAll)
		if err == nil && got.Address != address {
			return fmt.Errorf("a request for a server that is %s gets %q at %q, want %q", state, got.GameServerName, got.Address, address)
		}
		return err
	})
}

func TestAChangeOfANodesAddressesEndsNothingAndRequestsGetTheBest(t *testing.T) {
	t.Parallel()
	p := newPlace(t)
	internal := corev1.NodeAddress{Type: corev1.NodeInternalIP, Address: "192.0.2.1"}
	external := corev1.NodeAddress{Type: corev1.NodeExternalIP, Address: "203.0.113.1"}
	node := p.PrivateNode(t, rig.Node{Addresses: []corev1.NodeAddress{internal, external}})
	p.server("match", on(node))
	p.await("match", agonesv1.StateReady)
	_, err := p.ask(agonesv1.StateReady, "first")
	p.must(err)
	p.server("world", on(node))
	p.server("starting", on(node), behaving(rig.ReadyAfter, "never"))
	states := map[string]agonesv1.GameServerState{"match": agonesv1.StateAllocated, "world": agonesv1.StateReady, "starting": agonesv1.StateScheduled}

	allAt := func(best corev1.NodeAddress) {
		t.Helper()
		p.awaitOffer(agonesv1.StateAllocated, best.Address)
		repeat, err := p.ask(agonesv1.StateReady, "first")
		if err != nil || repeat.GameServerName != "match" || repeat.Address != best.Address || slices.Contains(repeat.Addresses, external) != (best == external) {
			t.Fatalf("the repeat got %+v, %v; want match at %s", repeat, err, best.Address)
		}
		for name, state := range states {
			rig.Eventually(t, func() error {
				if got := p.await(name, state).Status.Address; got != best.Address {
					return fmt.Errorf("%s is at %s, want %s", name, got, best.Address)
				}
				return nil
			})
		}
	}
	allAt(external)
	p.setAddresses(node, internal)
	allAt(internal)
	p.setAddresses(node, corev1.NodeAddress{Type: corev1.NodeHostName, Address: "localhost"})
	p.awaitOffer(agonesv1.StateAllocated, "")
	p.awaitOffer(agonesv1.StateReady, "")
	p.setAddresses(node, internal, external)
	allAt(external)
}
