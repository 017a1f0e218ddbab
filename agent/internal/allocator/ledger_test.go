package allocator

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/regatta-dev/regatta/agent/internal/allocator/allocatortest"
	"github.com/regatta-dev/regatta/internal/alloc"
)

// In each ledger, callers with short deadlines meet lost, late and
// unacknowledged writes, and up to three handovers. Some repeat their ids and some have none.
func TestGuaranteesHoldWhateverBecomesOfTheWrites(t *testing.T) {
	const callers = 40
	for seed := range uint64(50) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			simulate(t, 60, Options{MaxWrites: 8}, func(t *testing.T, c *cluster) {
				c.SetFault(allocatortest.Unreliable(seed))
				var leader atomic.Pointer[Allocator]
				leader.Store(c.Allocator)
				answers := make([]string, callers)
				var running sync.WaitGroup
				for i := range callers {
					running.Go(func() { answers[i] = playCaller(t, &leader, i, rand.New(rand.NewPCG(seed, uint64(i)))) })
				}
				handovers := rand.New(rand.NewPCG(seed, callers))
				for range seed % 4 {
					time.Sleep(time.Duration(handovers.IntN(20_000)) * time.Millisecond)
					c.Drain(t.Context())
					c.restart()
					leader.Store(c.Allocator)
				}
				running.Wait()
				time.Sleep(time.Hour)
				checkAnswers(t, c, answers)
			})
		})
	}
}

// checkAnswers requires that exactly one caller was told of each Allocated server, and none of any other.
func checkAnswers(t *testing.T, c *cluster, answers []string) {
	t.Helper()
	told := map[string]int{}
	for _, name := range answers {
		told[name]++
	}
	if told[""] > len(answers)*3/4 {
		t.Errorf("only %d callers were served, which proves little", len(answers)-told[""])
	}
	for i := range 60 {
		gs := c.Get(fmt.Sprintf("gs-%02d", i))
		if n := told[gs.Name]; n > 1 || (n == 1) != (gs.Status.State == allocated) {
			t.Errorf("%s is %s, and %d callers were told of it", gs.Name, gs.Status.State, n)
		}
	}
}

// playCaller returns the one server that a caller was told of, if any.
func playCaller(t *testing.T, leader *atomic.Pointer[Allocator], caller int, random *rand.Rand) (server string) {
	r, tries := anyServer(), 1
	if caller%2 == 0 {
		r, tries = withID(fmt.Sprint(caller)), 1+random.IntN(4)
	}
	for range tries {
		time.Sleep(time.Duration(random.IntN(20_000)) * time.Millisecond)
		ctx, cancel := context.WithTimeout(t.Context(), time.Duration(1+random.IntN(1500))*time.Millisecond)
		status, err := leader.Load().Allocate(ctx, prepared(r))
		cancel()
		if server != "" && (err == nil && status.GameServerName != server || alloc.ReasonOf(err) == alloc.ReasonEnded) {
			t.Errorf("caller %d had %s, then got %q, %v", caller, server, status.GameServerName, err)
		}
		if err == nil {
			server = status.GameServerName
		}
	}
	return server
}
