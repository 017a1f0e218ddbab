package allocation_test

import (
	"context"
	"flag"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	allocationpb "github.com/regatta-dev/regatta/proto/allocation"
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

func TestTheProofThatACallerGaveUpOutlivesItsAgent(t *testing.T) {
	s := newStudio(t)
	ask := func(ctx context.Context, game string) (*allocationpb.AllocationResponse, error) {
		return s.call(ctx, `selectors: [{matchLabels: {game: `+game+`}}]`, "idempotency-key", game, "regatta-confirm", "10m")
	}
	games := []string{"repeated", "abandoned"}
	for _, game := range games {
		s.add(game, 1, podServer())
	}
	// A reply that is held for the game gives each caller the time to go away after its server is stored.
	ctx, giveUp := context.WithCancel(t.Context())
	var callers sync.WaitGroup
	for _, game := range games {
		callers.Go(func() { _, _ = ask(ctx, game) })
	}
	s.awaitCount(agonesv1.StateAllocated, len(games))
	giveUp()
	callers.Wait()
	for _, game := range games {
		s.Annotate(t, s.namespace, game+"-0", rig.Call, "Allocate")
		rig.Eventually(t, func() error {
			if text := s.server(game + "-0").Annotations["regatta.dev/allocations"]; !strings.Contains(text, " -hxd") {
				return fmt.Errorf("%s is not yet both confirmed and marked as unanswered: %q", game, text)
			}
			return nil
		})
	}

	s.replaceAgent()
	if got, err := ask(t.Context(), "repeated"); got.GetGameServerName() != "repeated-0" {
		t.Fatalf("the repeat got %v, %v", got, err)
	}
	t.Parallel()
	s.awaitEvent("abandoned-0", corev1.EventTypeWarning, "TakenBack")
	s.awaitCount(anyState, 1)
	if kept := s.server("repeated-0"); kept.Status.State != agonesv1.StateAllocated || kept.Annotations[confirmBy] != "" {
		t.Errorf("the server that a repeat was given is %s, with annotations %v", kept.Status.State, kept.Annotations)
	}
}

func TestTheIDOfADeletedServerOutlivesItsAgent(t *testing.T) {
	s := newStudio(t)
	s.add("arena", 3, devServer(""))
	ids := []string{"creates the ConfigMap", "updates it"}
	for i, id := range ids {
		server, err := s.persist(t.Context(), id)
		must(t, err)
		must(t, s.Delete(t.Context(), s.server(server)))
		s.awaitCount(anyState, 2-i)
	}
	s.replaceAgent()
	for _, id := range ids {
		if server, err := s.persist(t.Context(), id); reasonOf(err) != "ALLOCATION_ENDED" {
			t.Errorf("the repeat of %q got %q, %v; want ALLOCATION_ENDED", id, server, err)
		}
	}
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
