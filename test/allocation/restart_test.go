package allocation_test

import (
	"context"
	"flag"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	"github.com/regatta-dev/regatta/test/internal/rig"
)

var burst = flag.Int("burst", 200, "how many servers are allocated while the agent is killed")

// No other test runs while these take the agent away.

func TestABurstThatLosesItsAgentHalfwayGetsEveryServerOnce(t *testing.T) {
	s := newStudio(t)
	s.add("arena", *burst, devServer(""))

	var (
		served   atomic.Int32
		answers  sync.Map // by server, the id that got it
		callers  errgroup.Group
		halfway  = make(chan struct{})
		finished = make(chan error, 1)
	)
	callers.SetLimit(50)
	go func() {
		for i := range *burst {
			callers.Go(func() error {
				id := fmt.Sprint("match-", i)
				server, err := s.persist(t.Context(), id)
				if err != nil {
					return fmt.Errorf("%s: %w", id, err)
				}
				if int(served.Add(1)) == *burst/2 {
					close(halfway)
				}
				if other, taken := answers.LoadOrStore(server, id); taken {
					return fmt.Errorf("%s and %s both got %s", id, other, server)
				}
				return nil
			})
		}
		finished <- callers.Wait()
	}()

	select {
	case <-halfway:
	case err := <-finished:
		t.Fatalf("the burst ended early: %v", err)
	}
	s.replaceAgent()
	must(t, <-finished)

	answers.Range(func(server, id any) bool {
		if again, err := s.persist(t.Context(), id.(string)); again != server {
			t.Errorf("%s had %s, and its repeat got %q, %v", id, server, again, err)
		}
		return true
	})
	must(t, s.count(agonesv1.StateAllocated, *burst))
	if _, err := s.call(t.Context(), `{}`); reasonOf(err) != "NO_CAPACITY" {
		t.Errorf("with every server taken: %v", err)
	}
}

func TestAClaimDeadlineOutlivesItsAgent(t *testing.T) {
	s := newStudio(t)
	s.add("forgotten", 1, devServer(""))
	s.wantServer("forgotten-0", `metadata: {annotations: {regatta.dev/claim-deadline: 15s}}`)
	s.replaceAgent()
	t.Parallel()
	s.awaitCount(anyState, 0)
}

// replaceAgent kills the agent, and returns once the next one allocates.
func (s *studio) replaceAgent() {
	s.t.Helper()
	sandbox.Kill(s.t, agent)
	sandbox.Start(s.t, agent)
	rig.Eventually(s.t, func() error {
		_, err := s.create(`{}`, client.DryRunAll)
		return err
	})
}

// persist repeats a request for as long as the answer is Unavailable, as a matchmaker should.
func (s *studio) persist(ctx context.Context, id string) (server string, err error) {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Minute)
	defer cancel()
	for {
		response, err := s.call(ctx, `{}`, "idempotency-key", id)
		if status.Code(err) != codes.Unavailable {
			return response.GetGameServerName(), err
		}
		time.Sleep(250 * time.Millisecond)
	}
}
