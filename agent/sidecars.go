package agent

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/regatta-dev/regatta/agent/internal/certs"
	"github.com/regatta-dev/regatta/agent/internal/sidecars"
)

func (a *agent) addSidecars(ctx context.Context) error {
	key, err := sidecars.LoadKey(ctx, a.direct, client.ObjectKey{Namespace: a.cfg.Namespace, Name: a.cfg.ServiceName + "-ticket-key"})
	if err != nil {
		return err
	}
	addresses, err := a.ownAddresses(ctx)
	if err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", a.cfg.SidecarListen)
	if err != nil {
		return fmt.Errorf("open the sidecar port: %w", err)
	}
	return a.mgr.Add(sidecars.New(sidecars.Config{
		Listener:        listener,
		TLS:             certs.ServerConfig(a.certs),
		Key:             key,
		Store:           a.store,
		Pods:            a.mgr.GetCache(),
		Client:          a.direct,
		Events:          a.events.Recorder("gameserver-sidecar"),
		MaxListCapacity: a.cfg.MaxListItems,
		Peers:           sidecars.Peers{Addresses: addresses, TLS: a.peerTLS, Elected: a.mgr.Elected()},
		Settled:         a.allocator.SetSidecarSettled,
		Log:             a.log,
	}))
}

// peerTLS verifies another replica as a sidecar would.
func (a *agent) peerTLS() *tls.Config {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(a.certs.CABundle())
	return &tls.Config{RootCAs: roots, ServerName: a.cfg.serviceHost(), MinVersion: tls.VersionTLS13}
}
