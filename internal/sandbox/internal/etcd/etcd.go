// Package etcd runs members of etcd on loopback, behind mutual TLS.
package etcd

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"go.etcd.io/etcd/client/pkg/v3/transport"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	"go.uber.org/zap"

	"github.com/regatta-dev/regatta/internal/sandbox/internal/pki"
)

// Config describes one member. What it does not name has etcd's default.
type Config struct {
	DataDir  string
	Address  string
	Identity pki.Identity
	Peering  *Peering // nil for a lone member
	// NoSync skips fsync, for data that does not outlive this process.
	NoSync     bool
	QuotaBytes int64
	// Retention is how much history compaction leaves, such as "5m". Without it the clients must compact.
	Retention string
}

// Peering is how a member and the others find each other.
type Peering struct {
	Name    string
	Listen  string
	Members map[string]string // where the others reach each, by name, this one included
	Entry   Entry
}

// Entry is how a member comes to be in its cluster.
type Entry string

// The ways of entry.
const (
	Found Entry = "found" // it starts a cluster with the others, or goes on from its data
	Join  Entry = "join"  // it has no data, and Readmit has made room for it
	Alone Entry = "alone" // it keeps its data, and forgets the others
)

// Serve runs the member until ctx ends.
func Serve(ctx context.Context, config Config) error {
	server, err := embed.StartEtcd(config.embedded())
	if err != nil {
		return fmt.Errorf("start etcd: %w", err)
	}
	defer func() {
		select {
		case <-server.Server.ReadyNotify():
		default:
			server.Server.Stop() // or Close would wait for a majority
		}
		server.Close()
	}()
	select {
	case <-ctx.Done():
		return nil
	case err := <-server.Err():
		return fmt.Errorf("serve etcd: %w", err)
	case <-server.Server.StopNotify():
		return errors.New("etcd has stopped")
	}
}

func (config Config) embedded() *embed.Config {
	c := embed.NewConfig()
	c.Dir = config.DataDir
	c.ListenClientUrls, c.AdvertiseClientUrls = urls(config.Address), urls(config.Address)
	c.ClientTLSInfo = transport.TLSInfo{
		CertFile: config.Identity.CertFile, KeyFile: config.Identity.KeyFile,
		TrustedCAFile: config.Identity.CAFile, ClientCertAuth: true,
	}
	c.EnableGRPCGateway = false
	c.UnsafeNoFsync, c.QuotaBackendBytes = config.NoSync, config.QuotaBytes
	if config.Retention != "" {
		c.AutoCompactionMode, c.AutoCompactionRetention = embed.CompactorModePeriodic, config.Retention
	}
	c.LogLevel = "error"
	c.ListenPeerUrls = nil
	if p := config.Peering; p != nil {
		c.Name, c.PeerTLSInfo = p.Name, c.ClientTLSInfo
		c.ListenPeerUrls, c.AdvertisePeerUrls = urls(p.Listen), urls(p.Members[p.Name])
		var members []string
		for name, address := range p.Members {
			members = append(members, name+"="+scheme+"://"+address)
		}
		c.InitialCluster = strings.Join(members, ",")
		c.ForceNewCluster = p.Entry == Alone
		if p.Entry == Join {
			c.ClusterState = embed.ClusterStateFlagExisting
		}
		// The sandbox checks for a majority itself, and need not have seen one for 5 s.
		c.StrictReconfigCheck = false
	}
	return c
}

const scheme = "https"

func urls(address string) []url.URL { return []url.URL{{Scheme: scheme, Host: address}} }

// dial returns a client of the one member at address.
func dial(as pki.Identity, address string) (*clientv3.Client, error) {
	config, err := as.TLS()
	if err != nil {
		return nil, err
	}
	return clientv3.New(clientv3.Config{Endpoints: []string{address}, TLS: config, Logger: zap.NewNop()})
}

// Role asks a member what it is.
func Role(ctx context.Context, as pki.Identity, address string) (string, error) {
	client, err := dial(as, address)
	if err != nil {
		return "", err
	}
	defer client.Close()
	switch status, err := client.Status(ctx, address); {
	case err != nil:
		return "", err
	case status.Leader == 0:
		return "no leader", nil
	case status.Leader == status.Header.MemberId:
		return "leader", nil
	default:
		return "follower", nil
	}
}

// Readmit makes room for a member that has lost its data, as an operator does. Raft
// cannot take it back under its old id, because it has forgotten what it agreed to.
func Readmit(ctx context.Context, as pki.Identity, peerAddress string, others []string) error {
	// The first of the others makes the change. The newcomer may then ask any of them
	// for the list, and one that has answered a consistent read knows of it.
	for i, address := range others {
		client, err := dial(as, address)
		if err != nil {
			return err
		}
		defer client.Close()
		list, err := client.MemberList(ctx)
		if err != nil {
			return fmt.Errorf("list the members at %s: %w", address, err)
		}
		if i > 0 {
			continue
		}
		peerURL := scheme + "://" + peerAddress
		for _, member := range list.Members {
			if !slices.Contains(member.PeerURLs, peerURL) {
				continue
			}
			if _, err := client.MemberRemove(ctx, member.ID); err != nil {
				return fmt.Errorf("remove the old member: %w", err)
			}
		}
		if _, err := client.MemberAdd(ctx, []string{peerURL}); err != nil {
			return fmt.Errorf("add the new member: %w", err)
		}
	}
	return nil
}
