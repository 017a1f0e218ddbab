package routing_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/regatta-dev/regatta/internal/attempt"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
	"github.com/regatta-dev/regatta/test/internal/rig"
)

func TestTakeBacksOfRequestsWithNoIDOutliveTheirHub(t *testing.T) {
	var g *game
	var answered []string
	rig.Eventually(t, func() error {
		g = newGame(t)
		if answered = g.cutUnderRequests(6); len(g.allocated()) == len(answered) {
			sandbox.Heal(t, "agent-eu")
			return errors.New("the cut came too late to leave a server behind")
		}
		return nil
	})

	sandbox.Kill(t, "hub-1")
	sandbox.Start(t, "hub-1")
	sandbox.Heal(t, "agent-eu")
	g.awaitOnly(answered...)
	awaitUp(t, "ap", "eu", "us")
}

// cutUnderRequests cuts eu off between its allocations and their results, and returns the servers that the callers get.
func (g *game) cutUnderRequests(requests int32) []string {
	g.t.Helper()
	g.fleets("arena", map[string]int32{"eu": requests, "us": requests})
	sandbox.Delay(g.t, "agent-eu", rig.Delay{EachWay: 900 * time.Millisecond})
	defer sandbox.Delay(g.t, "agent-eu", rig.Delay{})
	answered := make([]string, requests)
	var callers errgroup.Group
	for i := range requests {
		callers.Go(func() error {
			server, err := g.insist(g.t.Context(), g.request(""))
			answered[i] = server.GetGameServerName()
			return err
		})
	}
	g.awaitAnyAllocated()
	sandbox.Cut(g.t, "agent-eu")
	if err := callers.Wait(); err != nil {
		g.t.Fatal(err)
	}
	return answered
}

func (g *game) awaitAnyAllocated() {
	g.t.Helper()
	rig.Eventually(g.t, func() error {
		if len(g.allocated()) == 0 {
			return errors.New("no server is Allocated")
		}
		return nil
	})
}

func TestAPlayerGetsOneSeatThoughAnAPIServerStalls(t *testing.T) {
	g := newGame(t)
	withSeats := strings.Replace(template, "{spec: {", "{spec: {lists: {players: {capacity: 10}}, ", 1)
	for _, cluster := range []string{"eu", "us"} {
		sandbox.Cluster(cluster).Apply(t, g.ns, "{apiVersion: agones.dev/v1, kind: Fleet, metadata: {name: arena}, spec: {replicas: 1, "+withSeats+"}}")
	}
	g.awaitReady("arena", map[string]int32{"eu": 1, "us": 1})
	join := func(player string) *hubv1.AllocateRequest {
		request := g.request(player)
		request.Selectors = []*hubv1.Selector{{GameServerState: hubv1.Selector_ALLOCATED}, {}}
		request.Lists = map[string]*hubv1.ListAction{"players": {AddValues: []string{player}}}
		return request
	}
	if first := g.allocate(join("first")); first.GetCluster() != "eu" {
		t.Fatalf("the match began in %s", first.GetCluster())
	}

	sandbox.Pause(t, "apiserver-eu")
	ctx, cancel := context.WithTimeout(t.Context(), 4*time.Second)
	defer cancel()
	server, err := g.allocator.Allocate(ctx, join("second"))
	sandbox.Resume(t, "apiserver-eu")
	if err == nil {
		t.Errorf("the player was sent to %s while eu might have a seat for them", server.GetCluster())
	}

	given := g.allocate(join("second")).GetGameServerName()
	awaitUp(t, "eu")
	var seats []string
	for _, gs := range slices.Concat(g.servers("eu"), g.servers("us")) {
		if slices.Contains(gs.Status.Lists["players"].Values, "second") {
			seats = append(seats, gs.Name)
		}
	}
	if !slices.Equal(seats, []string{given}) {
		t.Errorf("the player was given %s, and has seats on %v", given, seats)
	}
}

func TestEtcdPutBackToAnOpenAttemptEndsNoMatch(t *testing.T) {
	for name, newLeader := range map[string]bool{"its agent was told of the answer": false, "a new leader cannot vouch for a take-back": true} {
		t.Run(name, func(t *testing.T) {
			g, etcd := newGame(t), sandbox.DialEtcd(t, "etcd")
			g.fleets("arena", map[string]int32{"eu": 1})
			pending := func() *clientv3.GetResponse {
				reply, err := etcd.Get(t.Context(), "/regatta/attempts/", clientv3.WithPrefix())
				if err != nil {
					t.Fatal(err)
				}
				return reply
			}

			// The attempt stays open until its game confirms.
			request := g.request("match")
			request.ConfirmWithin = durationpb.New(8 * time.Second)
			var caller errgroup.Group
			caller.Go(func() error {
				_, err := g.insist(t.Context(), request)
				return err
			})
			g.awaitAnyAllocated()
			match, snapshot := g.allocated()[0], pending().Header.Revision
			sandbox.Cluster("eu").Annotate(t, g.ns, match, rig.Call, "Allocate")
			if err := caller.Wait(); err != nil {
				t.Fatal(err)
			}
			// Players are on their way. The agent has heard of that by its next result.
			match = g.allocate(request).GetGameServerName()

			sandbox.Kill(t, "hub-1")
			if newLeader {
				sandbox.Stop(t, "agent-eu")
				sandbox.Start(t, "agent-eu")
				time.Sleep(attempt.MaxGap) // the time that a restore takes is what gives it away
			}
			rollBack(t, etcd, snapshot)
			if pending().Count == 0 {
				t.Fatal("the snapshot has no open attempt")
			}
			sandbox.Start(t, "hub-1")
			rig.Eventually(t, func() error {
				if left := pending(); left.Count > 0 {
					return fmt.Errorf("still pending: %s", left.Kvs[0].Value)
				}
				return nil
			})
			g.awaitOnly(match)
			awaitUp(t, "ap", "eu", "us")
		})
	}
}

// rollBack gives the keys of the allocation protocol the values that they had at a revision.
func rollBack(t *testing.T, etcd *clientv3.Client, revision int64) {
	t.Helper()
	for _, prefix := range []string{"/regatta/attempts/", "/regatta/requests/", "/regatta/continuity"} {
		old, err := etcd.Get(t.Context(), prefix, clientv3.WithPrefix(), clientv3.WithRev(revision))
		if err != nil {
			t.Fatal(err)
		}
		if _, err := etcd.Delete(t.Context(), prefix, clientv3.WithPrefix()); err != nil {
			t.Fatal(err)
		}
		for _, kv := range old.Kvs {
			if _, err := etcd.Put(t.Context(), string(kv.Key), string(kv.Value)); err != nil {
				t.Fatal(err)
			}
		}
	}
}
