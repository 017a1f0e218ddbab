package etcd

import (
	"context"
	"fmt"
	"slices"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/regatta-dev/regatta/internal/sandbox/internal/pki"
)

// Client calls the members of one cluster, each by its own address.
type Client struct{ Identity pki.Identity }

func (c Client) call(address string, use func(*clientv3.Client) error) error {
	config, err := c.Identity.TLS()
	if err != nil {
		return err
	}
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{address}, TLS: config, Logger: zap.NewNop()})
	if err != nil {
		return err
	}
	defer client.Close()
	return use(client)
}

// The roles of a member.
const (
	Leader     = "leader"
	Follower   = "follower"
	Leaderless = "no leader"
)

// Role asks a member what it is.
func (c Client) Role(ctx context.Context, address string) (role string, err error) {
	err = c.call(address, func(client *clientv3.Client) error {
		status, err := client.Status(ctx, address)
		switch {
		case err != nil:
			return err
		case status.Leader == 0:
			role = Leaderless
		case status.Leader == status.Header.MemberId:
			role = Leader
		default:
			role = Follower
		}
		return nil
	})
	return role, err
}

// Readmit makes room for a member that has lost its data, as an operator does. Raft
// cannot take it back under its old id, because it has forgotten what it agreed to.
func (c Client) Readmit(ctx context.Context, peerAddress string, others []string) error {
	peerURL := scheme + "://" + peerAddress
	err := c.call(others[0], func(client *clientv3.Client) error {
		list, err := client.MemberList(ctx)
		if err != nil {
			return fmt.Errorf("list the members: %w", err)
		}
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
		return nil
	})
	if err != nil {
		return err
	}
	// The newcomer may ask any member for the list. One that has answered a consistent read knows of it.
	for _, address := range others[1:] {
		if err := c.call(address, func(client *clientv3.Client) error { _, err := client.MemberList(ctx); return err }); err != nil {
			return fmt.Errorf("list the members at %s: %w", address, err)
		}
	}
	return nil
}
