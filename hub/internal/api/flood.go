package api

import (
	"fmt"
	"maps"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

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
		return status.Errorf(codes.Unavailable,
			"cluster %s is sending more than the hub takes from one cluster: try again shortly", cluster)
	}
	return nil
}

// throttledStream reads an agent no faster than its allowance, so that a flood backs up in the agent.
type throttledStream struct {
	uplinkv1.Uplink_ConnectServer

	cluster    string
	allowances *allowances
}

func (s *throttledStream) Recv() (*uplinkv1.AgentMessage, error) {
	message, err := s.Uplink_ConnectServer.Recv()
	if err != nil {
		return nil, err
	}
	cost := messageCost + proto.Size(message)
	if err := s.allowances.of(s.cluster, time.Now()).WaitN(s.Context(), cost); err != nil {
		return nil, fmt.Errorf("wait for the cluster's allowance: %w", err)
	}
	return message, nil
}
