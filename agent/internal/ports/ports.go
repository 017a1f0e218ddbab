// Package ports gives servers their host ports.
//
// A port is drawn before the node is known, so the pool cannot promise that it is
// free there. It draws the number that the fewest servers hold, which is one that
// nobody holds for as long as there is any. It never runs out, so that a Pod can
// wait and make the cluster grow. The scheduler keeps two holders off one node.
package ports

import (
	"fmt"
	"math"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
)

// Pool counts the servers that hold each port.
type Pool struct {
	ranges Ranges

	mu      sync.Mutex
	random  func(n int) int
	holders [math.MaxUint16 + 1]int32
}

// NewPool returns an empty pool. random returns a number in [0, n).
func NewPool(ranges Ranges, random func(n int) int) *Pool {
	return &Pool{ranges: ranges, random: random}
}

// Observe keeps the counts in step with the stored servers.
func (p *Pool) Observe(old, latest *agonesv1.GameServer) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.count(hostPorts(old), -1)
	p.count(hostPorts(latest), +1)
}

// Draw is a server's ports with their numbers filled in. The pool counts them as
// reserved until Release, which is due once the write that stores them has returned.
type Draw struct {
	Ports []agonesv1.GameServerPort

	pool    *Pool
	numbers []int32
}

// Release ends the draw's own hold on its numbers.
func (d Draw) Release() {
	d.pool.mu.Lock()
	defer d.pool.mu.Unlock()
	d.pool.count(d.numbers, -1)
}

// Pending reports whether Assign has work to do on these ports.
func Pending(ports []agonesv1.GameServerPort) bool {
	return slices.ContainsFunc(ports, func(port agonesv1.GameServerPort) bool {
		return port.Protocol == agonesv1.ProtocolTCPUDP || port.Drawn() && port.HostPort == 0
	})
}

// Assign numbers the Dynamic and Passthrough ports that have no number, and
// splits each TCPUDP port in two.
func (p *Pool) Assign(ports []agonesv1.GameServerPort) (Draw, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	draw := Draw{Ports: slices.Clone(ports), pool: p}
	for i, port := range draw.Ports {
		if !port.Drawn() || port.HostPort != 0 {
			continue
		}
		number, ok := p.leastHeld(port, draw.Ports)
		if !ok {
			return Draw{}, fmt.Errorf("port %q: the range %q is unknown or too small", port.Name, port.Range)
		}
		setNumber(&draw.Ports[i], number)
		draw.numbers = append(draw.numbers, number)
	}
	draw.Ports = split(draw.Ports)
	p.count(draw.numbers, +1)
	return draw, nil
}

// Move finds other numbers for a stored server whose Pod no node has ports for.
// It takes a number that fewer servers hold; with gamble, also one that as many
// hold, since that may be free on other nodes. It reports whether any port moved.
func (p *Pool) Move(ports []agonesv1.GameServerPort, gamble bool) (Draw, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	draw := Draw{Ports: slices.Clone(ports), pool: p}
	for i, port := range ports {
		if !port.Drawn() || draw.Ports[i].HostPort != port.HostPort {
			continue
		}
		number, ok := p.leastHeld(port, slices.Concat(ports, draw.Ports))
		rivals := p.holders[port.HostPort] - 1
		if !ok || p.holders[number] > rivals || p.holders[number] == rivals && !gamble {
			continue
		}
		for j, twin := range ports { // both halves of a TCPUDP port move together
			if twin.Drawn() && twin.HostPort == port.HostPort {
				setNumber(&draw.Ports[j], number)
			}
		}
		draw.numbers = append(draw.numbers, number)
	}
	p.count(draw.numbers, +1)
	return draw, len(draw.numbers) > 0
}

// leastHeld returns the number in port's range with the fewest holders, leaving
// out those that would clash with the server's other ports.
func (p *Pool) leastHeld(port agonesv1.GameServerPort, others []agonesv1.GameServerPort) (best int32, ok bool) {
	r, known := p.ranges[port.Range]
	if !known {
		return 0, false
	}
	start := p.random(r.size())
	for step := range r.size() {
		number := r.Min + int32((start+step)%r.size())
		if ok && p.holders[number] >= p.holders[best] || clashes(port, number, others) {
			continue
		}
		best, ok = number, true
		if p.holders[best] == 0 {
			break
		}
	}
	return best, ok
}

func clashes(port agonesv1.GameServerPort, number int32, others []agonesv1.GameServerPort) bool {
	return slices.ContainsFunc(others, func(other agonesv1.GameServerPort) bool {
		return other.HostPort == number || port.PortPolicy == agonesv1.PortPolicyPassthrough && other.ContainerPort == number
	})
}

func (p *Pool) count(numbers []int32, delta int32) {
	for _, number := range numbers {
		p.holders[number] += delta
	}
}

func setNumber(port *agonesv1.GameServerPort, number int32) {
	port.HostPort = number
	if port.PortPolicy == agonesv1.PortPolicyPassthrough {
		port.ContainerPort = number
	}
}

func split(ports []agonesv1.GameServerPort) []agonesv1.GameServerPort {
	var udp []agonesv1.GameServerPort
	for i, port := range ports {
		if port.Protocol == agonesv1.ProtocolTCPUDP {
			ports[i].Name, ports[i].Protocol = port.Name+"-tcp", corev1.ProtocolTCP
			port.Name, port.Protocol = port.Name+"-udp", corev1.ProtocolUDP
			udp = append(udp, port)
		}
	}
	return append(ports, udp...)
}

// hostPorts returns the distinct host ports of a server, which may be nil.
func hostPorts(gs *agonesv1.GameServer) []int32 {
	if gs == nil {
		return nil
	}
	if _, dev := gs.DevAddress(); dev {
		return nil
	}
	var numbers, unopened []int32
	for _, port := range gs.Spec.Ports {
		switch {
		case !opensHostPort(port):
			unopened = append(unopened, port.ContainerPort)
		case port.HostPort != 0:
			numbers = append(numbers, port.HostPort)
		}
	}
	// An edit can take a number out of the spec, but not out of use.
	for _, published := range gs.Status.Ports {
		if !slices.Contains(unopened, published.Port) {
			numbers = append(numbers, published.Port)
		}
	}
	slices.Sort(numbers)
	return slices.DeleteFunc(slices.Compact(numbers), func(n int32) bool { return n < 1 || n > math.MaxUint16 })
}

func opensHostPort(port agonesv1.GameServerPort) bool {
	return port.PortPolicy != agonesv1.PortPolicyNone && (port.PortPolicy != agonesv1.PortPolicyStatic || port.HostPort != 0)
}

// Published returns the ports as the status shows them.
func Published(ports []agonesv1.GameServerPort) []agonesv1.GameServerStatusPort {
	var published []agonesv1.GameServerStatusPort
	for _, port := range ports {
		number := port.HostPort
		if !opensHostPort(port) {
			number = port.ContainerPort
		}
		published = append(published, agonesv1.GameServerStatusPort{Name: port.Name, Port: number})
	}
	return published
}
