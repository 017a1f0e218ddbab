package metrics

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	allocationv1 "github.com/regatta-dev/regatta/agent/api/allocation/v1"
	"github.com/regatta-dev/regatta/agent/internal/allocator"
	"github.com/regatta-dev/regatta/internal/alloc"
	"github.com/regatta-dev/regatta/internal/metrics"
)

func server(name, fleet string, state agonesv1.GameServerState) *agonesv1.GameServer {
	return &agonesv1.GameServer{
		ObjectMeta: metav1.ObjectMeta{Namespace: "games", Name: name, UID: types.UID(name), Labels: map[string]string{agonesv1.LabelFleet: fleet}},
		Status:     agonesv1.GameServerStatus{State: state},
	}
}

func (f *Fleets) write(p *metrics.Page) {
	tallies := f.snapshot()
	writeServers(p, tallies)
	f.writeAllocations(p, tallies, "eu")
}

func page(source metrics.Source) string {
	var text strings.Builder
	_ = metrics.Write(&text, source) // a Builder cannot fail
	return text.String()
}

func wantLines(t rapid.TB, source metrics.Source, lines ...string) {
	t.Helper()
	got := page(source)
	for _, line := range lines {
		if !strings.Contains(got, "\n"+line+"\n") {
			t.Fatalf("no line %s in:\n%s", line, got)
		}
	}
}

type answer struct {
	server allocationv1.GameServerAllocationStatus
	err    error
}

func (a answer) Allocate(context.Context, alloc.Request) (allocationv1.GameServerAllocationStatus, error) {
	return a.server, a.err
}

func from(source, fleet string) answer {
	return answer{server: allocationv1.GameServerAllocationStatus{
		Source: source, Metadata: &allocationv1.Metadata{Labels: map[string]string{agonesv1.LabelFleet: fleet}},
	}}
}

func TestALifeIsCountedAndTimed(t *testing.T) {
	now := time.Now()
	f := newFleets(func() time.Time { return now })
	starting, ready, allocated := server("a", "arena", "Starting"), server("a", "arena", "Ready"), server("a", "arena", "Allocated")
	f.observe(nil, starting, true)
	now = now.Add(4 * time.Second)
	f.observe(starting, ready, true)
	f.observe(ready, allocated, true)
	f.Stored(allocator.Stored{Server: allocated, Attempts: 1})
	f.observe(allocated, allocated, true)
	f.Stored(allocator.Stored{Server: allocated, Attempts: 2, Reallocation: true})
	wantLines(t, f.write,
		`agones_gameservers_count{namespace="games",fleet_name="arena",type="Ready"} 0`,
		`agones_gameservers_count{namespace="games",fleet_name="arena",type="Allocated"} 1`,
		`agones_gameservers_total{namespace="games",fleet_name="arena",type="Ready"} 1`,
		`agones_gameservers_total{namespace="games",fleet_name="arena",type="Allocated"} 1`,
		`agones_gameservers_allocations_total{namespace="games",fleet_name="arena"} 2`,
		`agones_gameserver_state_duration_bucket{namespace="games",fleet_name="arena",type="Starting",le="2"} 0`,
		`agones_gameserver_state_duration_bucket{namespace="games",fleet_name="arena",type="Starting",le="4"} 1`,
		`agones_gameserver_allocations_retry_total_bucket{status="Success",le="1"} 1`,
		`agones_gameserver_allocations_retry_total_bucket{status="Success",le="2"} 2`)
}

func TestAServerFromBeforeTheStartIsCountedButNotTimed(t *testing.T) {
	f := newFleets(time.Now)
	ready := server("a", "", "Ready")
	f.observe(nil, ready, false)
	f.observe(ready, server("a", "", "Reserved"), true)
	wantLines(t, f.write,
		`agones_gameservers_total{namespace="games",fleet_name="none",type="Ready"} 0`,
		`agones_gameservers_total{namespace="games",fleet_name="none",type="Reserved"} 1`)
	if got := page(f.write); strings.Contains(got, "state_duration_count") {
		t.Errorf("a stay of unknown length was timed:\n%s", got)
	}
}

func TestDeletedFleetsLeaveNothingAndResetNoOther(t *testing.T) {
	f := newFleets(time.Now)
	starting := server("stays", "arena", "Starting")
	f.observe(nil, starting, true)
	f.observe(starting, server("stays", "arena", "Ready"), true)
	before := slices.Sorted(strings.Lines(page(f.write)))
	for i := range 500 {
		name := fmt.Sprint("match-", i)
		ready, allocated := server(name, name, "Ready"), server(name, name, "Allocated")
		allocated.Status.NodeName = name
		f.declare(fleetKey{"games", name}, true)
		f.observe(nil, ready, true)
		f.Created(&agonesv1.GameServerSet{ObjectMeta: ready.ObjectMeta}, time.Second, nil)
		f.observe(ready, allocated, true)
		_, _ = f.Timed(from("local", name)).Allocate(t.Context(), alloc.Request{Namespace: "games"})
		f.declare(fleetKey{"games", name}, false)
		wantLines(t, f.write, `agones_gameservers_count{namespace="games",fleet_name="`+name+`",type="Allocated"} 1`)
		f.observe(allocated, nil, true)
	}
	if after := page(f.write); !slices.Equal(before, slices.Sorted(strings.Lines(after))) || len(f.entered) != 1 || len(f.onNode) != 0 {
		t.Errorf("%d servers and %d nodes are remembered, and the page is:\n%s", len(f.entered), len(f.onNode), after)
	}
}

func TestCountsFollowAnyHistory(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f, held := newFleets(time.Now), map[string]*agonesv1.GameServer{}
		pick := func(from ...string) string { return rapid.SampledFrom(from).Draw(t, "") }
		for range rapid.IntRange(1, 40).Draw(t, "changes") {
			name := pick("a", "b", "c")
			latest := server(name, pick("", "none", "arena"), agonesv1.GameServerState(pick("Ready", "Allocated", "Unheard of")))
			latest.Status.NodeName = pick("", "n1", "n2")
			if held[name] != nil && pick("change", "delete") == "delete" {
				f.observe(held[name], nil, true)
				delete(held, name)
				continue
			}
			f.observe(held[name], latest, true)
			held[name] = latest
		}
		counts, nodes := map[string]int{}, map[string]int{}
		for _, gs := range held {
			nodes[gs.Status.NodeName]++
			if gs.Status.State != "Unheard of" {
				counts[fmt.Sprintf(`agones_gameservers_count{namespace="games",fleet_name=%q,type=%q}`, fleetOf(gs).name, gs.Status.State)]++
			}
		}
		for series, count := range counts {
			wantLines(t, f.write, fmt.Sprint(series, " ", count))
		}
		if delete(nodes, ""); !maps.Equal(nodes, f.onNode) || (len(held) == 0) != (len(f.tallies) == 0) {
			t.Errorf("nodes hold %v, want %v; %d servers are in %d namespaces", f.onNode, nodes, len(held), len(f.tallies))
		}
	})
}

func TestARequestIsLabelledOnlyWithWhatExists(t *testing.T) {
	for name, tc := range map[string]struct {
		namespace string
		answer    answer
		want      string
	}{
		"a local success names its fleet": {"games", from("local", "arena"), `namespace="games",fleet_name="arena",status="Allocated"`},
		"a remote one does not":           {"games", from("us", "arena"), `namespace="games",fleet_name="none",status="Allocated"`},
		"nor one whose fleet has gone":    {"games", from("local", "gone"), `namespace="games",fleet_name="none",status="Allocated"`},
		"a namespace with nothing in it":  {"typo", answer{err: alloc.ReasonNoCapacity.Err()}, `namespace="",fleet_name="none",status="UnAllocated"`},
		"contention":                      {"games", answer{err: alloc.ReasonContention.Err()}, `namespace="games",fleet_name="none",status="Contention"`},
		"an invalid request":              {"games", answer{err: alloc.ReasonInvalid.Err()}, `namespace="games",fleet_name="none",status="none"`},
		"any other failure":               {"games", answer{err: errors.New("no")}, `namespace="games",fleet_name="none",status="error"`},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFleets(time.Now)
			f.declare(fleetKey{"games", "arena"}, true)
			for _, dryRun := range []bool{true, false} {
				request := alloc.Request{Namespace: tc.namespace, DryRun: dryRun, Spec: allocationv1.GameServerAllocationSpec{Scheduling: "a caller's text"}}
				if _, err := f.Timed(tc.answer).Allocate(t.Context(), request); !errors.Is(err, tc.answer.err) {
					t.Errorf("got %v, want %v", err, tc.answer.err)
				}
			}
			wantLines(t, f.write, "agones_gameserver_allocations_duration_seconds_count{"+tc.want+`,scheduling_strategy="Packed",is_multicluster="false",cluster_name="eu"} 1`)
		})
	}
}

func BenchmarkScrapeOf10000Servers(b *testing.B) {
	f := newFleets(time.Now)
	for i := range 10_000 {
		f.observe(nil, server(fmt.Sprint(i), fmt.Sprint("fleet-", i%100), "Ready"), true)
	}
	b.ReportAllocs()
	for b.Loop() {
		_ = metrics.Write(io.Discard, f.write)
	}
}

func BenchmarkTimingARequest(b *testing.B) {
	f := newFleets(time.Now)
	f.declare(fleetKey{"games", "arena"}, true)
	service := f.Timed(from("local", "arena"))
	b.ReportAllocs()
	for b.Loop() {
		_, _ = service.Allocate(b.Context(), alloc.Request{Namespace: "games"})
	}
}
