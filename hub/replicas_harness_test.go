package hub_test

import (
	"context"
	"io"
	"net"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/regatta-dev/regatta/hub"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

// replicaSet is the replicas of one hub, on one etcd.
type replicaSet struct {
	t       *testing.T
	etcd    *testEtcd
	dataDir string
	changes []func(*hub.Config)
	seeds   []string
	// doors holds what stands between each replica and the calls of its peers.
	doors map[*testHub]*door
}

func newReplicaSet(t *testing.T, changes ...func(*hub.Config)) *replicaSet {
	return &replicaSet{t: t, etcd: startEtcd(t), dataDir: t.TempDir(), changes: changes, doors: map[*testHub]*door{}}
}

func (s *replicaSet) use(cfg *hub.Config) {
	s.etcd.use(cfg)
	cfg.DataDir, cfg.GossipListen, cfg.Peers = s.dataDir, "127.0.0.1:0", s.seeds
	for _, change := range s.changes {
		change(cfg)
	}
}

// add returns another replica once it is ready.
func (s *replicaSet) add() *testHub {
	s.t.Helper()
	// Others must reach a replica before it is ready, so its address is taken from its log.
	d := newDoor(s.t)
	h := runHubSpied(s.t, testConfig(s.t, s.use, func(cfg *hub.Config) { cfg.Advertise = d.address }), func(key, value string) {
		switch key {
		case "gossipAddress":
			s.seeds = append(s.seeds, value)
		case "listenAddress":
			d.leadTo(value)
		}
	})
	s.doors[h] = d
	s.t.Cleanup(h.letAgentsGo)
	return h
}

// letAgentsGo gives a replica a moment to see that the test's agents have ended,
// so that its stop does not wait for them to turn up elsewhere.
func (h *testHub) letAgentsGo() {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(h.t.Context()), 2*time.Second)
	defer cancel()
	for {
		list, _ := hubv1.NewViewsClient(h.admin).ListClusters(ctx, &hubv1.ListClustersRequest{})
		if !slices.ContainsFunc(list.GetClusters(), (*hubv1.Cluster).GetUp) {
			return
		}
		time.Sleep(10 * time.Millisecond)
	}
}

func threeReplicas(t *testing.T, changes ...func(*hub.Config)) (s *replicaSet, a, b, c *testHub) {
	t.Helper()
	s = newReplicaSet(t, changes...)
	return s, s.add(), s.add(), s.add()
}

// awaitEU returns once each replica has that cluster up, with so many Ready servers.
func awaitEU(ready int32, replicas ...*testHub) {
	for _, h := range replicas {
		h.t.Helper()
		eventually(h.t, "eu at "+h.address, func() bool { eu := h.eu(); return eu.GetUp() && eu.GetCounts().GetReady() == ready })
	}
}

// door passes connections on until it is shut.
type door struct {
	address string

	mu    sync.Mutex
	to    string // empty while it is shut
	conns []net.Conn
}

func newDoor(t *testing.T) *door {
	listener := must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))
	d := &door{address: listener.Addr().String()}
	t.Cleanup(func() {
		_ = listener.Close()
		d.leadTo("")
	})
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			d.pass(conn)
		}
	}()
	return d
}

func (d *door) pass(in net.Conn) {
	d.mu.Lock()
	defer d.mu.Unlock()
	out, err := net.Dial("tcp", d.to) //nolint:noctx // loopback answers at once
	if err != nil {
		_ = in.Close()
		return
	}
	d.conns = append(d.conns, in, out)
	pipe := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		_ = to.Close()
	}
	go pipe(in, out)
	go pipe(out, in)
}

// leadTo breaks every connection. With no address, it refuses new ones too.
func (d *door) leadTo(address string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, conn := range d.conns {
		_ = conn.Close()
	}
	d.to, d.conns = address, nil
}
