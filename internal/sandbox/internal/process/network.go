package process

import (
	"context"
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/regatta-dev/regatta/internal/sandbox/internal/kubelet"
	"github.com/regatta-dev/regatta/internal/sandbox/internal/link"
	"github.com/regatta-dev/regatta/internal/sandbox/internal/ports"
)

const (
	loopback = "127.0.0.1"
	// unnamedPort stands for the PORT of a container that declares none.
	unnamedPort int32 = 0
)

// network stands in for a Pod's network namespace: each port that the Pod
// believes it has is moved to a free one, and host ports are relayed there.
type network struct {
	moved   map[int32]int32
	closers []io.Closer
	relays  sync.WaitGroup
}

// open starts relays, which run until ctx ends. Even if it fails, close must follow.
func (n *network) open(ctx context.Context, pod *corev1.Pod) error {
	n.moved = map[int32]int32{}
	private := []int32{unnamedPort}
	var declared []corev1.ContainerPort
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		declared = append(declared, c.Ports...)
		for _, argument := range c.Args {
			if _, port, ok := portFlag(argument); ok && c.Name == kubelet.SidecarName {
				private = append(private, port)
			}
		}
	}
	for _, port := range declared {
		// A game whose two ports are equal may have learnt the number from the
		// SDK, so it has to be left to listen there itself.
		if port.HostPort == port.ContainerPort {
			n.moved[port.ContainerPort] = port.ContainerPort
		}
		private = append(private, port.ContainerPort)
	}
	for _, port := range private {
		if err := n.move(ctx, port); err != nil {
			return err
		}
	}
	for _, port := range declared {
		if port.HostPort == 0 {
			continue
		}
		if err := n.publish(ctx, pod.Status.HostIP, port); err != nil {
			return fmt.Errorf("host port %d cannot be had (the sandbox's nodes share this machine's ports): %w", port.HostPort, err)
		}
	}
	return nil
}

func (n *network) move(ctx context.Context, port int32) error {
	if _, ok := n.moved[port]; ok {
		return nil
	}
	claim, err := ports.One(ctx)
	if err != nil {
		return err
	}
	n.moved[port], n.closers = int32(claim.First), append(n.closers, claim)
	return nil
}

// publish takes a host port, and relays it until ctx ends.
func (n *network) publish(ctx context.Context, hostIP string, port corev1.ContainerPort) error {
	from := net.JoinHostPort(hostIP, strconv.Itoa(int(port.HostPort)))
	to := net.JoinHostPort(loopback, strconv.Itoa(int(n.actual(port.ContainerPort))))
	var config net.ListenConfig
	switch {
	case port.HostPort == n.actual(port.ContainerPort):
		return ports.Free(ctx, from)
	case port.Protocol == corev1.ProtocolTCP:
		listener, err := config.Listen(ctx, "tcp", from)
		if err != nil {
			return err
		}
		n.closers = append(n.closers, listener)
		n.relays.Go(func() { link.TCP(ctx, listener, to) })
	case port.Protocol == corev1.ProtocolUDP:
		socket, err := config.ListenPacket(ctx, "udp", from)
		if err != nil {
			return err
		}
		n.closers = append(n.closers, socket)
		n.relays.Go(func() { link.UDP(ctx, socket, to) })
	default:
		return fmt.Errorf("the sandbox does not relay %s", port.Protocol)
	}
	return nil
}

// actual is where a port has been moved to.
func (n *network) actual(port int32) int32 {
	if moved, ok := n.moved[port]; ok {
		return moved
	}
	return port
}

func (n *network) close() {
	n.relays.Wait()
	for _, closer := range n.closers {
		closer.Close()
	}
}

// portFlag splits an argument such as --grpc-port=9357.
func portFlag(argument string) (flag string, port int32, ok bool) {
	flag, value, _ := strings.Cut(argument, "=")
	number, err := strconv.ParseUint(value, 10, 16)
	return flag, int32(number), err == nil && strings.HasSuffix(flag, "-port")
}
