package api

import (
	"fmt"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/regatta-dev/regatta/internal/fair"
	uplinkv1 "github.com/regatta-dev/regatta/proto/regatta/uplink/v1"
)

// A cluster's allowance at one replica, in bytes, over its streams and calls.
const (
	bytesPerSecond = 8 << 20
	// burstBytes must exceed the largest message.
	burstBytes = 16 << 20
	// messageCost is added to the size of each message and forwarded request.
	messageCost = 512
	// callCost is that of a new stream, a renewal or a check, each of which may write to etcd.
	callCost = 256 << 10
)

// Its records of matches have an allowance apart, so that a backlog of them never throttles its stream.
// That is 4,000 ends a second of 2 KiB each, with their starts, or 2,000 calls.
const (
	recordBytesPerSecond = 16 << 20
	recordBurstBytes     = 32 << 20
	// recordCallCost is added to the size of each call, which takes a turn of the database.
	recordCallCost = 8 << 10
)

// allowances keeps one cluster's flood from taking the hub's time from the others.
type allowances = fair.Allowances[string]

// spend refuses a call that the cluster cannot afford.
func spend(a *allowances, cluster string, cost int) error {
	if now := time.Now(); !a.Of(cluster, now).AllowN(now, cost) {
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
	if err := s.allowances.Of(s.cluster, time.Now()).WaitN(s.Context(), cost); err != nil {
		return nil, fmt.Errorf("wait for the cluster's allowance: %w", err)
	}
	return message, nil
}
