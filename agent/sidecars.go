package agent

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/regatta-dev/regatta/agent/internal/certs"
	"github.com/regatta-dev/regatta/agent/internal/gameserver"
	"github.com/regatta-dev/regatta/agent/internal/sidecars"
)

func (a *agent) addSidecars(ctx context.Context) error {
	listener, err := a.listen(ctx, "sidecar", a.cfg.SidecarListen)
	if err != nil {
		return err
	}
	return a.mgr.Add(sidecars.New(sidecars.Config{
		Listener:        listener,
		TLS:             certs.ServerConfig(a.certs),
		Key:             a.key,
		Store:           a.store,
		Pods:            a.mgr.GetCache(),
		Client:          a.direct,
		Events:          a.events.Recorder("gameserver-sidecar"),
		MaxListCapacity: a.cfg.MaxListItems,
		Peers:           sidecars.Peers{Leader: a.leaderAddress, TLS: a.peerTLS, Elected: a.mgr.Elected()},
		OtherServices:   a.chain.Forwarder.Register,
		Flushed:         a.allocator.SetSidecarFlushed,
		Log:             a.log,
	}))
}

// leaderAddress is empty unless another replica leads.
func (a *agent) leaderAddress() string {
	if leader, _ := a.election.Leader(); !leader.Self {
		return leader.Address
	}
	return ""
}

// peerTLS verifies another replica as a sidecar would.
func (a *agent) peerTLS() *tls.Config {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(a.certs.CABundle())
	return &tls.Config{RootCAs: roots, ServerName: a.cfg.serviceHost(), MinVersion: tls.VersionTLS13}
}

// describeSidecar returns the sidecar that new Pods get.
func (a *agent) describeSidecar(ctx context.Context) (*gameserver.Sidecar, error) {
	requests, err := parseResources(a.cfg.SidecarRequests)
	if err != nil {
		return nil, fmt.Errorf("read the sidecar's requests: %w", err)
	}
	limits, err := parseResources(a.cfg.SidecarLimits)
	if err != nil {
		return nil, fmt.Errorf("read the sidecar's limits: %w", err)
	}
	addresses, err := a.ownAddresses(ctx)
	if err != nil {
		return nil, err
	}
	return &gameserver.Sidecar{
		Image:          a.cfg.SidecarImage,
		Resources:      corev1.ResourceRequirements{Requests: requests, Limits: limits},
		Version:        a.cfg.Version,
		AgentAddresses: addresses,
		AgentName:      a.cfg.serviceHost(),
		AgentCA:        a.certs.CABundle,
	}, nil
}

// ownAddresses returns where sidecars find the agent: at its Service's name, or
// at its IP when the cluster's DNS is down or out of their reach. A Service that
// lists no port for them is a mere name for the address that the agent listens on.
func (a *agent) ownAddresses(ctx context.Context) ([]string, error) {
	_, port, err := net.SplitHostPort(a.cfg.SidecarListen)
	if err != nil {
		return nil, fmt.Errorf("read the address for sidecars: %w", err)
	}
	var service corev1.Service
	key := a.cfg.objectKey("")
	if err := a.direct.Get(ctx, key, &service); err != nil {
		return nil, fmt.Errorf("read the agent's Service %s: %w", key, err)
	}
	if i := slices.IndexFunc(service.Spec.Ports, func(p corev1.ServicePort) bool { return p.Name == "sidecars" }); i >= 0 {
		port = strconv.Itoa(int(service.Spec.Ports[i].Port))
	}
	addresses := []string{net.JoinHostPort(a.cfg.serviceHost(), port)}
	if net.ParseIP(service.Spec.ClusterIP) != nil {
		addresses = append(addresses, net.JoinHostPort(service.Spec.ClusterIP, port))
	}
	return addresses, nil
}

func parseResources(given map[string]string) (corev1.ResourceList, error) {
	list := corev1.ResourceList{}
	for name, text := range given {
		quantity, err := resource.ParseQuantity(text)
		if err != nil {
			return nil, fmt.Errorf("%s=%q is not a quantity such as 30m or 32Mi", name, text)
		}
		list[corev1.ResourceName(name)] = quantity
	}
	return list, nil
}
