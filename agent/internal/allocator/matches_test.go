package allocator

import (
	"slices"
	"testing"
	"time"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	"github.com/regatta-dev/regatta/agent/internal/matchlog"
	"github.com/regatta-dev/regatta/internal/alloc"
	"github.com/regatta-dev/regatta/internal/match"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

func TestAMatchIsRecordedInTheWritesThatAllocate(t *testing.T) {
	simulate(t, 1, Options{}, func(t *testing.T, c *cluster) {
		name := c.Servers()[0].Name
		viaHub, own, madeUp := join("ann"), join("bo"), join("cy")
		viaHub.Attempt, viaHub.HubID, viaHub.Players = "token", "first", []alloc.Player{{ID: "di"}}
		own.ID, madeUp.ID = "second", alloc.MadeUpID()
		for _, r := range []alloc.Request{viaHub, own, madeUp} {
			c.send(r).gets(name)
		}
		m := matchlog.Running(c.Get(name))
		if m.GetOrigin() != hubv1.Match_HUB || !slices.Equal(match.RequestIDs(m), []string{"first", "second"}) ||
			!slices.Equal(match.PlayerIDs(m), []string{"ann", "bo", "cy", "di"}) || c.Writes() != 3 {
			t.Errorf("%d writes stored %v", c.Writes(), m)
		}
	})
}

func TestAnAllocationFirstEndsAMatchThatWasLeftByHand(t *testing.T) {
	simulate(t, 1, Options{}, func(t *testing.T, c *cluster) {
		name := c.Servers()[0].Name
		c.send(withID("first")).gets(name)
		c.Edit(name, func(gs *agonesv1.GameServer) { gs.Status.State = ready })
		unconfirmed := withID("second")
		unconfirmed.ClaimDeadline = time.Second
		c.send(unconfirmed).gets(name)
		c.SetSidecarFlushed(c.Get(name).UID, true)
		time.Sleep(2 * time.Second)
		c.wantStates(shutdown)
		if m := matchlog.Final(c.Get(name)); m.GetRequestId() != "second" || m.GetEnd().GetCause() != hubv1.End_TAKEN_BACK {
			t.Errorf("the server ended with %v", m)
		}
		if m := matchlog.Ended(c.Get(name))[0]; m.GetRequestId() != "first" || m.GetEnd().GetCause() != hubv1.End_OPERATOR {
			t.Errorf("the first match is %v", m)
		}
	})
}
