package matches

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	"github.com/regatta-dev/regatta/agent/internal/allocator/allocatortest"
	"github.com/regatta-dev/regatta/agent/internal/matches/backlog"
	"github.com/regatta-dev/regatta/internal/match"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
	uplinkv1 "github.com/regatta-dev/regatta/proto/regatta/uplink/v1"
)

func requestsOf(result *uplinkv1.Result) string {
	var ids []string
	for _, m := range result.GetFound().GetMatches() {
		ids = append(ids, m.GetRequestId())
	}
	return strings.Join(ids, " ")
}

func TestWhatALookupFinds(t *testing.T) {
	simulate(t, 4, func(t *testing.T, w *world) {
		finished := w.allocate("gs-0", "finished", "ann")
		w.finish("gs-0")
		deleted := w.allocate("gs-3", "deleted")
		w.delete("gs-3")
		time.Sleep(time.Second)
		first := w.allocate("gs-0", "first", "ann", "bob")
		time.Sleep(time.Second)
		secondAt := timestamppb.Now()
		w.allocate("gs-1", "second")
		w.Edit("gs-1", func(gs *agonesv1.GameServer) { request("seat", "cy").Encode().Join(gs, time.Now()) })
		w.Edit("gs-1", func(gs *agonesv1.GameServer) {
			gs.Labels["mode"] = "ranked"
			gs.Status.Lists[match.PlayerList] = agonesv1.ListStatus{Capacity: 9, Values: []string{"bob"}}
		})
		w.fail("gs-2", hubv1.End_CRASHED)

		type filter = hubv1.MatchFilter
		for name, tc := range map[string]struct {
			filter     *filter
			namespaces []string
			want       string
		}{
			"with no filter, the running ones":   {want: "second first"},
			"by id":                              {filter: &filter{Id: first}, want: "first"},
			"by id, one that has ended":          {filter: &filter{Id: finished}, want: "finished"},
			"or whose server has gone":           {filter: &filter{Id: deleted}, want: "deleted"},
			"unless only running ones will do":   {filter: &filter{Id: finished, State: hubv1.Match_RUNNING}},
			"a failure is no match":              {filter: &filter{Id: match.FailureID("gs-2")}},
			"by request":                         {filter: &filter{RequestId: "first"}, want: "first"},
			"by request, an ended one":           {filter: &filter{RequestId: "deleted"}, want: "deleted"},
			"by a request that joined":           {filter: &filter{RequestId: "seat"}, want: "second"},
			"a player is no request":             {filter: &filter{RequestId: "ann"}},
			"by player, ended ones too":          {filter: &filter{Player: "ann"}, want: "first finished"},
			"by a player who joined":             {filter: &filter{Player: "cy"}, want: "second"},
			"by a player on the list":            {filter: &filter{Player: "bob"}, want: "second first"},
			"by a label that was set since":      {filter: &filter{LabelSelector: "mode=ranked"}, want: "second"},
			"by time":                            {filter: &filter{Since: secondAt}, want: "second"},
			"by another fleet":                   {filter: &filter{Fleet: "other"}},
			"whatever the cluster is called":     {filter: &filter{Cluster: "eu", Fleet: "arena"}, want: "second first"},
			"not outside the caller's namespace": {filter: &filter{Id: first}, namespaces: []string{"other"}},
		} {
			result := w.Find(t.Context(), &uplinkv1.FindMatches{Filter: tc.filter, Namespaces: tc.namespaces})
			if got := requestsOf(result); result.GetOutcome() != uplinkv1.Result_FOUND || got != tc.want {
				t.Errorf("%s: got %v %q, want %q", name, result.GetOutcome(), got, tc.want)
			}
		}

		w.restart()
		if got := requestsOf(w.Find(t.Context(), &uplinkv1.FindMatches{Filter: &filter{RequestId: "finished"}})); got != "finished" {
			t.Errorf("the next leader finds %q of the end that a server tells of", got)
		}
		if got := w.Find(t.Context(), &uplinkv1.FindMatches{Filter: &filter{LabelSelector: "a b"}}); got.GetOutcome() != uplinkv1.Result_INVALID {
			t.Errorf("a bad selector gives %v", got)
		}
	})
}

func TestPagesKeepTheOrderAndTheirBounds(t *testing.T) {
	const servers = 30
	for name, tc := range map[string]struct {
		limit      int32
		valueBytes int
		wantPages  int
	}{
		"all fit":            {wantPages: 1},
		"by number":          {limit: 7, wantPages: 5},
		"the last is filled": {limit: 10, wantPages: 3},
		"by size":            {limit: 1000, valueBytes: 40 << 10, wantPages: 5},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, servers, func(t *testing.T, w *world) {
				for i, gs := range w.Servers() {
					w.allocate(gs.Name, "")
					w.Edit(gs.Name, func(gs *agonesv1.GameServer) {
						gs.Status.Lists["notes"] = agonesv1.ListStatus{Values: []string{strings.Repeat("x", tc.valueBytes)}}
					})
					time.Sleep(time.Duration(i%2) * time.Second) // pairs begin together
				}
				var all []*hubv1.Match
				pages, call := 0, &uplinkv1.FindMatches{Limit: tc.limit}
				for more := true; more; pages++ {
					page := w.Find(t.Context(), call).GetFound()
					if size := proto.Size(&uplinkv1.FoundMatches{Matches: page.GetMatches()[1:]}); size > pageBytes {
						t.Errorf("a page has %d bytes beyond its first match", size)
					}
					all, more = append(all, page.GetMatches()...), page.GetMore()
					call.AfterStartedAt, call.AfterId = all[len(all)-1].GetStartedAt(), all[len(all)-1].GetId()
				}
				if sorted := slices.IsSortedFunc(all, match.LatestStartFirst); !sorted || len(all) != servers || pages != tc.wantPages {
					t.Errorf("%d matches on %d pages, sorted: %t", len(all), pages, sorted)
				}
			})
		})
	}
}

func TestEndingAMatch(t *testing.T) {
	type outcome struct {
		Outcome  uplinkv1.Result_Outcome
		EndedNow bool
		Cause    hubv1.End_Cause
		State    agonesv1.GameServerState
	}
	const answered = uplinkv1.Result_FOUND
	reuse := func(w *world) { w.finish("gs-0"); w.allocate("gs-0", "") }
	for name, tc := range map[string]struct {
		before func(w *world, end func())
		want   outcome
	}{
		"shuts its server down": {func(*world, func()) {}, outcome{answered, true, hubv1.End_OPERATOR, agonesv1.StateShutdown}},
		"can be repeated":       {func(_ *world, end func()) { end() }, outcome{answered, false, hubv1.End_OPERATOR, agonesv1.StateShutdown}},
		"spares a later match":  {func(w *world, _ func()) { reuse(w) }, outcome{answered, false, hubv1.End_FINISHED, agonesv1.StateAllocated}},
		"even one that begins during the write": {
			func(w *world, _ func()) { time.AfterFunc(allocatortest.WriteTime/2, func() { reuse(w) }) },
			outcome{answered, false, hubv1.End_FINISHED, agonesv1.StateAllocated},
		},
		"finds none that is long over": {
			func(w *world, _ func()) { w.Add("gs-0", "arena"); w.restart() }, outcome{Outcome: answered, State: agonesv1.StateReady},
		},
		"does not claim a write that failed": {
			func(w *world, _ func()) { w.SetFault(allocatortest.Failing(allocatortest.ErrBroken)) },
			outcome{Outcome: uplinkv1.Result_UNKNOWN, State: agonesv1.StateAllocated},
		},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, 1, func(t *testing.T, w *world) {
				call := &uplinkv1.EndMatch{MatchId: w.allocate("gs-0", ""), Message: "by ann"}
				tc.before(w, func() { w.End(t.Context(), call) })
				result := w.End(t.Context(), call)
				got := outcome{Outcome: result.GetOutcome(), EndedNow: result.GetFound().GetEndedNow(), State: w.Get("gs-0").Status.State}
				for _, m := range result.GetFound().GetMatches() {
					got.Cause = m.GetEnd().GetCause()
					if got.Cause == hubv1.End_OPERATOR && m.GetEnd().GetMessage() != call.GetMessage() {
						t.Errorf("the end is %v", m.GetEnd())
					}
				}
				var wantEvents events
				if tc.want.Cause == hubv1.End_OPERATOR {
					wantEvents = events{"Match ended: OPERATOR, match " + call.GetMatchId()}
				}
				if diff := cmp.Diff(tc.want, got) + cmp.Diff(wantEvents, w.events); diff != "" {
					t.Error(diff)
				}
			})
		})
	}
}

// BenchmarkFind searches 10,000 running matches of 10 players each.
func BenchmarkFind(b *testing.B) {
	w := newWorld(10_000, backlog.MaxRecords)
	defer w.kill()
	w.hub.setAway(true)
	var id string
	for _, gs := range w.Servers() {
		players := make([]string, 10)
		for i := range players {
			players[i] = fmt.Sprint(gs.Name, "/", i)
		}
		id = w.allocate(gs.Name, "for-"+gs.Name, players...)
	}
	w.index.catchUp()
	for name, filter := range map[string]*hubv1.MatchFilter{
		"id": {Id: id}, "request": {RequestId: "for-gs-77"}, "player": {Player: "gs-77/3"}, "page": {Fleet: "arena"},
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if result := w.Find(b.Context(), &uplinkv1.FindMatches{Filter: filter}); len(result.GetFound().GetMatches()) == 0 {
					b.Fatal(result)
				}
			}
		})
	}
}
