package allocator

import (
	"fmt"
	"log/slog"
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	"github.com/regatta-dev/regatta/agent/internal/allocator/ledger"
	"github.com/regatta-dev/regatta/agent/internal/allocator/tombstones"
	"github.com/regatta-dev/regatta/agent/internal/segments/segmentstest"
	"github.com/regatta-dev/regatta/internal/alloc"
)

func (c *cluster) newTombstones() *tombstones.Set {
	return tombstones.New(&c.segments, DefaultIDWindow, slog.New(slog.DiscardHandler))
}

// remove deletes a server as its controller does, and returns how long the finalizer stayed.
func (c *cluster) remove(name string) time.Duration {
	start := time.Now()
	c.Edit(name, func(gs *agonesv1.GameServer) { gs.DeletionTimestamp = new(metav1.Now()) })
	for c.options.Tombstones.Add(c.Get(name)) {
		time.Sleep(time.Millisecond)
	}
	c.Edit(name, nil)
	return time.Since(start)
}

func TestTheIDsOfADeletedServerEndUnderEveryLaterLeaderUntilTheWindowDoes(t *testing.T) {
	for name, remove := range map[string]func(*cluster){
		"with a finalizer": func(c *cluster) { c.remove("gs-00") },
		"with none":        func(c *cluster) { c.Edit("gs-00", nil); time.Sleep(time.Second) },
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, 2, Options{}, func(t *testing.T, c *cluster) {
				windowEnds := time.Now().Add(DefaultIDWindow)
				joining := join("a")
				joining.ID = "seat"
				c.send(withID("match")).gets("gs-00")
				c.send(joining).gets("gs-00")
				remove(c)
				c.restart()
				c.send(joining).fails(alloc.ReasonEnded)
				time.Sleep(time.Until(windowEnds))
				c.restart()
				c.send(withID("match")).fails(alloc.ReasonEnded)
				time.Sleep(time.Second)
				c.send(withID("match")).gets("gs-01")
				time.Sleep(2 * time.Minute)
				if stored, _ := c.segments.Counts(); stored != 0 {
					t.Errorf("%d segments outlast the window", stored)
				}
			})
		})
	}
}

func TestOnlyCallersOwnAnsweredIDsAreStoredForADeletedServer(t *testing.T) {
	for name, r := range map[string]alloc.Request{
		"no id": anyServer(), "an attempt": attempt(), "a made-up id": withID(alloc.MadeUpID()), "a reply still held": held(),
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, 1, Options{}, func(t *testing.T, c *cluster) {
				c.send(r)
				time.Sleep(time.Second)
				took := c.remove("gs-00")
				time.Sleep(time.Second)
				if _, puts := c.segments.Counts(); took != 0 || puts != 0 {
					t.Errorf("the deletion waited %v and cost %d writes, want neither", took, puts)
				}
			})
		})
	}
}

func TestStorageThatIsDownHoldsUpADeletionBrieflyAndCatchesUpLater(t *testing.T) {
	simulate(t, 2, Options{}, func(t *testing.T, c *cluster) {
		c.send(withID("match")).gets("gs-00")
		c.segments.Set(segmentstest.Down)
		if took := c.remove("gs-00"); took != tombstones.MaxHold {
			t.Errorf("the deletion waited %v, want %v", took, tombstones.MaxHold)
		}
		c.segments.Set(segmentstest.Up)
		time.Sleep(10 * time.Second)

		c.segments.Set(segmentstest.Down)
		c.restart()
		c.send(withID("another")).gets("gs-01")
		c.segments.Set(segmentstest.Up)
		time.Sleep(10 * time.Second)
		c.send(withID("match")).fails(alloc.ReasonEnded)
	})
}

func TestTheIDsOfManyDeletionsShareAFewWrites(t *testing.T) {
	const servers, idsEach = 30, 100
	simulate(t, servers, Options{}, func(t *testing.T, c *cluster) {
		var keys []string
		for _, gs := range c.Servers() {
			h := ledger.Ledger{Write: "w"}
			for range idsEach {
				keys = append(keys, fmt.Sprint("key-", len(keys)))
				h.Entries = append(h.Entries, ledger.Entry{Role: ledger.RoleJoined, Key: keys[len(keys)-1], At: time.Now(), CallersID: true})
			}
			c.Edit(gs.Name, h.Put)
			c.Edit(gs.Name, nil)
			time.Sleep(time.Millisecond)
		}
		time.Sleep(time.Second)
		c.restart()
		if i := slices.IndexFunc(keys, func(key string) bool { return !c.options.Tombstones.Has(key) }); i >= 0 {
			t.Errorf("the next leader does not know %s", keys[i])
		}
		if stored, puts := c.segments.Counts(); stored != 3 || puts != 4 {
			t.Errorf("%d segments after %d writes, want 3 after 4: one at once, and one for each segment", stored, puts)
		}
	})
}
