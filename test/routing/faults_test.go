package routing_test

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/types/known/durationpb"

	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
	"github.com/regatta-dev/regatta/test/internal/rig"
)

var burst = flag.Int("burst", 150, "requests, and servers, in the test that kills the agent; at most 500")

func TestRequestsGoAroundAClusterWhoseTrafficIsDropped(t *testing.T) {
	const requests = 100
	g := newGame(t)
	g.fleets("arena", map[string]int32{"eu": 3, "us": requests})

	sandbox.Cut(t, "agent-eu")
	var answered []string
	for i := range requests {
		server := g.allocate(g.request(fmt.Sprint("match-", i)))
		if answered = append(answered, server.GetGameServerName()); server.GetCluster() != "us" {
			t.Fatalf("request %d was served from %s", i, server.GetCluster())
		}
		if i > 0 {
			continue
		}
		// Only the first request waits for eu: from then on it is behind us.
		explained, err := g.allocator.Explain(t.Context(), g.request(""))
		if err != nil || explained.GetClusters()[0].GetCluster() != "us" {
			t.Fatalf("after one request the ranking is %v, %v", explained, err)
		}
	}

	sandbox.Heal(t, "agent-eu")
	g.awaitReady("arena", map[string]int32{"eu": 3})
	rig.Eventually(t, func() error {
		explained, err := g.allocator.Explain(t.Context(), g.request(""))
		if err != nil || explained.GetClusters()[0].GetWhy() != "" {
			return errors.Join(fmt.Errorf("eu is not back in favour: %v", explained), err)
		}
		return nil
	})
	back := g.allocate(g.request("healed"))
	if back.GetCluster() != "eu" {
		t.Errorf("after the heal a request was served from %s", back.GetCluster())
	}
	g.awaitOnly(append(answered, back.GetGameServerName())...)
}

func TestRetriesOfOneIDGetOneServerAcrossRestarts(t *testing.T) {
	g := newGame(t)
	g.fleets("arena", map[string]int32{"eu": 3, "us": 3})
	server := g.allocate(g.request("match"))
	first := server.GetGameServerName()
	for _, victim := range []string{"hub-1", "agent-" + server.GetCluster(), "etcd"} {
		sandbox.Kill(t, victim)
		sandbox.Start(t, victim)
		g.dial()
		awaitMetric(t, "regatta_request_ids_durable 1")
		if again := g.allocate(g.request("match")).GetGameServerName(); again != first {
			t.Errorf("after %s was killed, a retry got %s, want %s", victim, again, first)
		}
	}
	g.awaitOnly(first)

	sandbox.Cluster(server.GetCluster()).Annotate(t, g.ns, first, rig.Call, "Shutdown")
	g.awaitOnly()
	if _, err := g.insist(t.Context(), g.request("match")); hubv1.ReasonOf(err) != hubv1.Reason_ALLOCATION_ENDED {
		t.Errorf("a retry after the match got %v, want ALLOCATION_ENDED", err)
	}
}

func TestEveryCallerGetsItsOwnServerThoughTheAgentIsKilled(t *testing.T) {
	const callers = 50
	requests := *burst
	g := newGame(t)
	g.fleets("arena", map[string]int32{"eu": int32(requests)})

	answered, halfway := make([]string, requests), make(chan struct{})
	var served atomic.Int32
	var group errgroup.Group
	for caller := range callers {
		group.Go(func() error {
			for i := caller; i < requests; i += callers {
				request := g.request(fmt.Sprint("match-", i))
				request.Wait = durationpb.New(time.Minute) // for the fleet to replace any server that is taken back
				server, err := g.insist(t.Context(), request)
				if err != nil {
					return fmt.Errorf("request %d: %w", i, err)
				}
				if answered[i] = server.GetGameServerName(); int(served.Add(1)) == requests/2 {
					close(halfway)
				}
			}
			return nil
		})
	}
	done := make(chan error, 1)
	go func() { done <- group.Wait() }()
	select {
	case <-halfway:
	case err := <-done:
		t.Fatalf("the callers ended early: %v", err)
	}
	sandbox.Kill(t, "agent-eu")
	sandbox.Start(t, "agent-eu")
	if err := <-done; err != nil {
		t.Fatal(err)
	}
	if distinct := slices.Compact(slices.Sorted(slices.Values(answered))); len(distinct) != requests {
		t.Fatalf("%d requests got %d distinct servers", requests, len(distinct))
	}
	g.awaitOnly(answered...)
	if _, err := g.insist(t.Context(), g.request("one-more")); hubv1.ReasonOf(err) != hubv1.Reason_NO_CAPACITY {
		t.Errorf("an empty fleet gave %v, want NO_CAPACITY", err)
	}
}

func TestAClusterThatHasLostItsAPIServerIsSilent(t *testing.T) {
	g := newGame(t)
	g.fleets("arena", map[string]int32{"ap": 1})
	sandbox.Kill(t, "apiserver-ap")
	awaitMetric(t, `regatta_cluster_up{clustername="ap"} 0`)
	if _, err := g.allocator.Allocate(t.Context(), g.request("")); hubv1.ReasonOf(err) != hubv1.Reason_CLUSTERS_SILENT {
		t.Errorf("got %v, want CLUSTERS_SILENT", err)
	}
	if log := sandbox.Logs(t, "agent-ap"); !strings.Contains(log, "the API server does not answer") {
		t.Error("the agent did not say why it left the hub")
	}
	sandbox.Start(t, "apiserver-ap")
	// After a long outage Kubernetes holds the nodes for lost until they report again. While
	// its watches are still backing off it can do so a second time, in the midst of another test.
	sandbox.Kill(t, "controller-manager-ap")
	sandbox.Start(t, "controller-manager-ap")
	request := g.request("match")
	request.Wait = durationpb.New(rig.Timeout)
	g.allocate(request)
}

func TestARemovedClusterJoinsAgainWithANewToken(t *testing.T) {
	file := filepath.Join(sandbox.Dir, "data", "clusters", "us", "join.token")
	if _, err := os.Stat(file); err != nil {
		t.Fatal(err)
	}
	sandbox.CLI(t, "cluster", "remove", "us")
	rig.Eventually(t, func() error {
		if !strings.Contains(sandbox.Logs(t, "agent-us"), "it needs a new join token") {
			return errors.New("the agent has not been refused")
		}
		return nil
	})
	saved := "\ufeff" + strings.TrimSpace(sandbox.CLI(t, "token", "create", "--join", "us")) + "\r\n"
	if err := os.WriteFile(file, []byte(saved), 0o600); err != nil {
		t.Fatal(err)
	}
	awaitUp(t, "us")
	cmd := sandbox.Command(t, "apply", "-f", "-")
	cmd.Stdin = strings.NewReader("{apiVersion: regatta.dev/v1, kind: Cluster, metadata: {name: us, labels: {region: us}}}")
	if _, err := rig.Output(cmd); err != nil {
		t.Fatal(err)
	}
}
