package operate

import (
	"context"
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/cobra"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/testing/protocmp"

	"github.com/regatta-dev/regatta/internal/cli"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

type (
	page       = hubv1.ListMatchesResponse
	watchReply = hubv1.WatchMatchesResponse
)

// scriptedHub gives answers that a real hub gives only when a match or a replica ends at just the right moment.
type scriptedHub struct {
	hubv1.UnimplementedMatchesServer

	pages []*page
	// streams holds what follows each cursor, before the hub goes away. Any other cursor is refused.
	streams map[string][]*watchReply

	mu    sync.Mutex
	calls []string
}

func (s *scriptedHub) called(format string, values ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.calls = append(s.calls, fmt.Sprintf(format, values...))
}

func (s *scriptedHub) ListMatches(_ context.Context, request *hubv1.ListMatchesRequest) (*page, error) {
	s.called("list %d", request.GetPageSize())
	i, _ := strconv.Atoi(request.GetPageToken()) // the first has none
	reply := proto.CloneOf(s.pages[i])
	if i+1 < len(s.pages) {
		reply.NextPageToken = strconv.Itoa(i + 1)
	}
	return reply, nil
}

func (s *scriptedHub) WatchMatches(request *hubv1.WatchMatchesRequest, stream grpc.ServerStreamingServer[watchReply]) error {
	s.called("watch %s from %q", request.GetFilter().GetState(), request.GetCursor())
	events, known := s.streams[request.GetCursor()]
	if !known {
		return status.Error(codes.Unauthenticated, "the token is revoked")
	}
	for _, e := range events {
		if err := stream.Send(e); err != nil {
			return err
		}
	}
	return status.Error(codes.Unavailable, "this replica is stopping")
}

func (s *scriptedHub) client(t *testing.T) hubv1.MatchesClient {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server := grpc.NewServer()
	hubv1.RegisterMatchesServer(server, s)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	conn, err := grpc.NewClient(listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return hubv1.NewMatchesClient(conn)
}

// terminal keeps what a command prints.
type terminal struct{ out, notes strings.Builder }

func (term *terminal) command() *cobra.Command {
	cmd := &cobra.Command{}
	cmd.SetOut(&term.out)
	cmd.SetErr(&term.notes)
	return cmd
}

func (term *terminal) printer(format cli.Format) *matchPrinter {
	return newMatchPrinter(term.command(), format)
}

// rows returns each row's id and status.
func (term *terminal) rows() (rows []string) {
	for line := range strings.Lines(term.out.String()) {
		if cells := strings.Fields(line); cells[0] != "ID" {
			rows = append(rows, cells[0]+" "+cells[len(cells)-2])
		}
	}
	return rows
}

func running(id string) *hubv1.Match {
	return &hubv1.Match{Id: id, Cluster: "eu", State: hubv1.Match_RUNNING}
}

func ended(id string, cause hubv1.End_Cause) *hubv1.Match {
	return &hubv1.Match{Id: id, Cluster: "eu", State: hubv1.Match_ENDED, End: &hubv1.End{Cause: cause}}
}

func pageOf(matches ...*hubv1.Match) *page { return &page{Matches: matches} }

func lacking(p *page, silent ...string) *page {
	p.Missing = &hubv1.Missing{SilentClusters: silent}
	return p
}

func TestFlagsChooseRunningOrEndedMatches(t *testing.T) {
	for name, tc := range map[string]struct {
		flags matchFlags
		id    string
		want  hubv1.Match_State
	}{
		"running ones by default":     {flags: matchFlags{player: "ada"}, want: hubv1.Match_RUNNING},
		"an id finds both":            {id: "m-1"},
		"so does a request's":         {flags: matchFlags{requestID: "match-42"}},
		"--ended narrows even that":   {flags: matchFlags{requestID: "match-42", ended: true}, want: hubv1.Match_ENDED},
		"only ended ones have causes": {flags: matchFlags{scope: scope{cause: causeFlag{value: hubv1.End_CRASHED}}}, want: hubv1.Match_ENDED},
	} {
		if got := tc.flags.filter(tc.id).GetState(); got != tc.want {
			t.Errorf("%s: got %s, want %s", name, got, tc.want)
		}
	}
}

func TestAListSaysWhatItLeavesOut(t *testing.T) {
	for name, tc := range map[string]struct {
		pages   []*page
		id      string
		limit   int
		rows    []string
		says    string
		failure string
	}{
		"a match that ends between pages is shown once": {
			pages: []*page{pageOf(running("a"), running("b")), pageOf(), pageOf(ended("b", hubv1.End_CRASHED), ended("c", hubv1.End_FINISHED))},
			rows:  []string{"a RUNNING", "b CRASHED", "c FINISHED"},
		},
		"a guess at its end does not replace its cluster's word": {
			pages: []*page{pageOf(running("a")), pageOf(ended("a", hubv1.End_UNKNOWN))}, rows: []string{"a RUNNING"},
		},
		"the limit is stated": {
			pages: []*page{pageOf(running("a")), pageOf(running("b")), pageOf(running("c"))}, limit: 2,
			rows: []string{"a RUNNING", "b RUNNING"}, says: "Stopped at 2, and there may be more. Narrow the search, or raise --limit.\n",
		},
		"but not if that was all": {pages: []*page{pageOf(running("a"))}, limit: 1, rows: []string{"a RUNNING"}},
		"any page's silent clusters are named once": {
			pages: []*page{lacking(pageOf(running("a")), "us"), lacking(pageOf(), "ap", "us"), pageOf()},
			rows:  []string{"a RUNNING"}, says: "Warning: no answer came from ap, us.\n",
		},
		"none": {pages: []*page{pageOf()}, says: "No matches.\n"},
		"none of those that answered": {
			pages: []*page{{Missing: &hubv1.Missing{OutdatedClusters: []string{"us"}, History: "it is \x1b[2Jaway"}}},
			says: "Warning: the agent is too old to know of matches in us.\nWarning: the history is missing: it is �[2Jaway.\n" +
				"Could not tell whether there are any matches: those that answered have none.\n",
		},
		"an id that is nowhere": {pages: []*page{pageOf()}, id: "a", failure: `not found: no match that you may see has the id "a"`},
		"an id that may be somewhere": {
			pages: []*page{lacking(pageOf(), "us")}, id: "a", failure: `could not tell whether a match has the id "a": no answer came from us`,
		},
		"other clusters do not matter to an id that is found": {pages: []*page{lacking(pageOf(running("a")), "us")}, id: "a", rows: []string{"a RUNNING"}},
		"its own does": {
			pages: []*page{lacking(pageOf(running("a")), "eu")}, id: "a", rows: []string{"a RUNNING"},
			says: "Warning: no answer came from eu. This is the last that was heard of the match, which may have ended.\n",
		},
	} {
		t.Run(name, func(t *testing.T) {
			var term terminal
			var failure string
			hub := &scriptedHub{pages: tc.pages}
			if err := getMatches(t.Context(), hub.client(t), &hubv1.MatchFilter{Id: tc.id}, tc.limit, term.printer(cli.FormatTable)); err != nil {
				failure = err.Error()
			}
			if !cmp.Equal(term.rows(), tc.rows) || term.notes.String() != tc.says || failure != tc.failure {
				t.Errorf("it printed %q, said %q and failed with %q;\nwant %q, %q and %q", term.rows(), &term.notes, failure, tc.rows, tc.says, tc.failure)
			}
		})
	}
}

func TestNoMatchesAreAnEmptyListBesideWhatIsMissing(t *testing.T) {
	var term terminal
	hub := &scriptedHub{pages: []*page{lacking(pageOf(), "us")}}
	err := getMatches(t.Context(), hub.client(t), &hubv1.MatchFilter{}, 0, term.printer(cli.FormatJSON))
	const want = `{"matches":[],"nextPageToken":"","missing":{"silentClusters":["us"],"outdatedClusters":[],"history":""}}`
	if got := strings.Join(strings.Fields(term.out.String()), ""); err != nil || got != want {
		t.Errorf("got %s and %v, want %s", got, err, want)
	}
}

func TestAWatchMissesNothingAndRepeatsNothing(t *testing.T) {
	start := func(cursor, id string) *watchReply {
		return &watchReply{Cursor: cursor, Event: &hubv1.WatchMatchesResponse_Started{Started: running(id)}}
	}
	end := func(cursor, id string, cause hubv1.End_Cause) *watchReply {
		return &watchReply{Cursor: cursor, Event: &hubv1.WatchMatchesResponse_Ended{Ended: ended(id, cause)}}
	}
	gap := &watchReply{Cursor: "7", Event: &hubv1.WatchMatchesResponse_Gap{Gap: &hubv1.Gap{Message: "eu dropped 3 records"}}}
	hub := &scriptedHub{pages: []*page{pageOf(running("a"))}, streams: map[string][]*watchReply{
		"":  {{Cursor: "1"}},
		"1": {{Cursor: "1"}, start("2", "a"), start("3", "b"), end("4", "a", hubv1.End_UNKNOWN), {Cursor: "5"}},
		"5": {{Cursor: "5"}, end("6", "a", hubv1.End_CRASHED), gap, end("8", "a", hubv1.End_CRASHED), start("9", "a")},
	}}
	var term terminal
	err := watchMatches(t.Context(), hub.client(t), &hubv1.MatchFilter{State: hubv1.Match_RUNNING}, 5, term.printer(cli.FormatTable))
	if err == nil || err.Error() != "the token is revoked" {
		t.Errorf("the watch ended with %v", err)
	}
	hub.called("done")
	const broken, all = "The watch has broken off (this replica is stopping); trying again.\n", "watch STATE_UNSPECIFIED from "
	want := [][]string{
		{all + `""`, "list 5", all + `"1"`, all + `"5"`, all + `"9"`, "done"},
		{"a RUNNING", "b RUNNING", "a UNKNOWN", "a CRASHED"},
		{broken + "The watch goes on from where it was.\nGap: eu dropped 3 records\n" + broken},
	}
	if diff := cmp.Diff(want, [][]string{hub.calls, term.rows(), {term.notes.String()}}); diff != "" {
		t.Errorf("calls, rows and notes (-want +got):\n%s", diff)
	}
}

func (s *scriptedHub) ListFailures(_ context.Context, request *hubv1.ListFailuresRequest) (*hubv1.ListFailuresResponse, error) {
	failure := &hubv1.Failure{Id: "f-" + request.GetPageToken(), End: &hubv1.End{LogTail: "panic\x1b[2J"}}
	reply := &hubv1.ListFailuresResponse{Failures: []*hubv1.Failure{failure}, NextPageToken: request.GetPageToken() + "x"}
	if request.GetPageToken() == "" {
		reply.Groups, reply.GroupsSince = []*hubv1.ListFailuresResponse_Group{{Count: 100_000, Latest: failure}}, request.GetSince()
	}
	return reply, nil
}

func TestFailuresSayWhereTheyAreCutShort(t *testing.T) {
	for _, tc := range []struct {
		flags        failureFlags
		prints, says string
	}{
		{failureFlags{logs: true}, "  | panic�[2J\n", "the groups reach back only to"},
		{failureFlags{each: true, scope: scope{limit: 3}}, "\nf-xx ", "Stopped at 3"},
	} {
		var term terminal
		err := tc.flags.run(t.Context(), term.command(), new(scriptedHub).client(t), cli.FormatTable)
		if err != nil || !strings.Contains(term.out.String(), tc.prints) || !strings.Contains(term.notes.String(), tc.says) {
			t.Errorf("it printed %q, said %q and failed with %v; want %q and %q", &term.out, &term.notes, err, tc.prints, tc.says)
		}
	}
}

func TestARequestIDNamesTheMatchThatWasGiven(t *testing.T) {
	takenBack := ended("x", hubv1.End_TAKEN_BACK)
	for want, list := range map[string]*page{
		"a": pageOf(takenBack, ended("a", hubv1.End_CRASHED)),
		`the request id "r" names several matches; describe one of a, b`:            pageOf(running("a"), takenBack, ended("b", hubv1.End_FINISHED)),
		`each match found for the request id "r" was taken back; describe one of x`: pageOf(takenBack),
		`not found: no match that you may see has the id or request id "r"`:         pageOf(),
	} {
		m, err := theOneGiven(list, "r")
		if m.GetId() != want && fmt.Sprint(err) != want {
			t.Errorf("got %q and %v, want %s", m.GetId(), err, want)
		}
	}
}

func TestSinceTakesAnAgeOrATime(t *testing.T) {
	now := time.Date(2036, 3, 9, 16, 0, 0, 0, time.UTC)
	for text, want := range map[string]time.Duration{
		"90m": 90 * time.Minute, "7d": 168 * time.Hour, "2036-03-09T16:00:00+01:00": time.Hour,
		"": 0, "0": 0, "0d": 0, "-1h": 0, "-1d": 0, "1.5d": 0, "99999999d": 0, "yesterday": 0,
	} {
		if got, err := parseSince(text, now); (err != nil) != (want == 0) || err == nil && now.Sub(got) != want {
			t.Errorf("%q: got %v and %v, want %v ago", text, got, err, want)
		}
	}
}

func TestPlayersPairWithLatenciesInOrder(t *testing.T) {
	f := allocateFlags{fleet: "arena", timeout: time.Second, players: []string{"ada", "bo"}}
	request, err := f.request()
	if diff := cmp.Diff([]*hubv1.Player{{Id: "ada"}, {Id: "bo"}}, request.GetPlayers(), protocmp.Transform()); err != nil || diff != "" {
		t.Errorf("without latencies: %v (-want +got):\n%s", err, diff)
	}
	f.latencies = []string{"eu=20ms"}
	if _, err := f.request(); err == nil || !strings.Contains(err.Error(), "there are 1 for 2") {
		t.Errorf("with too few: %v", err)
	}
	f.latencies = []string{"eu=20ms", "eu=35ms"}
	request, err = f.request()
	if p := request.GetPlayers(); err != nil || len(p) != 2 || p[1].GetId() != "bo" || p[1].GetLatencies()["eu"].AsDuration() != 35*time.Millisecond {
		t.Errorf("with one each: %v, %v", p, err)
	}
}
