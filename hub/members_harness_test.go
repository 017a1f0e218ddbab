package hub_test

import (
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"go.etcd.io/etcd/server/v3/embed"

	"github.com/regatta-dev/regatta/hub"
)

// testMember is one of an etcd's three. Its clients reach it through a valve.
type testMember struct {
	*testEtcd

	others []*testMember
	valve  sync.RWMutex // locked while nothing passes
}

// startMembers returns an etcd's members once they have a leader, which is first.
func startMembers(t *testing.T) []*testMember {
	members := make([]*testMember, 3)
	var initial []string
	for i := range members {
		m := &testMember{testEtcd: newEtcd(t)}
		free := must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))
		peer := []url.URL{{Scheme: "http", Host: free.Addr().String()}}
		_ = free.Close()
		m.cfg.Name, m.cfg.ListenPeerUrls, m.cfg.AdvertisePeerUrls = fmt.Sprint("etcd-", i), peer, peer
		m.cfg.TickMs, m.cfg.ElectionMs = 100, 1000 // etcd's defaults
		members[i], initial = m, append(initial, m.cfg.Name+"="+peer[0].String())
	}
	for i, m := range members {
		m.others = slices.Concat(members[:i], members[i+1:])
		m.cfg.InitialCluster = strings.Join(initial, ",")
		m.server = must(embed.StartEtcd(m.cfg))
	}
	for _, m := range members {
		<-m.server.Server.ReadyNotify()
	}
	var leader int
	eventually(t, "a leader", func() bool {
		leader = slices.IndexFunc(members, func(m *testMember) bool { return m.server.Server.Leader() == m.server.Server.MemberID() })
		return leader >= 0
	})
	members[0], members[leader] = members[leader], members[0]
	return members
}

// partition leaves a member to its clients, without a quorum.
func (m *testMember) partition(*testing.T) {
	for _, other := range m.others {
		m.server.Server.CutPeer(other.server.Server.MemberID())
		other.server.Server.CutPeer(m.server.Server.MemberID())
	}
}

// freeze is what a paused process looks like: connections stay open, and new ones are accepted.
func (m *testMember) freeze(t *testing.T) {
	m.valve.Lock()
	t.Cleanup(m.valve.Unlock)
	m.partition(t)
}

func (m *testMember) kill(*testing.T) { m.stop() }

// balancer returns an endpoint that gives its connections to the members in turn, whatever their health.
func balancer(t *testing.T, members ...*testMember) string {
	listener := must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for turn := 0; ; turn++ {
			in, err := listener.Accept()
			if err != nil {
				return
			}
			m := members[turn%len(members)]
			out, err := net.Dial("unix", m.cfg.ListenClientUrls[0].Path) //nolint:noctx // a socket file answers at once
			if err != nil {
				_ = in.Close()
				continue
			}
			go m.pipe(in, out)
			go m.pipe(out, in)
		}
	}()
	return "http://" + listener.Addr().String()
}

func (m *testMember) pipe(to, from net.Conn) {
	defer to.Close()
	for buffer := make([]byte, 32<<10); ; {
		n, err := from.Read(buffer)
		m.valve.RLock()
		_, _ = to.Write(buffer[:n]) // the other direction sees a break
		m.valve.RUnlock()
		if err != nil {
			return
		}
	}
}

// eachEndpoint gives a hub the members' own addresses.
func eachEndpoint(t *testing.T, members []*testMember) func(*hub.Config) {
	var endpoints []string
	for _, m := range members {
		endpoints = append(endpoints, balancer(t, m))
	}
	return func(cfg *hub.Config) { cfg.EtcdEndpoints = endpoints }
}

// oneEndpoint gives a hub one address for them all.
func oneEndpoint(t *testing.T, members []*testMember) func(*hub.Config) {
	endpoint := balancer(t, members...)
	return func(cfg *hub.Config) { cfg.EtcdEndpoints = []string{endpoint} }
}
