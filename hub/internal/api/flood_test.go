package api

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/regatta-dev/regatta/internal/fair"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
	uplinkv1 "github.com/regatta-dev/regatta/proto/regatta/uplink/v1"
)

// endless always has the same message waiting.
type endless struct {
	uplinkv1.Uplink_ConnectServer

	ctx     context.Context
	message *uplinkv1.AgentMessage
}

func (e endless) Context() context.Context { return e.ctx }

func (e endless) Recv() (*uplinkv1.AgentMessage, error) { return e.message, nil }

func TestAFloodIsReadNoFasterThanItsClustersAllowance(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		all := fair.NewAllowances[string](bytesPerSecond, burstBytes)
		message := &uplinkv1.AgentMessage{Fleets: []*hubv1.FleetCounts{{Name: strings.Repeat("x", 1<<20)}}}
		read := func(cluster string, bytes int) time.Duration {
			agent := endless{ctx: t.Context(), message: message}
			stream := &throttledStream{Uplink_ConnectServer: agent, cluster: cluster, allowances: all}
			began := time.Now()
			for range bytes / proto.Size(message) {
				if _, err := stream.Recv(); err != nil {
					t.Fatal(err)
				}
			}
			return time.Since(began).Round(time.Second)
		}
		if took := read("us", burstBytes+100*bytesPerSecond); took != 100*time.Second {
			t.Errorf("a flood was read in %s, want 100s", took)
		}
		if took := read("us", 2*bytesPerSecond); took != 2*time.Second {
			t.Errorf("its next stream was read in %s, want 2s", took)
		}
		if took := read("eu", burstBytes); took != 0 {
			t.Errorf("another cluster waited %s", took)
		}
	})
}
