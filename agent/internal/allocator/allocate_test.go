package allocator

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	allocationv1 "github.com/regatta-dev/regatta/agent/api/allocation/v1"
	"github.com/regatta-dev/regatta/agent/internal/allocator/allocatortest"
	"github.com/regatta-dev/regatta/internal/alloc"
)

func TestConcurrentRequestsGetAServerEachAtTheCostOfOneWrite(t *testing.T) {
	simulate(t, 20, Options{}, func(t *testing.T, c *cluster) {
		start := time.Now()
		var all []*pending
		for range 20 {
			all = append(all, c.send(anyServer()))
		}
		c.send(anyServer()).fails(alloc.ReasonNoCapacity)
		for i, p := range all {
			p.gets(fmt.Sprintf("gs-%02d", i))
		}
		if took := time.Since(start); took != allocatortest.WriteTime || c.Writes() != 20 {
			t.Errorf("took %v and %d writes, want %v and 20", took, c.Writes(), allocatortest.WriteTime)
		}
	})
}

func TestTheReplyShowsTheRequestsMetadataButNoBookkeeping(t *testing.T) {
	simulate(t, 1, Options{}, func(t *testing.T, c *cluster) {
		p := c.send(request(`metadata: {labels: {mode: duel}, annotations: {map: docks}}`))
		p.gets("gs-00")
		const now = "2000-01-01T00:00:00Z"
		want := &allocationv1.Metadata{
			Labels: map[string]string{agonesv1.LabelFleet: "arena", "mode": "duel"},
			Annotations: map[string]string{
				"map": "docks", agonesv1.AnnotationLastAllocated: now, agonesv1.AnnotationAllocatedAt: now, agonesv1.AnnotationMatchID: "m-eth73mdprz054y3j",
			},
		}
		if diff := cmp.Diff(want, p.status.Metadata); diff != "" {
			t.Errorf("metadata (-want +got):\n%s", diff)
		}
	})
}

func TestConcurrentJoinsFillServersInOrderAndShareWrites(t *testing.T) {
	simulate(t, 6, Options{}, func(t *testing.T, c *cluster) {
		var all []*pending
		for i := range 30 {
			all = append(all, c.send(join(fmt.Sprint("p", i))))
		}
		for i, p := range all {
			p.gets(fmt.Sprintf("gs-%02d", i/10))
			if seat := len(p.status.Lists["players"].Values) - 1; seat != i%10 {
				t.Errorf("player %d has seat %d", i, seat)
			}
		}
		c.wantStates(allocated, allocated, allocated, ready, ready, ready)
		if c.Writes() != 6 {
			t.Errorf("%d writes, want two for each server", c.Writes())
		}
	})
}

func TestAClaimThatAnotherWriterOvertakes(t *testing.T) {
	for name, tc := range map[string]struct {
		change func(*agonesv1.GameServer)
		want   string
	}{
		"keeps its server if that still matches": {func(gs *agonesv1.GameServer) { gs.Labels["new"] = "label" }, "gs-00"},
		"moves on if the game reserved it":       {func(gs *agonesv1.GameServer) { gs.MarkReserved(nil) }, "gs-01"},
		"moves on if the room is gone":           {func(gs *agonesv1.GameServer) { gs.Status.Counters["rooms"] = agonesv1.CounterStatus{} }, "gs-01"},
		"moves on if it was deleted":             {nil, "gs-01"},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, 2, Options{}, func(_ *testing.T, c *cluster) {
				p := c.send(request(`selectors: [{counters: {rooms: {minAvailable: 1}}}]`))
				c.Edit("gs-00", tc.change)
				p.gets(tc.want)
			})
		})
	}
}

func TestFailuresThatTakeNothingAreToldApart(t *testing.T) {
	for name, tc := range map[string]struct {
		writeErr error
		want     alloc.Reason
	}{
		"endless conflicts":          {apierrors.NewConflict(schema.GroupResource{}, "", allocatortest.ErrBroken), alloc.ReasonContention},
		"a throttled agent":          {apierrors.NewTooManyRequests("", 1), alloc.ReasonOverloaded},
		"an API server that is down": {&net.OpError{Op: "dial", Err: allocatortest.ErrBroken}, alloc.ReasonUnavailable},
		"a change that is refused":   {apierrors.NewInvalid(schema.GroupKind{}, "", nil), alloc.ReasonInvalid},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, 1, Options{}, func(_ *testing.T, c *cluster) {
				c.SetFault(allocatortest.Failing(tc.writeErr))
				c.send(anyServer()).fails(tc.want)
				c.SetFault(nil)
				c.send(anyServer()).gets("gs-00")
			})
		})
	}
}

func TestARefusedChangeDoesNotFailThoseThatSharedItsWrite(t *testing.T) {
	simulate(t, 1, Options{}, func(_ *testing.T, c *cluster) {
		c.SetFault(func(ctx context.Context, want *agonesv1.GameServer, commit func() error) error {
			if want.Annotations["huge"] != "" {
				return apierrors.NewInvalid(schema.GroupKind{}, "", nil)
			}
			return allocatortest.Slow(allocatortest.WriteTime)(ctx, want, commit)
		})
		bad := join("c")
		bad.Spec.Metadata.Annotations = map[string]string{"huge": "text"}
		first, before, refused, after := c.send(join("a")), c.send(join("b")), c.send(bad), c.send(join("d"))
		refused.fails(alloc.ReasonInvalid)
		for _, p := range []*pending{first, before, after} {
			p.gets("gs-00")
		}
	})
}

func TestNoWriteStartsAfterTheDeadline(t *testing.T) {
	simulate(t, 2, Options{MaxWrites: 1}, func(_ *testing.T, c *cluster) {
		c.nextWrite(allocatortest.Slow(2 * time.Second))
		ahead := c.send(anyServer())
		c.sendWithin(time.Second, anyServer()).fails(alloc.ReasonDeadlineExceeded)
		ahead.gets("gs-00")
		time.Sleep(time.Minute)
		c.wantStates(allocated, ready)
		c.send(anyServer()).gets("gs-01")
	})
}

func TestADryRunTakesNothing(t *testing.T) {
	simulate(t, 1, Options{}, func(_ *testing.T, c *cluster) {
		c.send(alloc.Request{Namespace: "games", DryRun: true}).gets("gs-00")
		c.wantStates(ready)
	})
}

func TestServersWithAFlushedSidecarGoFirst(t *testing.T) {
	simulate(t, 3, Options{}, func(_ *testing.T, c *cluster) {
		c.SetSidecarFlushed("gs-01", true)
		c.SetSidecarFlushed("gs-02", true)
		c.SetSidecarFlushed("gs-01", false)
		c.send(anyServer()).gets("gs-02")
		c.send(anyServer()).gets("gs-00")
	})
}

func TestOnlyTheLeaderAllocates(t *testing.T) {
	follower := New(Options{Log: slog.New(slog.DiscardHandler)})
	if _, err := follower.Allocate(t.Context(), anyServer()); alloc.ReasonOf(err) != alloc.ReasonUnavailable {
		t.Errorf("before its term: %v, want %v", err, alloc.ReasonUnavailable)
	}
	simulate(t, 0, Options{}, func(_ *testing.T, c *cluster) {
		waiting := c.send(alloc.Request{Namespace: "games", Wait: time.Minute})
		c.stop()
		waiting.fails(alloc.ReasonUnavailable)
		c.send(anyServer()).fails(alloc.ReasonUnavailable)
	})
}
