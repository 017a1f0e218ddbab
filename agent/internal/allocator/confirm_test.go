package allocator

import (
	"testing"
	"time"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	"github.com/regatta-dev/regatta/agent/internal/allocator/allocatortest"
	"github.com/regatta-dev/regatta/internal/alloc"
)

func TestAClaimDeadline(t *testing.T) {
	reuse := (*agonesv1.GameServer).MarkReady
	for name, tc := range map[string]struct {
		meanwhile func(*cluster)
		want      agonesv1.GameServerState
	}{
		"takes back a server whose game is silent": {func(*cluster) {}, shutdown},
		"survives a restart":                       {(*cluster).restart, shutdown},
		"is met by a confirmation":                 {func(c *cluster) { c.Edit("gs-00", sdkAllocate) }, allocated},
		"is void after a re-allocation":            {func(c *cluster) { c.send(join("b")).gets("gs-00") }, allocated},
		"does not bind the server's next match":    {func(c *cluster) { c.Edit("gs-00", reuse); c.send(anyServer()).gets("gs-00") }, allocated},
		"nor one that a client starts by writing the state": {func(c *cluster) {
			c.Edit("gs-00", reuse)
			time.Sleep(time.Second)
			c.Edit("gs-00", func(gs *agonesv1.GameServer) { gs.Status.State = allocated })
		}, allocated},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, 1, Options{}, func(_ *testing.T, c *cluster) {
				deadline := time.Now().Add(time.Minute)
				c.send(alloc.Request{Namespace: "games", ClaimDeadline: time.Minute}).gets("gs-00")
				time.Sleep(30 * time.Second)
				tc.meanwhile(c)
				c.SetSidecarFlushed("gs-00", true)
				time.Sleep(time.Until(deadline) - time.Millisecond)
				c.wantStates(allocated)
				time.Sleep(time.Second)
				c.wantStates(tc.want)
			})
		})
	}
}

func TestAGameThatCouldNotBeHeardGetsTimeToConfirm(t *testing.T) {
	// Each lasts until the deadline has passed.
	for name, outage := range map[string]func(*cluster){
		"its sidecar was cut off": func(*cluster) { time.Sleep(time.Minute) },
		"there was no agent": func(c *cluster) {
			c.stop()
			time.Sleep(time.Hour)
			c.restart()
			c.SetSidecarFlushed("gs-00", true)
			c.SetSidecarFlushed("gs-01", true)
		},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, 2, Options{}, func(_ *testing.T, c *cluster) {
				c.send(alloc.Request{Namespace: "games", ClaimDeadline: time.Minute}).gets("gs-00")
				c.send(alloc.Request{Namespace: "games", ClaimDeadline: time.Minute}).gets("gs-01")
				outage(c)
				time.Sleep(DefaultRetryGrace - time.Second)
				c.wantStates(allocated, allocated)
				c.Edit("gs-00", sdkAllocate)
				time.Sleep(2 * time.Second)
				c.wantStates(allocated, shutdown)
			})
		})
	}
}

func TestAConfirmationThatRacesTheTakeBackWins(t *testing.T) {
	simulate(t, 1, Options{}, func(_ *testing.T, c *cluster) {
		c.SetSidecarFlushed("gs-00", true)
		c.send(alloc.Request{Namespace: "games", ClaimDeadline: time.Minute}).gets("gs-00")
		time.Sleep(time.Minute - allocatortest.WriteTime/2) // the Shutdown is on its way
		c.Edit("gs-00", sdkAllocate)
		time.Sleep(time.Hour)
		c.wantStates(allocated)
	})
}

func TestARepeatIsNotGivenAServerThatIsBeingTakenBack(t *testing.T) {
	simulate(t, 1, Options{}, func(_ *testing.T, c *cluster) {
		c.SetSidecarFlushed("gs-00", true)
		r := alloc.Request{Namespace: "games", ID: "match", ClaimDeadline: time.Minute}
		c.send(r).gets("gs-00")
		time.Sleep(time.Minute - allocatortest.WriteTime/2) // the Shutdown is on its way
		c.send(r).fails(alloc.ReasonEnded)
	})
}

func held() alloc.Request {
	return alloc.Request{Namespace: "games", ID: "match", ConfirmWithin: 15 * time.Second}
}

func TestAHeldReplyWaitsForTheGameOrMovesOn(t *testing.T) {
	simulate(t, 3, Options{}, func(_ *testing.T, c *cluster) {
		p := c.send(held())
		time.Sleep(25 * time.Second)
		c.wantStates(shutdown, allocated, ready)
		p.waits()
		c.Edit("gs-01", sdkAllocate)
		p.gets("gs-01")
		c.restart()
		c.send(held()).gets("gs-01")
	})
}

func TestAHeldReplyMovesOnAtOnceWhenTheGameCrashes(t *testing.T) {
	simulate(t, 2, Options{}, func(_ *testing.T, c *cluster) {
		p := c.send(held())
		time.Sleep(time.Second)
		c.Edit("gs-00", func(gs *agonesv1.GameServer) { gs.Status.State = agonesv1.StateUnhealthy })
		time.Sleep(time.Second)
		c.Edit("gs-01", sdkAllocate)
		p.gets("gs-01")
	})
}

func TestABuildThatNeverConfirmsCostsThreeServersAtMost(t *testing.T) {
	simulate(t, 4, Options{}, func(_ *testing.T, c *cluster) {
		c.send(held()).fails(alloc.ReasonUnconfirmed)
		c.wantStates(shutdown, shutdown, shutdown, ready)
	})
}

func TestARepeatAfterARestartIsHeldToo(t *testing.T) {
	simulate(t, 2, Options{}, func(_ *testing.T, c *cluster) {
		first := c.send(held())
		time.Sleep(time.Second)
		c.restart()
		first.fails(alloc.ReasonOutcomeUnknown)
		repeat := c.send(held())
		repeat.waits()
		c.Edit("gs-00", sdkAllocate)
		repeat.gets("gs-00")
		c.wantStates(allocated, ready)
	})
}

func TestNobodyJoinsAServerUntilItsHeldReplyIsReleased(t *testing.T) {
	simulate(t, 1, Options{}, func(_ *testing.T, c *cluster) {
		c.send(held())
		patient := join("b")
		patient.Wait = time.Minute
		p := c.send(patient)
		time.Sleep(time.Second)
		p.waits()
		c.Edit("gs-00", sdkAllocate)
		p.gets("gs-00")
	})
}

func TestAwaitConfirmation(t *testing.T) {
	simulate(t, 2, Options{}, func(t *testing.T, c *cluster) {
		confirmed := alloc.Request{Namespace: "games", Attempt: "a", ClaimDeadline: time.Minute}
		silent := alloc.Request{Namespace: "games", Attempt: "b", ClaimDeadline: time.Minute}
		c.send(confirmed).gets("gs-00")
		c.send(silent).gets("gs-01")
		start := time.Now()
		time.AfterFunc(time.Second, func() { c.Edit("gs-00", sdkAllocate) })
		if err := c.AwaitConfirmation(t.Context(), confirmed.Key()); err != nil || time.Since(start) != time.Second {
			t.Errorf("a game that confirms after 1s: %v after %v", err, time.Since(start))
		}
		if err := c.AwaitConfirmation(t.Context(), silent.Key()); alloc.ReasonOf(err) != alloc.ReasonEnded {
			t.Errorf("a silent game: %v, want %v", err, alloc.ReasonEnded)
		}
	})
}
