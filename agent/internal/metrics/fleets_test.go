package metrics

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	allocationv1 "github.com/regatta-dev/regatta/agent/api/allocation/v1"
	"github.com/regatta-dev/regatta/agent/internal/allocator"
	"github.com/regatta-dev/regatta/agent/internal/census"
	"github.com/regatta-dev/regatta/internal/alloc"
)

func server(name, fleet string, state agonesv1.GameServerState) *agonesv1.GameServer {
	return &agonesv1.GameServer{
		ObjectMeta: metav1.ObjectMeta{Namespace: "games", Name: name, UID: types.UID(name), Labels: map[string]string{agonesv1.LabelFleet: fleet}},
		Status:     agonesv1.GameServerStatus{State: state},
	}
}

// testFleets has a census before the meters, as the store does.
type testFleets struct {
	*Fleets

	counted registry
}

func newTestFleets(now func() time.Time) testFleets {
	r := newRegistry()
	return testFleets{newFleets(r, r, census.New(nil), now), r}
}

func (f testFleets) observe(old, latest *agonesv1.GameServer, live bool) {
	f.census.ObserveServer(old, latest)
	f.Fleets.observe(old, latest, live)
}

func (f testFleets) page() string { return page(f.counted, gaugesOf(f.setGauges)) }

func gaugesOf(set func(registry)) registry {
	r := newRegistry()
	set(r)
	return r
}

func page(from ...prometheus.Gatherer) string {
	families, err := prometheus.Gatherers(from).Gather()
	if err != nil {
		return err.Error()
	}
	var text strings.Builder
	for _, family := range families {
		_, _ = expfmt.MetricFamilyToText(&text, family) // a Builder cannot fail
	}
	return text.String()
}

func wantLines(t rapid.TB, got string, lines ...string) {
	t.Helper()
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
	f := newTestFleets(func() time.Time { return now })
	starting, ready, allocated := server("a", "arena", "Starting"), server("a", "arena", "Ready"), server("a", "arena", "Allocated")
	f.observe(nil, starting, true)
	now = now.Add(4 * time.Second)
	f.observe(starting, ready, true)
	f.observe(ready, allocated, true)
	f.Stored(allocator.Stored{Server: allocated, Attempts: 1})
	f.observe(allocated, allocated, true)
	f.Stored(allocator.Stored{Server: allocated, Attempts: 2, Reallocation: true})
	wantLines(t, f.page(),
		`agones_gameservers_count{fleet_name="arena",namespace="games",type="Ready"} 0`,
		`agones_gameservers_count{fleet_name="arena",namespace="games",type="Allocated"} 1`,
		`agones_gameservers_total{fleet_name="arena",namespace="games",type="Ready"} 1`,
		`agones_gameservers_total{fleet_name="arena",namespace="games",type="Allocated"} 1`,
		`agones_gameservers_allocations_total{fleet_name="arena",namespace="games"} 2`,
		`agones_gameserver_state_duration_bucket{fleet_name="arena",namespace="games",type="Starting",le="2"} 0`,
		`agones_gameserver_state_duration_bucket{fleet_name="arena",namespace="games",type="Starting",le="4"} 1`,
		`agones_gameserver_allocations_retry_total_bucket{status="Success",le="1"} 1`,
		`agones_gameserver_allocations_retry_total_bucket{status="Success",le="2"} 2`)
}

func TestAServerFromBeforeTheStartIsCountedButNotTimed(t *testing.T) {
	f := newTestFleets(time.Now)
	ready := server("a", "", "Ready")
	f.observe(nil, ready, false)
	f.observe(ready, server("a", "", "Reserved"), true)
	wantLines(t, f.page(),
		`agones_gameservers_total{fleet_name="none",namespace="games",type="Ready"} 0`,
		`agones_gameservers_total{fleet_name="none",namespace="games",type="Reserved"} 1`)
	if got := f.page(); strings.Contains(got, "state_duration_count") {
		t.Errorf("a stay of unknown length was timed:\n%s", got)
	}
}

func TestDeletedFleetsLeaveNothingAndResetNoOther(t *testing.T) {
	f := newTestFleets(time.Now)
	starting := server("stays", "arena", "Starting")
	f.observe(nil, starting, true)
	f.observe(starting, server("stays", "arena", "Ready"), true)
	before := slices.Sorted(strings.Lines(f.page()))
	for i := range 500 {
		name := fmt.Sprint("match-", i)
		ready, allocated := server(name, name, "Ready"), server(name, name, "Allocated")
		f.declare(types.NamespacedName{Namespace: "games", Name: name}, true)
		f.observe(nil, ready, true)
		f.Created(&agonesv1.GameServerSet{ObjectMeta: ready.ObjectMeta}, time.Second, nil)
		f.observe(ready, allocated, true)
		_, _ = f.Timed(from("local", name)).Allocate(t.Context(), alloc.Request{Namespace: "games"})
		f.declare(types.NamespacedName{Namespace: "games", Name: name}, false)
		wantLines(t, f.page(), `agones_gameservers_count{fleet_name="`+name+`",namespace="games",type="Allocated"} 1`)
		f.observe(allocated, nil, true)
	}
	if after := f.page(); !slices.Equal(before, slices.Sorted(strings.Lines(after))) || len(f.entered) != 1 {
		t.Errorf("%d servers are remembered, and the page is:\n%s", len(f.entered), after)
	}
}

func TestCountsFollowAnyHistory(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f, stored := newTestFleets(time.Now), map[string]*agonesv1.GameServer{}
		pick := func(from ...string) string { return rapid.SampledFrom(from).Draw(t, "") }
		for range rapid.IntRange(1, 40).Draw(t, "changes") {
			name := pick("a", "b", "c")
			latest := server(name, pick("", "none", "arena"), agonesv1.GameServerState(pick("Ready", "Allocated", "Unheard of")))
			if stored[name] != nil && pick("change", "delete") == "delete" {
				f.observe(stored[name], nil, true)
				delete(stored, name)
				continue
			}
			f.observe(stored[name], latest, true)
			stored[name] = latest
		}
		counts := map[string]int{}
		for _, gs := range stored {
			if gs.Status.State != "Unheard of" {
				counts[fmt.Sprintf(`agones_gameservers_count{fleet_name=%q,namespace="games",type=%q}`, seriesOf(gs).Name, gs.Status.State)]++
			}
		}
		for series, count := range counts {
			wantLines(t, f.page(), fmt.Sprint(series, " ", count))
		}
		if (len(stored) == 0) != (len(f.exported) == 0) {
			t.Errorf("%d servers are in %d namespaces", len(stored), len(f.exported))
		}
	})
}

func TestARequestIsLabelledOnlyWithWhatExists(t *testing.T) {
	labels := func(namespace, fleet, status string) string {
		const format = `fleet_name=%q,is_multicluster="false",namespace=%q,scheduling_strategy="Packed",status=%q`
		return fmt.Sprintf(format, fleet, namespace, status)
	}
	for name, tc := range map[string]struct {
		namespace string
		answer    answer
		want      string
	}{
		"a local success names its fleet": {"games", from("local", "arena"), labels("games", "arena", "Allocated")},
		"a remote one does not":           {"games", from("us", "arena"), labels("games", "none", "Allocated")},
		"nor one whose fleet has gone":    {"games", from("local", "gone"), labels("games", "none", "Allocated")},
		"a namespace with nothing in it":  {"typo", answer{err: alloc.ReasonNoCapacity.Err()}, labels("", "none", "UnAllocated")},
		"contention":                      {"games", answer{err: alloc.ReasonContention.Err()}, labels("games", "none", "Contention")},
		"an invalid request":              {"games", answer{err: alloc.ReasonInvalid.Err()}, labels("games", "none", "none")},
		"any other failure":               {"games", answer{err: errors.New("no")}, labels("games", "none", "error")},
	} {
		t.Run(name, func(t *testing.T) {
			f := newTestFleets(time.Now)
			f.declare(types.NamespacedName{Namespace: "games", Name: "arena"}, true)
			for _, dryRun := range []bool{true, false} {
				request := alloc.Request{Namespace: tc.namespace, DryRun: dryRun, Spec: allocationv1.GameServerAllocationSpec{Scheduling: "a caller's text"}}
				if _, err := f.Timed(tc.answer).Allocate(t.Context(), request); !errors.Is(err, tc.answer.err) {
					t.Errorf("got %v, want %v", err, tc.answer.err)
				}
			}
			wantLines(t, f.page(), "agones_gameserver_allocations_duration_seconds_count{"+tc.want+"} 1")
		})
	}
}

func BenchmarkScrapeOf10000Servers(b *testing.B) {
	f := newTestFleets(time.Now)
	for i := range 10_000 {
		f.observe(nil, server(fmt.Sprint(i), fmt.Sprint("fleet-", i%100), "Ready"), true)
	}
	b.ReportAllocs()
	for b.Loop() {
		f.page()
	}
}

func BenchmarkTimingARequest(b *testing.B) {
	f := newTestFleets(time.Now)
	f.declare(types.NamespacedName{Namespace: "games", Name: "arena"}, true)
	service := f.Timed(from("local", "arena"))
	b.ReportAllocs()
	for b.Loop() {
		_, _ = service.Allocate(b.Context(), alloc.Request{Namespace: "games"})
	}
}

func TestEverySeriesNamesTheClusterAndAllocationsDoSoTwice(t *testing.T) {
	f := newTestFleets(time.Now)
	f.record(f.requests, types.NamespacedName{}, time.Second, "error", "Packed", "false")
	named := func(cluster string) string {
		return page(prometheus.GathererFunc(func() ([]*dto.MetricFamily, error) {
			families, err := f.counted.Gather()
			nameCluster(families, cluster)
			return families, err
		}))
	}
	const rest = `fleet_name="none",is_multicluster="false",namespace="",scheduling_strategy="Packed",status="error"} 1`
	wantLines(t, named(""), allocationDuration+`_count{cluster_name="none",`+rest)
	wantLines(t, named("eu"), allocationDuration+`_count{cluster_name="eu",clustername="eu",`+rest,
		`agones_gameserver_allocations_retry_total_count{clustername="eu",status="Success"} 0`)
}
