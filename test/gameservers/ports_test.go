package gameservers_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	"github.com/regatta-dev/regatta/test/internal/rig"
)

func TestEveryPortPolicyReachesThePodAndTheStatus(t *testing.T) {
	t.Parallel()
	p := newPlace(t)
	p.server("a", withPorts(
		agonesv1.GameServerPort{Name: "game", ContainerPort: 26000, Protocol: agonesv1.ProtocolTCPUDP},
		agonesv1.GameServerPort{Name: "voice", PortPolicy: agonesv1.PortPolicyPassthrough},
		agonesv1.GameServerPort{Name: "admin", PortPolicy: agonesv1.PortPolicyStatic, ContainerPort: 80, HostPort: 1300, Protocol: corev1.ProtocolTCP},
		agonesv1.GameServerPort{Name: "direct", PortPolicy: agonesv1.PortPolicyNone, ContainerPort: 555, Protocol: agonesv1.ProtocolTCPUDP},
	))
	published := p.await("a", agonesv1.StateReady).Status.Ports
	game, voice := published[0].Port, published[1].Port
	want := fmt.Sprintf("[{game-tcp %d} {voice %d} {admin 1300} {direct-tcp 555} {game-udp %[1]d} {direct-udp 555}]", game, voice)
	if got := fmt.Sprint(published); got != want || game == voice {
		t.Errorf("status.ports = %s, want %s with two numbers drawn", got, want)
	}
	var opened []string
	for _, port := range p.pod("a").Spec.Containers[0].Ports {
		opened = append(opened, fmt.Sprintf("%d:%d/%s", port.HostPort, port.ContainerPort, port.Protocol))
	}
	want = fmt.Sprintf("%d:26000/TCP %d:%[2]d/UDP 1300:80/TCP 0:555/TCP %[1]d:26000/UDP 0:555/UDP", game, voice)
	if got := strings.Join(opened, " "); got != want {
		t.Errorf("the Pod opens %s, want %s", got, want)
	}
}

// It restarts the agent, so it does not run in parallel.
func TestAFullRangeGivesNoPortTwiceAndLeaksNone(t *testing.T) {
	p := newPlace(t)
	node := p.PrivateNode(t, rig.Node{})
	port := agonesv1.GameServerPort{Name: "game", Range: "ten", ContainerPort: 7654, Protocol: agonesv1.ProtocolTCPUDP}
	tenServeAndOneWaits := func() (ready []agonesv1.GameServer, waiting string) {
		for i := range 11 {
			p.server(fmt.Sprint("s", i), on(node), withPorts(port))
		}
		ready = p.awaitReady(10, anywhere)
		var numbers []int32
		for _, gs := range ready {
			numbers = append(numbers, gs.Status.Ports[0].Port)
		}
		if slices.Sort(numbers); fmt.Sprint(numbers) != "[1100 1101 1102 1103 1104 1105 1106 1107 1108 1109]" {
			t.Fatalf("the Ready servers have the ports %v", numbers)
		}
		all := p.servers()
		waiting = all[slices.IndexFunc(all, func(gs agonesv1.GameServer) bool { return gs.Status.State != agonesv1.StateReady })].Name
		p.await(waiting, agonesv1.StateStarting, "Unschedulable: ", "free ports")
		return ready, waiting
	}

	tenServeAndOneWaits()
	p.must(p.DeleteAllOf(t.Context(), &agonesv1.GameServer{}, client.InNamespace(p.ns)))
	for i := range 11 {
		p.awaitGone(fmt.Sprint("s", i))
	}
	sandbox.Kill(t, "agent-eu")
	sandbox.Start(t, "agent-eu")

	ready, waiting := tenServeAndOneWaits()
	p.must(p.Delete(t.Context(), &ready[0]))
	if got, freed := p.await(waiting, agonesv1.StateReady).Status.Ports[0].Port, ready[0].Status.Ports[0].Port; got != freed {
		t.Errorf("the waiting server got port %d, want the freed %d", got, freed)
	}
}

func TestAServerMovesOffAPortThatAnotherPodOccupies(t *testing.T) {
	t.Parallel()
	p := newPlace(t)
	node := p.PrivateNode(t, rig.Node{})
	stranger := &corev1.Pod{ObjectMeta: p.meta("stranger"), Spec: corev1.PodSpec{Containers: []corev1.Container{{
		Name: "proxy", Image: "proxy", Ports: []corev1.ContainerPort{{ContainerPort: 1, HostPort: 1200, Protocol: corev1.ProtocolUDP}},
	}}}}
	rig.PinTo(&stranger.Spec, node)
	p.must(p.Create(t.Context(), stranger))
	p.Kubectl(t, "wait", "pod/stranger", "-n", p.ns, "--for=condition=PodScheduled", "--timeout=2m")

	// While the decoy holds the free port, the agent must draw the occupied one.
	decoy := p.server("decoy", withPorts(agonesv1.GameServerPort{PortPolicy: agonesv1.PortPolicyStatic, ContainerPort: 1, HostPort: 1201}))
	p.await("decoy", agonesv1.StateReady)
	p.server("a", on(node), withPorts(agonesv1.GameServerPort{Range: "pair", ContainerPort: 7654}))
	p.await("a", agonesv1.StateStarting, "free ports")
	p.must(p.Delete(t.Context(), decoy))
	if got := p.await("a", agonesv1.StateReady).Status.Ports[0].Port; got != 1201 {
		t.Errorf("the server got port %d, want 1201", got)
	}
}
