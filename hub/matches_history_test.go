package hub_test

import (
	"slices"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/regatta-dev/regatta/hub"
	"github.com/regatta-dev/regatta/internal/sandbox/postgrestest"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
	uplinkv1 "github.com/regatta-dev/regatta/proto/regatta/uplink/v1"
)

func (h *testHub) watchMatches(conn *grpc.ClientConn, request *hubv1.WatchMatchesRequest) hubv1.Matches_WatchMatchesClient {
	return must(hubv1.NewMatchesClient(conn).WatchMatches(h.t.Context(), request))
}

// nextEvent passes over the replies that only move the cursor.
func nextEvent(watch hubv1.Matches_WatchMatchesClient) *hubv1.WatchMatchesResponse {
	for {
		if reply := must(watch.Recv()); reply.GetEvent() != nil {
			return reply
		}
	}
}

func TestAWatchResumesFromItsCursor(t *testing.T) {
	t.Parallel()
	h := startHub(t)
	eu := h.join("eu", fleets{"arena": 0})
	eu.finish(h, eu.startMatch(&hubv1.Match{}).GetId(), crash()) // before the watch
	request := &hubv1.WatchMatchesRequest{Filter: &hubv1.MatchFilter{Fleet: "arena"}}
	watch, revoked := h.watchMatches(h.admin, request), h.watchMatches(h.dial(h.newToken("reader", "view", "*")), request)
	must(revoked.Recv())
	if first := must(watch.Recv()); first.GetEvent() != nil || first.GetCursor() == "" {
		t.Errorf("it begins with %v, want only a cursor", first)
	}
	must(hubv1.NewTokensClient(h.admin).RevokeToken(t.Context(), &hubv1.RevokeTokenRequest{Name: "reader"}))

	m := eu.startMatch(&hubv1.Match{})
	eu.mustStore(h, recordOf(eu.startMatch(&hubv1.Match{Fleet: "lobby"})), recordOf(m))
	started := nextEvent(watch)
	if started.GetStarted().GetId() != m.GetId() {
		t.Errorf("got %v, want the start of %s", started, m.GetId())
	}
	wantCode(t, endOf(revoked), codes.Unauthenticated)
	eu.finish(h, m.GetId(), crash())
	eu.mustStore(h, &uplinkv1.Record{Kind: &uplinkv1.Record_Dropped{Dropped: &uplinkv1.Dropped{Id: "a", Count: 3}}})

	h = h.restart()
	wantRefusal(t, endOf(watch), codes.Unavailable, "stopping")
	request.Cursor = started.GetCursor()
	watch = h.watchMatches(h.admin, request)
	if ended, gap := nextEvent(watch), nextEvent(watch); ended.GetEnded().GetId() != m.GetId() || gap.GetGap().GetDropped() != 3 {
		t.Errorf("it resumes with %v and %v, want the end of %s and a gap of 3", ended, gap, m.GetId())
	}
	wantCode(t, endOf(h.watchMatches(h.admin, &hubv1.WatchMatchesRequest{Cursor: "made up"})), codes.InvalidArgument)
}

func TestReplicasShareAHistoryInPostgreSQL(t *testing.T) {
	t.Parallel()
	url := postgrestest.URL(t)
	s := newReplicaSet(t, func(cfg *hub.Config) { cfg.HistoryURL = url })
	a, b := s.add(), s.add()
	eu := a.join("eu", fleets{"arena": 1})
	awaitEU(1, b)
	eventually(t, "the history", func() bool { return a.status().GetHistory() == "Up" && b.status().GetHistory() == "Up" })
	cursor := must(a.watchMatches(a.admin, &hubv1.WatchMatchesRequest{}).Recv()).GetCursor()
	watch := b.watchMatches(b.admin, &hubv1.WatchMatchesRequest{Cursor: cursor})

	id := b.mustAllocate(withID(arena(), "lobby-7")).GetMatchId()
	ended := eu.finish(a, id, crash())
	eu.mustStore(b, recordOf(ended))
	if start, end := nextEvent(watch), nextEvent(watch); start.GetStarted().GetId() != id || end.GetEnded().GetId() != id {
		t.Errorf("the other replica's watch has %v and %v, want the start and end of %s", start, end, id)
	}
	b.wantMatches(&hubv1.MatchFilter{RequestId: "lobby-7"}, nil, id)
	const crashes = `regatta_matches_ended_total{clustername="eu",fleet_name="arena",namespace="games",cause="CRASHED"} `
	a.awaitMetric(crashes + "1")
	b.awaitMetric(crashes + "0")
}

func TestAClustersRecordsAreStoredAndCountedOnce(t *testing.T) {
	t.Parallel()
	h := startHub(t)
	eu, us := h.join("eu", fleets{"arena": 0}), h.join("us", fleets{"arena": 0})
	const fleet = `clustername="eu",fleet_name="arena",namespace="games"`
	h.awaitMetric(`regatta_matches_ended_total{` + fleet + `,cause="CRASHED"} 0`)

	running, lost := eu.startMatch(&hubv1.Match{}), eu.startMatch(&hubv1.Match{})
	crashed := eu.endMatch(eu.startMatch(&hubv1.Match{Cluster: "us"}).GetId(), crash())
	impossible := proto.CloneOf(crashed)
	impossible.Id = "m-42"
	noticed := &uplinkv1.Record{Kind: &uplinkv1.Record_Lost{Lost: &uplinkv1.Lost{MatchId: lost.GetId(), NoticedAt: timestamppb.Now()}}}
	records := []*uplinkv1.Record{recordOf(running), recordOf(lost), recordOf(impossible), recordOf(crashed), failureRecord("eu-9", crash())}
	eu.mustStore(h, records...)
	eu.mustStore(h, records...)

	us.mustStore(h, noticed) // which is not its to say
	listRunning := func(a *testAgent) []string {
		return must(uplinkv1.NewUplinkClient(h.dial("", a.cert)).ListRunning(t.Context(), &uplinkv1.ListRunningRequest{})).GetMatchIds()
	}
	if got := listRunning(eu); !slices.Equal(got, slices.Sorted(slices.Values(idsOf(running, lost)))) || len(listRunning(us)) > 0 {
		t.Errorf("the history holds %v as running in eu, and %v in us", got, listRunning(us))
	}
	eu.mustStore(h, noticed)
	for _, line := range []string{
		`regatta_matches_ended_total{` + fleet + `,cause="CRASHED"} 1`, `regatta_matches_ended_total{` + fleet + `,cause="UNKNOWN"} 1`,
		`regatta_match_duration_seconds_count{` + fleet + `} 1`, `regatta_server_failures_total{` + fleet + `,cause="CRASHED"} 1`,
		`regatta_match_records_dropped_total{clustername="eu"} 1`, "regatta_history_up 1",
	} {
		h.awaitMetric(line)
	}
	h.wantMatches(&hubv1.MatchFilter{Cluster: "eu", Cause: hubv1.End_CRASHED}, nil, crashed.GetId())
	wantRefusal(t, eu.store(h, slices.Repeat(records[:1], 501)...), codes.InvalidArgument, "at most 500")
	eventually(t, "the history's size", func() bool { return h.status().GetHistorySizeBytes() > 0 })
	if got := h.status(); got.GetHistory() != "Up" || len(got.GetProblems()) > 0 {
		t.Errorf("the status is %v", got)
	}
}
