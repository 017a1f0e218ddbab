package allocator

import (
	"context"
	"testing"
	"time"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	"github.com/regatta-dev/regatta/agent/internal/allocator/allocatortest"
	"github.com/regatta-dev/regatta/agent/internal/allocator/ledger"
	"github.com/regatta-dev/regatta/internal/alloc"
)

func attempt() alloc.Request { return alloc.Request{Namespace: "games", Attempt: "attempt"} }

func attemptKey() alloc.Key { return alloc.Key{Namespace: "games", Attempt: "attempt"} }

// An outcome is what the hub learns from an order to take back.
type outcome string

const (
	wasTaken     outcome = "taken back"
	nothingHolds outcome = "nothing holds the attempt"
	stands       outcome = "stands"
)

type order func(*Allocator, context.Context, alloc.Key) (bool, error)

func (c *cluster) wantOutcome(give order, want outcome) {
	c.t.Helper()
	taken, err := give(c.Allocator, c.t.Context(), attemptKey())
	if err != nil {
		c.t.Fatal(err)
	}
	_, err = c.Lookup(c.t.Context(), attemptKey())
	got := map[alloc.Reason]outcome{alloc.ReasonAllocated: stands, alloc.ReasonEnded: nothingHolds}[alloc.ReasonOf(err)]
	if taken && got == nothingHolds {
		got = wasTaken
	}
	if got != want || taken != (want == wasTaken) {
		c.t.Fatalf("taken is %v, and Lookup() then says %v; want the outcome %q", taken, err, want)
	}
}

func TestTheHubsOrdersToTakeBack(t *testing.T) {
	opening, joining := attempt(), join("a")
	joining.Attempt = opening.Attempt
	allocate := func(c *cluster) { c.send(opening).gets("gs-00") }
	for name, tc := range map[string]struct {
		request             alloc.Request
		before              func(*cluster)
		plain, ifUnanswered outcome
	}{
		"this leader's allocation":   {opening, allocate, wasTaken, wasTaken},
		"a write under way":          {opening, func(c *cluster) { c.send(opening) }, wasTaken, wasTaken},
		"one that has yet to arrive": {opening, func(*cluster) {}, nothingHolds, nothingHolds},
		"one that the game confirmed": {
			opening, func(c *cluster) { allocate(c); c.Edit("gs-00", sdkAllocate) }, wasTaken, wasTaken,
		},
		"an earlier leader's, long after": {
			opening, func(c *cluster) { allocate(c); c.restart(); time.Sleep(time.Hour) }, wasTaken, stands,
		},
		"an earlier leader's, repeated by this one": {
			opening, func(c *cluster) { allocate(c); c.restart(); allocate(c) }, wasTaken, stands,
		},
		"one that was answered": {
			opening, func(c *cluster) { allocate(c); c.NoteAnswered(opening.Key()) }, stands, stands,
		},
		"one that another has joined": {
			opening, func(c *cluster) { allocate(c); c.send(join("b")).gets("gs-00") }, stands, stands,
		},
		"one that another is just joining": {
			opening, func(c *cluster) { allocate(c); c.send(join("b")); time.Sleep(time.Millisecond) }, stands, stands,
		},
		"a re-allocation": {
			joining, func(c *cluster) { c.send(anyServer()).gets("gs-00"); c.send(joining).gets("gs-00") }, stands, stands,
		},
		"one whose server has another match": {opening, func(c *cluster) {
			allocate(c)
			c.Edit("gs-00", (*agonesv1.GameServer).MarkReady)
			c.send(anyServer()).gets("gs-00")
		}, nothingHolds, nothingHolds},
	} {
		check := func(give order, want outcome) func(*testing.T, *cluster) {
			return func(_ *testing.T, c *cluster) {
				tc.before(c)
				state := c.Get("gs-00").Status.State
				c.wantOutcome(give, want)
				if want == stands {
					c.send(tc.request).gets("gs-00")
					c.wantOutcome((*Allocator).TakeBack, stands)
				} else {
					c.send(tc.request).fails(alloc.ReasonEnded)
				}
				time.Sleep(time.Hour)
				c.wantStates(map[outcome]agonesv1.GameServerState{wasTaken: shutdown, nothingHolds: state, stands: allocated}[want])
			}
		}
		t.Run("TakeBack of "+name, func(t *testing.T) { simulate(t, 1, Options{}, check((*Allocator).TakeBack, tc.plain)) })
		t.Run("TakeBackIfUnanswered of "+name, func(t *testing.T) {
			simulate(t, 1, Options{}, check((*Allocator).TakeBackIfUnanswered, tc.ifUnanswered))
		})
	}
}

// delayShutdowns has each take-back land long after it was sent.
func delayShutdowns(c *cluster) {
	c.SetFault(func(ctx context.Context, want *agonesv1.GameServer, commit func() error) error {
		if want.Status.State == shutdown {
			return allocatortest.Slow(time.Minute)(ctx, want, commit)
		}
		return allocatortest.Slow(allocatortest.WriteTime)(ctx, want, commit)
	})
}

func TestAShutdownThatLosesToAJoinLeavesTheAttemptStandingUnderEveryLeader(t *testing.T) {
	simulate(t, 1, Options{}, func(_ *testing.T, c *cluster) {
		c.send(attempt()).gets("gs-00")
		delayShutdowns(c)
		time.AfterFunc(time.Second, func() { _, _ = c.Allocate(c.t.Context(), prepared(join("b"))) })
		c.wantOutcome((*Allocator).TakeBack, stands)
		c.restart()
		c.wantOutcome((*Allocator).TakeBack, stands)
		time.Sleep(time.Hour)
		c.wantStates(allocated)
	})
}

func TestADeadLeadersShutdownCannotEndAMatchThatItsSuccessorAnswered(t *testing.T) {
	t.Run("an attempt", func(t *testing.T) {
		simulate(t, 1, Options{}, func(t *testing.T, c *cluster) {
			c.send(attempt()).gets("gs-00")
			delayShutdowns(c)
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			if _, err := c.TakeBackIfUnanswered(ctx, attemptKey()); err == nil {
				t.Fatal("the take-back was reported before it was stored")
			}
			c.restart()
			c.wantOutcome((*Allocator).TakeBackIfUnanswered, stands)
			time.Sleep(time.Hour)
			c.wantStates(allocated)
		})
	})
	t.Run("an id", func(t *testing.T) {
		simulate(t, 1, Options{}, func(_ *testing.T, c *cluster) {
			delayShutdowns(c)
			c.send(withID("match")).cancel()
			time.Sleep(DefaultRetryGrace + time.Second)
			c.SetFault(allocatortest.Failing(allocatortest.ErrBroken))
			c.restart()
			c.sendWithin(time.Second, withID("match")).fails(alloc.ReasonOutcomeUnknown)
			c.SetFault(nil)
			time.Sleep(time.Hour)
			c.wantStates(shutdown)
		})
	})
}

func TestAnAnsweredAttemptCostsNoWriteAndIsNotTakenBackForWantOfARepeat(t *testing.T) {
	simulate(t, 2, Options{}, func(t *testing.T, c *cluster) {
		c.send(attempt()).cancel()
		c.send(alloc.Request{Namespace: "games", Attempt: "forgotten"}).cancel()
		time.Sleep(time.Second)
		c.NoteAnswered(attemptKey())
		if time.Sleep(time.Second); c.Writes() != 2 {
			t.Errorf("%d writes, want only the two that allocate", c.Writes())
		}
		time.Sleep(time.Hour)
		c.wantStates(allocated, shutdown)
	})
}

// giveUpOn leaves a request's server Allocated, and its caller with no answer.
func giveUpOn(c *cluster, r alloc.Request) {
	p := c.send(r)
	p.cancel()
	p.fails(alloc.ReasonOutcomeUnknown)
}

func TestAServerThatNobodyWasToldOfIsTakenBackByALaterLeader(t *testing.T) {
	killed := func(c *cluster) { time.Sleep(time.Second); c.restart() }
	for name, tc := range map[string]struct {
		request alloc.Request
		change  func(*cluster)
	}{
		"after a kill":                      {withID("match"), killed},
		"after two":                         {withID("match"), func(c *cluster) { killed(c); killed(c) }},
		"after a handover during its write": {withID("match"), (*cluster).handOver},
		"though the game called Allocate": {withID("match"), func(c *cluster) {
			time.Sleep(time.Second)
			c.Edit("gs-00", sdkAllocate)
			c.restart()
		}},
		"though the game confirmed a held reply": {held(), func(c *cluster) { killed(c); c.Edit("gs-00", sdkAllocate) }},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, 2, Options{}, func(_ *testing.T, c *cluster) {
				due := time.Now().Add(DefaultRetryGrace)
				giveUpOn(c, tc.request)
				tc.change(c)
				time.Sleep(time.Until(due))
				c.wantStates(allocated, ready)
				time.Sleep(time.Second)
				c.wantStates(shutdown, ready)
				c.send(tc.request).fails(alloc.ReasonEnded)
			})
		})
	}
}

func TestARepeatUnsealsItsServerBeforeItIsAnswered(t *testing.T) {
	simulate(t, 2, Options{}, func(t *testing.T, c *cluster) {
		r := alloc.Request{Namespace: "games", ID: "match", ClaimDeadline: time.Hour}
		deadline := time.Now().Add(time.Hour)
		giveUpOn(c, r)
		time.Sleep(time.Second)
		c.restart()
		c.SetFault(allocatortest.Failing(allocatortest.ErrBroken))
		repeat := c.send(r)
		time.Sleep(DefaultRetryGrace - time.Second/2)
		repeat.waits()
		c.SetFault(nil)
		repeat.cancel()
		c.send(r).gets("gs-00")
		if h := ledger.Of(c.Get("gs-00")); h.Sealed || !h.ConfirmBy.Equal(deadline) {
			t.Errorf("the reply came with the ledger %+v, want no seal, and the claim deadline as it was", h)
		}
		c.restart()
		time.Sleep(time.Hour / 2)
		c.wantStates(allocated, ready)
	})
}

func TestASealThatLandsAfterAnotherLeadersAnswerEndsNoMatch(t *testing.T) {
	simulate(t, 1, Options{}, func(t *testing.T, c *cluster) {
		giveUpOn(c, withID("match"))
		c.nextWrite(allocatortest.Slow(5 * time.Second))
		time.Sleep(time.Second)
		c.restart()
		c.send(withID("match")).gets("gs-00")
		c.restart()
		time.Sleep(time.Hour)
		c.wantStates(allocated)
		if h := ledger.Of(c.Get("gs-00")); h.Sealed || c.Writes() != 3 {
			t.Errorf("after %d writes the ledger is %+v; want the allocation, the late seal and its removal", c.Writes(), h)
		}
	})
}

func TestAHandoverFinishesTheTakeBackOfARequestWithNoID(t *testing.T) {
	simulate(t, 1, Options{}, func(_ *testing.T, c *cluster) {
		giveUpOn(c, anyServer())
		c.handOver()
		c.wantStates(shutdown)
	})
}

func TestALeaderThatLosesItsLeaseStillTakesBackWhatRequestsWithNoIDLeft(t *testing.T) {
	outage := allocatortest.Failing(allocatortest.ErrBroken)
	for name, tc := range map[string]struct {
		before, meanwhile func(*cluster)
		want              agonesv1.GameServerState
	}{
		"a take-back that failed": {
			before: func(c *cluster) { giveUpOn(c, anyServer()); c.SetFault(outage) }, want: shutdown,
		},
		"a write that landed unacknowledged": {
			before: func(c *cluster) { leaveIndeterminate(c, anyServer()) }, want: shutdown,
		},
		"a write that is still on its way": {
			before: func(c *cluster) {
				c.nextWrite(allocatortest.Slow(time.Minute))
				giveUpOn(c, anyServer())
			},
			want: ready,
		},
		"but not a match that has been joined since": {
			before:    func(c *cluster) { leaveIndeterminate(c, anyServer()) },
			meanwhile: func(c *cluster) { c.send(join("b")).gets("gs-00") },
			want:      allocated,
		},
		"nor the server's next match": {
			before: func(c *cluster) { leaveIndeterminate(c, anyServer()) },
			meanwhile: func(c *cluster) {
				c.Edit("gs-00", (*agonesv1.GameServer).MarkReady)
				c.send(anyServer()).gets("gs-00")
			},
			want: allocated,
		},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, 1, Options{Leftovers: &Leftovers{}}, func(t *testing.T, c *cluster) {
				tc.before(c)
				time.Sleep(5 * time.Second)
				c.restart()
				c.SetFault(nil)
				if tc.meanwhile != nil {
					tc.meanwhile(c)
				}
				follower := New(c.options)
				follower.TakeBackLeftovers(t.Context())
				time.Sleep(time.Hour)
				c.wantStates(tc.want)
			})
		})
	}
}

func TestConcurrentOrdersReportOneTakeBack(t *testing.T) {
	simulate(t, 1, Options{}, func(t *testing.T, c *cluster) {
		c.send(attempt()).gets("gs-00")
		reports := make(chan bool, 2)
		for range 2 {
			go func() {
				taken, _ := c.TakeBack(t.Context(), attemptKey())
				reports <- taken
			}()
		}
		if first, second := <-reports, <-reports; first == second {
			t.Errorf("both orders report taken = %v, want exactly one", first)
		}
	})
}
