package hub_test

import (
	"io"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/regatta-dev/regatta/hub"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

// longLink delays all that passes between an agent and a hub.
type longLink struct {
	address string
	// late is added to the delay of the next segment to the hub, and so of those behind it.
	late atomic.Int64
}

func newLongLink(t *testing.T, to string, delay time.Duration) *longLink {
	listener := must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))
	t.Cleanup(func() { _ = listener.Close() })
	l := &longLink{address: listener.Addr().String()}
	go func() {
		for in, err := listener.Accept(); err == nil; in, err = listener.Accept() {
			out, err := new(net.Dialer).DialContext(t.Context(), "tcp", to)
			if err != nil {
				_ = in.Close()
				continue
			}
			go carry(in, out, func() time.Duration { return delay })
			go carry(out, in, func() time.Duration { return delay + time.Duration(l.late.Swap(0)) })
		}
	}()
	return l
}

func carry(to io.WriteCloser, from io.Reader, delay func() time.Duration) {
	type segment struct {
		data []byte
		due  time.Time
	}
	segments := make(chan segment, 1024)
	go func() {
		defer close(segments)
		for {
			data := make([]byte, 16<<10)
			n, err := from.Read(data)
			if err != nil {
				return
			}
			segments <- segment{data[:n], time.Now().Add(delay())}
		}
	}()
	for s := range segments {
		time.Sleep(time.Until(s.due))
		_, _ = to.Write(s.data) // a closed end shows in its own reads
	}
	_ = to.Close()
}

// The times are some three times those of a real link, to leave a busy machine room.
func TestOneLateSegmentOnALongLinkCostsNeitherAServerNorTheRegion(t *testing.T) {
	t.Parallel()
	const oneWay, patience, retransmission = 450 * time.Millisecond, time.Second, 1500 * time.Millisecond
	s := newReplicaSet(t, func(cfg *hub.Config) { cfg.AttemptTimeout = patience })
	holder, other := s.add(), s.add()
	holder.applyRoute("fleets: [{name: arena}]", "eu", "us")
	holder.join("us", fleets{"arena": 10})
	link, far := newLongLink(t, holder.address, oneWay), *holder
	far.address = link.address
	eu := far.join("eu", fleets{"arena": 10})
	awaitEU(10, holder, other)
	eventually(t, "the route to reach the other replica", func() bool {
		ranked, _ := hubv1.NewAllocatorClient(other.admin).Explain(t.Context(), nearEU())
		return len(ranked.GetClusters()) == 2
	})

	for name, h := range map[string]*testHub{"the replica that holds the stream": holder, "one that it relays to": other} {
		for _, late := range []time.Duration{0, retransmission, 0} {
			link.late.Store(int64(late))
			if server := h.mustAllocate(nearEU()); server.GetCluster() != "eu" {
				t.Fatalf("through %s, with a segment %s late, the request went to %s", name, late, server.GetCluster())
			}
		}
	}
	if live := eu.live(); len(live) != 6 {
		t.Errorf("eu holds %v, want all six servers", live)
	}
}
