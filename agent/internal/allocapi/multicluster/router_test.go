package multicluster

import (
	"context"
	"strings"
	"testing"
	"time"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	allocationv1 "github.com/regatta-dev/regatta/agent/api/allocation/v1"
	"github.com/regatta-dev/regatta/internal/alloc"
)

const (
	ready     = agonesv1.StateReady
	allocated = agonesv1.StateAllocated
)

func requestFor(state agonesv1.GameServerState) alloc.Request {
	spec := allocationv1.GameServerAllocationSpec{Selectors: []allocationv1.GameServerSelector{{GameServerState: state}}}
	return alloc.Request{Namespace: "games", ID: "match", Spec: spec}
}

// scripted plays several clusters, each a namespace of the local one.
type scripted struct {
	answers map[string]alloc.Reason
	asked   []string
}

func (s *scripted) Allocate(_ context.Context, request alloc.Request) (result, error) {
	s.asked = append(s.asked, request.Namespace)
	if reason := s.answers[request.Namespace]; reason != alloc.ReasonAllocated {
		return result{}, reason.Err()
	}
	return result{}, nil
}

func TestOneIDThroughTwoClusters(t *testing.T) {
	const (
		server  = alloc.ReasonAllocated
		empty   = alloc.ReasonNoCapacity
		busy    = alloc.ReasonOverloaded
		unknown = alloc.ReasonOutcomeUnknown
		ended   = alloc.ReasonEnded
	)
	// A sending has what the clusters a and b would answer, then those that are asked, then the result.
	type sending struct {
		a, b  alloc.Reason
		asked string
		want  alloc.Reason
	}
	for name, tc := range map[string]struct {
		state    agonesv1.GameServerState
		sendings []sending
	}{
		"a repeat goes where it was answered":                {ready, []sending{{empty, server, "a b", server}, {server, busy, "b", busy}}},
		"an id that has ended goes no further":               {ready, []sending{{ended, server, "a", ended}}},
		"an empty cluster does not hide an unknown":          {ready, []sending{{unknown, empty, "a b", unknown}}},
		"a Ready server may come from the next":              {ready, []sending{{unknown, server, "a b", server}}},
		"a repeat looks first where it may have one":         {ready, []sending{{empty, unknown, "a b", unknown}, {server, server, "b", server}}},
		"two unknowns must both be cleared":                  {ready, []sending{{unknown, unknown, "a b", unknown}, {empty, busy, "a b", unknown}, {empty, empty, "b a", empty}}},
		"a re-allocation passes a cluster that took nothing": {allocated, []sending{{busy, server, "a b", server}}},
		"but not one that may have seated it":                {allocated, []sending{{unknown, server, "a", unknown}}},
		"nor does its repeat, until that cluster says it has not": {allocated, []sending{
			{empty, unknown, "a b", unknown},
			{server, busy, "b", unknown},
			{empty, empty, "b a", empty},
			{server, server, "a", server},
		}},
	} {
		t.Run(name, func(t *testing.T) {
			local := &scripted{}
			router := New(local, Options{IDWindow: time.Hour})
			clusters := []clusterInfo{{ClusterName: "a", Namespace: "a"}, {ClusterName: "b", Namespace: "b"}}
			for i, s := range tc.sendings {
				*local = scripted{answers: map[string]alloc.Reason{"a": s.a, "b": s.b}}
				_, err := router.throughClusters(t.Context(), requestFor(tc.state), clusters)
				if asked := strings.Join(local.asked, " "); asked != s.asked || alloc.ReasonOf(err) != s.want {
					t.Fatalf("sending %d asked %q and got %v; want %q and %s", i+1, asked, err, s.asked, s.want)
				}
			}
		})
	}
}
