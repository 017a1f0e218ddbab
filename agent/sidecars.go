package agent

import (
	"context"
	"crypto/tls"
	"crypto/x509"

	"github.com/regatta-dev/regatta/agent/internal/certs"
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
