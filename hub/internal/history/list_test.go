package history

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"
	"pgregory.net/rapid"

	"github.com/regatta-dev/regatta/internal/match"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

func drawFilter(t *rapid.T) match.Filter {
	maybe := func(values ...string) string {
		return rapid.SampledFrom(append(values, "", "", "", "", "", "", "")).Draw(t, "field")
	}
	f := &hubv1.MatchFilter{
		Id: maybe(idOf(8)), RequestId: maybe("r5", "join3"), Player: maybe("p7", "bot2"), Namespace: maybe("n0"), Fleet: maybe("f1", "f9"),
		Cluster: maybe("c0"), Build: maybe("b2"), LabelSelector: maybe("mode=m1", "mode notin (m0)"),
		Cause: hubv1.End_Cause(rapid.SampledFrom([]int32{0, 0, 0, 1, 2}).Draw(t, "cause")),
	}
	if rapid.Bool().Draw(t, "since") {
		f.Since = timestamppb.New(epoch.Add(-30 * time.Hour))
	}
	return filter(f, rapid.SampledFrom([][]string{nil, nil, {"n1"}, {"n0", "n2"}}).Draw(t, "namespaces")...)
}

func TestPagesHoldWhatTheFilterDoes(t *testing.T) {
	onBoth(t, func(t *testing.T, cfg Config) {
		r := start(t, cfg)
		var over, running []*hubv1.Match
		for n := range 60 {
			m := started(n)
			m.Cluster, m.Namespace, m.Fleet, m.Build = fmt.Sprint("c", n%2), fmt.Sprint("n", n%3), fmt.Sprint("f", n%5), fmt.Sprint("b", n%4)
			m.Labels, m.Joins = map[string]string{"mode": fmt.Sprint("m", n%3)}, []*hubv1.Match_Join{{RequestId: fmt.Sprint("join", n%7)}}
			m.Lists = map[string]*hubv1.Match_List{"players": {Values: []string{fmt.Sprint("bot", n%3)}}}
			// Over several days, out of order, and with ties.
			m.StartedAt = timestamppb.New(epoch.Add(-time.Duration(n*7%23) * 3 * time.Hour))
			if n < 40 {
				end(m, n, hubv1.End_Cause(1+n%3)).EndedAt = m.GetStartedAt()
				over = append(over, m)
			} else {
				running = append(running, m)
			}
			r.store(m.GetCluster(), m)
		}
		slices.Reverse(over)
		slices.SortStableFunc(over, func(a, b *hubv1.Match) int { return b.GetEndedAt().AsTime().Compare(a.GetEndedAt().AsTime()) })
		slices.SortFunc(running, match.LatestStartFirst)
		rapid.Check(t, func(rt *rapid.T) {
			f, size := drawFilter(rt), rapid.IntRange(3, 30).Draw(rt, "size")
			held := func(all []*hubv1.Match) []string {
				return namesOf(slices.DeleteFunc(slices.Clone(all), func(m *hubv1.Match) bool { return !f.Holds(m) }))
			}
			if got, want := namesOf(r.list(f, size)), held(over); !slices.Equal(got, want) {
				rt.Fatalf("ended: got %v, want %v", got, want)
			}
			var got []string
			for after, more := (*hubv1.Match)(nil), true; more; more = after != nil {
				page, through, err := r.LastKnown(t.Context(), f, []string{"c0", "c1", "c2"}, after, size)
				got, after = append(got, namesOf(must(page, err))...), through
			}
			if want := held(running); !slices.Equal(got, want) {
				rt.Fatalf("running: got %v, want %v", got, want)
			}
		})
		page, _, err := r.LastKnown(t.Context(), filter(nil), []string{"c1"}, nil, 100)
		same(t, "the running matches of one cluster", len(must(page, err)), 10)
		if _, err := r.Ended(t.Context(), filter(nil), 1, "nonsense"); !errors.Is(err, ErrBadToken) {
			t.Errorf("a bad token: %v", err)
		}
	})
}

func TestAPageIsBoundedInBytes(t *testing.T) {
	onBoth(t, func(t *testing.T, cfg Config) {
		r := start(t, cfg)
		cursor := r.cursor()
		for n := range 7 {
			r.store("eu", withTail(ended(n, hubv1.End_CRASHED), strings.Repeat("x", maxPageBytes/4)))
		}
		same(t, "matches", len(must(r.Ended(t.Context(), filter(nil), 100, "")).Matches), 4)
		same(t, "events", len(must(r.Events(t.Context(), cursor))), 4)
		same(t, "failures", len(must(r.Failures(t.Context(), &hubv1.ListFailuresRequest{PageSize: 100}, nil)).GetFailures()), 4)
		same(t, "matches on all pages", len(r.list(filter(nil), 100)), 7)
	})
}

func TestAPageLooksAtABoundedNumberOfRows(t *testing.T) {
	p, rows := newPage(filter(&hubv1.MatchFilter{LabelSelector: "rare"}), 100), 0
	err := p.fill(func(limit int, found func(string, []byte) error) error {
		for range limit {
			if rows++; found(idOf(1), nil) != nil {
				break
			}
		}
		return nil //nolint:nilerr // found ends the scan with an error, which is no failure
	})
	if err != nil || rows != maxScan || !p.more {
		t.Errorf("it read %d rows of an endless table, more = %t, error %v", rows, p.more, err)
	}
}

func TestASearchGoesOnBeyondTheSpansOfOnePage(t *testing.T) {
	onBoth(t, func(t *testing.T, cfg Config) {
		r := start(t, cfg)
		r.store("eu", ended(-1, hubv1.End_FINISHED))
		r.exec("WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?) INSERT INTO spans SELECT CAST(? AS BIGINT) + i, CAST(? AS BIGINT) + i, 1 FROM n",
			maxSpans+5, epoch.UnixNano(), epoch.UnixNano())
		f := filter(&hubv1.MatchFilter{Player: "p-1"})
		if first := must(r.Ended(t.Context(), f, 10, "")); len(first.Matches) > 0 || first.Next == "" {
			t.Errorf("the first page is %v", first)
		}
		same(t, "all pages", namesOf(r.list(f, 10)), []string{"s-1"})
	})
}

func TestNoEndEverChangesItsSpan(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var all spans
		placed := map[int64]int64{}
		for _, hour := range rapid.SliceOfN(rapid.Int64Range(0, 72), 1, 40).Draw(t, "hours") {
			at := hour * int64(time.Hour)
			in := all.add(at)
			if placed[at] = in.since; rapid.Bool().Draw(t, "fills") {
				in.size = spanSize
			}
			for at, since := range placed {
				if got := all[all.holding(at)]; got.since != since || got.latest < at {
					t.Fatalf("the end at %d was put in span %d, and is sought in %+v", at, since, got)
				}
			}
		}
	})
}

func TestAFullSpanTakesNoLaterEnd(t *testing.T) {
	var all spans
	for n := range 2*spanSize + 1 {
		all.add(endOf(n).UnixNano())
	}
	same(t, "spans", len(all), 3)
}

func TestFailuresAreListedAndGroupedInAndOutsideMatches(t *testing.T) {
	onBoth(t, func(t *testing.T, cfg Config) {
		r := start(t, cfg)
		const crashed = hubv1.End_CRASHED
		other, tailed := failure(7, crashed), failure(5, hubv1.End_START_FAILED)
		other.Namespace, tailed.End.LogTail = "other", "no such file"
		stored := r.store("eu", ended(3, crashed), ended(1, crashed), ended(2, crashed), ended(4, hubv1.End_FINISHED),
			failure(5, hubv1.End_START_FAILED), failure(6, hubv1.End_START_FAILED), other)
		same(t, "new failures outside a match", len(stored.Failures), 3)
		same(t, "an added log tail", r.store("eu", tailed), Stored{})

		list := func(req *hubv1.ListFailuresRequest, namespaces ...string) (names, groups []string) {
			for req.PageSize = 2; ; {
				reply := must(r.Failures(t.Context(), req, namespaces))
				for _, f := range reply.GetFailures() {
					names = append(names, f.GetGameServerName()+f.GetEnd().GetLogTail())
				}
				for _, g := range reply.GetGroups() {
					groups = append(groups, fmt.Sprint(g.GetCount(), " ", g.GetLatest().GetStage(), " ", g.GetLatest().GetGameServerName()))
				}
				if req.PageToken = reply.GetNextPageToken(); req.GetPageToken() == "" {
					return names, groups
				}
			}
		}
		names, groups := list(&hubv1.ListFailuresRequest{}, "games", "unused")
		same(t, "failures", names, []string{"s6", "s5no such file", "s3", "s2", "s1"})
		same(t, "groups", groups, []string{"3 IN_MATCH s3", "2 STARTING s6"})
		names, groups = list(&hubv1.ListFailuresRequest{Cause: crashed, Cluster: "eu", Build: "b1", Since: timestamppb.New(endOf(2))})
		same(t, "recent crashes", names, []string{"s7", "s3", "s2"})
		same(t, "their groups", groups, []string{"2 IN_MATCH s3", "1 STARTING s7"})

		r.failureWindow = 2
		names, groups = list(&hubv1.ListFailuresRequest{Cause: crashed}, "games")
		same(t, "failures beyond a window", names, []string{"s3", "s2", "s1"})
		same(t, "their groups", groups, nil)
		same(t, "how far the groups reach", must(r.Failures(t.Context(), &hubv1.ListFailuresRequest{}, nil)).GetGroupsSince(), timestamppb.New(endOf(6)))
	})
}

func TestRunningIdsComeInOrder(t *testing.T) {
	onBoth(t, func(t *testing.T, cfg Config) {
		r := start(t, cfg)
		var starts []proto.Message
		var ids []string
		for n := range 20 {
			starts, ids = append(starts, started(n)), append(ids, idOf(n))
		}
		r.store("eu", starts...)
		slices.Sort(ids)
		same(t, "all", must(r.Running(t.Context(), "eu", "")), ids)
		same(t, "after one", must(r.Running(t.Context(), "eu", ids[14])), ids[15:])
	})
}

// planOf returns how the database would run a statement.
func (r *rig) planOf(statement string, args ...any) string {
	var plan strings.Builder
	err := r.read(r.t.Context(), func(ctx context.Context, t tx) error {
		var line string
		prefix, into := "EXPLAIN ", []any{&line}
		if !t.numbered {
			prefix, into = "EXPLAIN QUERY PLAN ", []any{new(int), new(int), new(int), &line}
		}
		return t.each(ctx, prefix+statement, args, into, func() error {
			plan.WriteString(line + "\n")
			return nil
		})
	})
	return must(plan.String(), err)
}

func TestListsReadAnIndexInOrder(t *testing.T) {
	onBoth(t, func(t *testing.T, cfg Config) {
		r := start(t, cfg)
		r.store("eu", append(finished(0, 100), ended(-100_000_000, hubv1.End_CRASHED))...)
		for _, f := range []*hubv1.MatchFilter{nil, {Player: "p1"}} {
			var s search
			err := r.read(t.Context(), func(ctx context.Context, q tx) (err error) {
				s, err = searchFor(ctx, q, filter(f), top)
				return err
			})
			plan := r.planOf(must(s, err).statement, arguments(s.args, 0, top.at, top.seq, 10)...)
			for _, unbounded := range []string{"SCAN ", "TEMP B-TREE", "Seq Scan", "Sort", "Filter"} {
				if strings.Contains(plan, unbounded) {
					t.Errorf("the plan for the filter {%v} has %q:\n%s", f, unbounded, plan)
				}
			}
		}
	})
}

func TestAScanHoldsUpNoLookupOrWatch(t *testing.T) {
	t.Parallel()
	r := start(t, databases["SQLite"](t))
	cursor := r.cursor()
	r.store("eu", ended(1, hubv1.End_FINISHED))
	r.scans <- struct{}{}
	same(t, "by player", len(r.list(filter(&hubv1.MatchFilter{Player: "p1"}), 10)), 1)
	same(t, "events", len(r.story(&cursor)), 2)
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := r.Ended(ctx, filter(nil), 10, ""); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a second scan: %v, want it to wait", err)
	}
}
