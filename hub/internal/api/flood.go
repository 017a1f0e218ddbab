package api

import (
	"fmt"
	"hash/maphash"
	"maps"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/regatta-dev/regatta/hub/internal/view"
	uplinkv1 "github.com/regatta-dev/regatta/proto/regatta/uplink/v1"
)

// A cluster's allowance at one replica, in bytes, over all its streams and calls.
const (
	bytesPerSecond = 8 << 20
	// burstBytes must exceed the largest message.
	burstBytes = 16 << 20
	// messageCost is added to the size of each message and forwarded request.
	messageCost = 512
	// callCost is that of a new stream, a renewal or a check, each of which may write to etcd.
	callCost = 256 << 10
	// maxHeldBytes bounds what the hub holds of one cluster. A snapshot cannot be larger.
	maxHeldBytes = 8 << 20
)

// allowances keeps one cluster's flood from taking the hub's time from the others.
type allowances struct {
	mu        sync.Mutex
	byCluster map[string]*rate.Limiter
	swept     time.Time
}

func (a *allowances) of(cluster string, now time.Time) *rate.Limiter {
	a.mu.Lock()
	defer a.mu.Unlock()
	if now.Sub(a.swept) > time.Minute { // a full allowance is as good as none
		maps.DeleteFunc(a.byCluster, func(_ string, l *rate.Limiter) bool { return l.TokensAt(now) >= burstBytes })
		a.swept = now
	}
	if a.byCluster == nil {
		a.byCluster = map[string]*rate.Limiter{}
	}
	if a.byCluster[cluster] == nil {
		a.byCluster[cluster] = rate.NewLimiter(bytesPerSecond, burstBytes)
	}
	return a.byCluster[cluster]
}

// spend refuses a call that the cluster cannot afford.
func (a *allowances) spend(cluster string, cost int) error {
	if now := time.Now(); !a.of(cluster, now).AllowN(now, cost) {
		return status.Errorf(codes.Unavailable, "cluster %s is sending more than the hub takes from one cluster: try again shortly", cluster)
	}
	return nil
}

// boundedStream reads an agent no faster than its allowance, so that a flood
// backs up in the agent, and ends a stream that would have the hub hold too much.
type boundedStream struct {
	uplinkv1.Uplink_ConnectServer

	cluster    string
	allowances *allowances
	held       holdings
}

func (s *boundedStream) Recv() (*uplinkv1.AgentMessage, error) {
	message, err := s.Uplink_ConnectServer.Recv()
	if err != nil {
		return nil, err
	}
	cost := messageCost + s.held.apply(message)
	if err := s.allowances.of(s.cluster, time.Now()).WaitN(s.Context(), cost); err != nil {
		return nil, fmt.Errorf("wait for the cluster's allowance: %w", err)
	}
	if s.held.total > maxHeldBytes {
		return nil, status.Errorf(codes.InvalidArgument, "its fleets and placements take %d bytes, over the limit of %d", s.held.total, maxHeldBytes)
	}
	return message, nil
}

// holdings is the size of what a stream has reported and not withdrawn.
type holdings struct {
	// sizes is by a holding's hash: the names would cost more than all else here.
	sizes map[uint64]int
	seed  maphash.Seed
	total int
}

type holding struct {
	view.Key

	placement bool
}

// reported is a fleet's counts, a placement's status, or the name of either.
type reported interface {
	GetNamespace() string
	GetName() string
}

// apply returns the size of the whole message.
func (h *holdings) apply(message *uplinkv1.AgentMessage) int {
	whole := proto.Size(message)
	measured := proto.MarshalOptions{UseCachedSize: true} // each part has just been measured with the whole
	for _, name := range message.GetRemovedFleets() {
		h.set(name, false, 0)
	}
	for _, name := range message.GetRemovedPlacements() {
		h.set(name, true, 0)
	}
	for _, fleet := range message.GetFleets() {
		h.set(fleet, false, measured.Size(fleet))
	}
	for _, placement := range message.GetPlacements() {
		h.set(placement, true, measured.Size(placement))
	}
	return whole
}

func (h *holdings) set(entry reported, placement bool, size int) {
	if h.sizes == nil {
		h.sizes, h.seed = map[uint64]int{}, maphash.MakeSeed()
	}
	key := maphash.Comparable(h.seed, holding{view.Key{Namespace: entry.GetNamespace(), Name: entry.GetName()}, placement})
	h.total += size - h.sizes[key]
	if size == 0 {
		delete(h.sizes, key)
		return
	}
	h.sizes[key] = size
}
