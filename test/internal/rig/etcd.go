package rig

import (
	"fmt"
	"strings"
	"testing"

	"go.etcd.io/etcd/client/pkg/v3/transport"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
)

// EtcdRoles waits until an etcd of several members has one leader, and names it and those that follow it.
func (s *Sandbox) EtcdRoles(t testing.TB) (leader string, followers []string) {
	t.Helper()
	Eventually(t, func() error {
		status, err := s.control.Status(contextOf(t))
		if err != nil {
			return err
		}
		roles := map[string][]string{}
		for _, c := range status.Components {
			if strings.HasPrefix(c.Name, "etcd-") && !c.Cut && c.State == "running" {
				roles[c.Detail] = append(roles[c.Detail], c.Name)
			}
		}
		if len(roles) != 2 || len(roles["leader"]) != 1 || len(roles["follower"]) == 0 {
			return fmt.Errorf("the members of etcd are %v", roles)
		}
		leader, followers = roles["leader"][0], roles["follower"]
		return nil
	})
	return leader, followers
}

// DialEtcd connects to one member of the hub's etcd until the test ends. No cut or delay applies to it.
func (s *Sandbox) DialEtcd(t testing.TB, member string) *clientv3.Client {
	t.Helper()
	files := s.status.HubStorage
	config, err := transport.TLSInfo{CertFile: files.CertFile, KeyFile: files.KeyFile, TrustedCAFile: files.CAFile}.ClientConfig()
	must(t, err)
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{s.Address(t, member, "api")}, TLS: config, Logger: zap.NewNop()})
	must(t, err)
	t.Cleanup(func() { client.Close() })
	return client
}
