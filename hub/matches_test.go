package hub_test

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/regatta-dev/regatta/hub"
	"github.com/regatta-dev/regatta/internal/match"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
	uplinkv1 "github.com/regatta-dev/regatta/proto/regatta/uplink/v1"
)

// noSuchMatch has the form of an id.
var noSuchMatch = match.ID(namespace, "none", "")

func crash() *hubv1.End {
	return &hubv1.End{Cause: hubv1.End_CRASHED, Message: "it exited", ExitCode: new(int32(2)), LogTail: "panic:secret"}
}

func (h *testHub) getMatch(id string) (*hubv1.GetMatchResponse, error) {
	return hubv1.NewMatchesClient(h.admin).GetMatch(h.t.Context(), &hubv1.GetMatchRequest{Id: id})
}

func (h *testHub) endMatch(id string) (*hubv1.EndMatchResponse, error) {
	return hubv1.NewMatchesClient(h.admin).EndMatch(h.t.Context(), &hubv1.EndMatchRequest{Id: id, Reason: "cheating"})
}

// listMatches reads every page, and returns what the last one missed.
func (h *testHub) listMatches(filter *hubv1.MatchFilter, size int32) (ids []string, missing *hubv1.Missing) {
	for request := (&hubv1.ListMatchesRequest{Filter: filter, PageSize: size}); ; {
		page := must(hubv1.NewMatchesClient(h.admin).ListMatches(h.t.Context(), request))
		if size > 0 && len(page.GetMatches()) > int(size) {
			h.t.Errorf("a page of %d has %d matches", size, len(page.GetMatches()))
		}
		ids = append(ids, idsOf(page.GetMatches()...)...)
		if request.PageToken = page.GetNextPageToken(); request.GetPageToken() == "" {
			return ids, page.GetMissing()
		}
	}
}

func (h *testHub) wantMatches(filter *hubv1.MatchFilter, missing *hubv1.Missing, want ...string) {
	h.t.Helper()
	if got, missed := h.listMatches(filter, 0); !slices.Equal(got, want) || !proto.Equal(missed, missing) {
		h.t.Errorf("{%v} gives %v and misses {%v}, want %v and {%v}", filter, got, missed, want, missing)
	}
}

func idsOf(matches ...*hubv1.Match) (ids []string) {
	for _, m := range matches {
		ids = append(ids, m.GetId())
	}
	return ids
}

func wantRefusal(t *testing.T, err error, code codes.Code, text string) {
	t.Helper()
	if status.Code(err) != code || !strings.Contains(status.Convert(err).Message(), text) {
		t.Errorf("got %v, want %v with %q", err, code, text)
	}
}

func TestAMatchIsFoundAtEveryStepOfItsLife(t *testing.T) {
	t.Parallel()
	h := startHub(t)
	eu, _ := h.join("eu", fleets{"arena": 2}), h.join("us", fleets{"lobby": 1})
	request := withID(arena(), "lobby-7")
	request.Players = []*hubv1.Player{{Id: "ann", Latencies: map[string]*durationpb.Duration{"eu": durationpb.New(time.Millisecond)}}}
	h.applyRoute("fleets: [{name: arena}]", "eu")
	id := h.mustAllocate(request).GetMatchId()
	if again := h.mustAllocate(request).GetMatchId(); again != id {
		t.Errorf("a repeat names the match %q, want %q", again, id)
	}
	h.control(hubv1.ControlClustersRequest_ACTION_CORDON, "eu")

	wantFound := func(when string, cause hubv1.End_Cause) *hubv1.Match {
		t.Helper()
		got := must(h.getMatch(id))
		if m := got.GetMatch(); m.GetEnd().GetCause() != cause || m.GetCluster() != "eu" || got.GetMissing() != nil ||
			!proto.Equal(m.GetPlayers()[0], request.GetPlayers()[0]) {
			t.Errorf("%s: got %v", when, got)
		}
		for _, filter := range []*hubv1.MatchFilter{{Id: id}, {RequestId: "lobby-7"}, {Player: "ann"}} {
			for _, size := range []int32{0, 1} {
				if ids, _ := h.listMatches(filter, size); !slices.Equal(ids, []string{id}) {
					t.Errorf("%s: {%v} in pages of %d gives %v, want %s once", when, filter, size, ids, id)
				}
			}
		}
		return got.GetMatch()
	}
	started := wantFound("while only its agent knows it", hubv1.End_CAUSE_UNSPECIFIED)
	eu.mustStore(h, recordOf(started))
	wantFound("once its start is stored", hubv1.End_CAUSE_UNSPECIFIED)
	ended := eu.endMatch(id, crash())
	wantFound("while its end is on the way", hubv1.End_CRASHED)
	eu.mustStore(h, recordOf(ended))
	wantFound("while both know its end", hubv1.End_CRASHED)
	eu.forget(id)
	wantFound("once only the history does", hubv1.End_CRASHED)

	h.wantMatches(&hubv1.MatchFilter{Id: id, State: hubv1.Match_RUNNING}, nil)
	_, err := h.getMatch(noSuchMatch)
	wantRefusal(t, err, codes.NotFound, "there is no match")
	_, err = h.getMatch("lobby-7")
	wantRefusal(t, err, codes.NotFound, "is not a match's id")
}

func TestAnAllocationsLogLineNamesItsMatch(t *testing.T) {
	t.Parallel()
	var log logBook
	h := runHubLogged(t, testConfig(t), slog.LevelDebug, log.add)
	h.join("eu", fleets{"arena": 1}).outdate()
	if id := h.mustAllocate(arena()).GetMatchId(); !match.IsID(id) || !log.has("matchId="+id) {
		t.Errorf("the match %q is not in the log", id)
	}
}

func TestPagesGiveRunningMatchesAndThenEndedOnes(t *testing.T) {
	t.Parallel()
	h := startHub(t)
	agents := []*testAgent{h.join("eu", fleets{"arena": 0}), h.join("us", fleets{"arena": 0}), h.join("asia", fleets{"arena": 0})}
	elsewhere := h.join("africa", fleets{"lobby": 0})
	var running, ended []*hubv1.Match
	began := time.Now().Add(-time.Hour)
	for i := range 40 {
		agent := agents[i*i/550] // eu has most of the earliest, and asia the latest
		m := agent.startMatch(&hubv1.Match{
			StartedAt: timestamppb.New(began.Add(time.Duration(i/2) * time.Second)), Labels: map[string]string{"number": fmt.Sprint(i)},
		})
		if i%5 == 0 {
			ended = slices.Insert(ended, 0, agent.finish(h, m.GetId(), crash()))
		} else {
			running = append(running, m)
		}
	}
	slices.SortFunc(running, match.LatestStartFirst)
	for _, size := range []int32{1, 7, 32, 1000} {
		got, missing := h.listMatches(&hubv1.MatchFilter{Fleet: "arena"}, size)
		if diff := cmp.Diff(idsOf(slices.Concat(running, ended)...), got); diff != "" {
			t.Errorf("pages of %d miss {%v} (-want +got):\n%s", size, missing, diff)
		}
	}
	if !elsewhere.is(func() bool { return elsewhere.lookups == 0 })() {
		t.Error("a cluster without the fleet was asked")
	}
	h.wantMatches(&hubv1.MatchFilter{State: hubv1.Match_RUNNING}, nil, idsOf(running...)...)
	h.wantMatches(&hubv1.MatchFilter{Cause: hubv1.End_CRASHED}, nil, idsOf(ended...)...)
	h.wantMatches(&hubv1.MatchFilter{Cluster: "eu", LabelSelector: "number in (0,39)"}, nil, ended[len(ended)-1].GetId())

	matches := hubv1.NewMatchesClient(h.admin)
	token := must(matches.ListMatches(t.Context(), &hubv1.ListMatchesRequest{PageSize: 1})).GetNextPageToken()
	for want, request := range map[string]*hubv1.ListMatchesRequest{
		"same filter":        {PageToken: token, Filter: &hubv1.MatchFilter{Fleet: "arena"}},
		"pageToken":          {PageToken: token[:len(token)-2]},
		"between 0 and 1000": {PageSize: 1001},
		"labelSelector":      {Filter: &hubv1.MatchFilter{LabelSelector: "a in ("}},
		"player has 2000":    {Filter: &hubv1.MatchFilter{Player: strings.Repeat("x", 2000)}},
		"no cause 99":        {Filter: &hubv1.MatchFilter{Cause: 99}},
		"since must":         {Filter: &hubv1.MatchFilter{Since: &timestamppb.Timestamp{Seconds: 1 << 50}}},
		"not a match's id":   {Filter: &hubv1.MatchFilter{Id: "m-42"}},
	} {
		_, err := matches.ListMatches(t.Context(), request)
		wantRefusal(t, err, codes.InvalidArgument, want)
	}
	_, err := matches.ListFailures(t.Context(), &hubv1.ListFailuresRequest{PageToken: token})
	wantRefusal(t, err, codes.InvalidArgument, "pageToken")

	var failures []string
	for request := (&hubv1.ListFailuresRequest{PageSize: 3}); request.GetPageToken() != "" || failures == nil; {
		page := must(matches.ListFailures(t.Context(), request))
		for _, failure := range page.GetFailures() {
			failures = append(failures, failure.GetId())
		}
		request.PageToken = page.GetNextPageToken()
	}
	if !slices.Equal(failures, idsOf(ended...)) {
		t.Errorf("the failures are %v, want %v", failures, idsOf(ended...))
	}
}

func TestRepliesNameTheClustersThatCouldNotAnswer(t *testing.T) {
	t.Parallel()
	h := startHub(t)
	eu, us, asia := h.join("eu", fleets{"arena": 1}), h.join("us", fleets{"arena": 0}), h.join("asia", fleets{"arena": 0})
	withAnn := func() *hubv1.Match { return &hubv1.Match{Players: []*hubv1.Player{{Id: "ann"}}} }
	lost, unheard, live := eu.startMatch(withAnn()), us.startMatch(withAnn()), eu.startMatch(withAnn())
	eu.mustStore(h, recordOf(lost))
	us.mustStore(h, recordOf(unheard))
	eu.forget(lost.GetId())
	asia.outdate()
	us.do(func() { us.streams[0].close() })
	h.awaitMetric(`regatta_cluster_up{clustername="us"} 0`)

	both := &hubv1.Missing{SilentClusters: []string{"us"}, OutdatedClusters: []string{"asia"}}
	h.wantMatches(nil, both, live.GetId())
	h.wantMatches(&hubv1.MatchFilter{Player: "ann"}, both, live.GetId(), unheard.GetId())
	h.wantMatches(&hubv1.MatchFilter{Cluster: "eu"}, nil, live.GetId())
	h.wantMatches(&hubv1.MatchFilter{Id: noSuchMatch}, both)
	if got := must(h.getMatch(unheard.GetId())); got.GetMatch().GetState() != hubv1.Match_RUNNING ||
		!slices.Equal(got.GetMissing().GetSilentClusters(), []string{"us"}) {
		t.Errorf("a silent cluster's match is %v, want it as last heard", got)
	}
	if got := must(h.getMatch(lost.GetId())); got.GetMatch().GetEnd().GetCause() != hubv1.End_UNKNOWN {
		t.Errorf("a match that its agent does not know is %v, want it ended", got)
	}
	_, err := h.getMatch(noSuchMatch)
	wantRefusal(t, err, codes.Unavailable, "silent: us; the agents of these clusters are too old to know of matches: asia")
	_, err = h.endMatch(unheard.GetId())
	wantRefusal(t, err, codes.Unavailable, "was not ended")

	// The history gives up on a removed cluster's matches, which still run.
	us.mustStore(h, &uplinkv1.Record{Kind: &uplinkv1.Record_Lost{Lost: &uplinkv1.Lost{MatchId: unheard.GetId(), NoticedAt: timestamppb.Now()}}})
	h.control(hubv1.ControlClustersRequest_ACTION_REMOVE, "us")
	_, err = h.endMatch(unheard.GetId())
	wantRefusal(t, err, codes.Unavailable, "was not ended")
}

func TestAClusterThatLetsALookupTimeOutIsNotAvoided(t *testing.T) {
	t.Parallel()
	h := startHub(t)
	eu, us := h.join("eu", fleets{"arena": 9}), h.join("us", fleets{"arena": 1})
	live := us.startMatch(&hubv1.Match{})
	eu.do(func() { eu.stall = true })
	if got := must(h.getMatch(live.GetId())); got.GetMissing() != nil { // without waiting for eu, which has a minute
		t.Errorf("got %v", got)
	}
	eventually(t, "a reply that names eu", func() bool { // the hub keeps half of a caller's time for its reply
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		page, _ := hubv1.NewMatchesClient(h.admin).ListMatches(ctx, &hubv1.ListMatchesRequest{})
		return len(page.GetMatches()) == 1 && slices.Equal(page.GetMissing().GetSilentClusters(), []string{"eu"})
	})
	eu.do(func() { eu.stall = false })
	h.applyRoute("fleets: [{name: arena}], rankBy: [MostReady]", "eu", "us")
	if server := h.mustAllocate(&hubv1.AllocateRequest{Namespace: namespace, Route: "ranked"}); server.GetCluster() != "eu" {
		t.Errorf("got %v, want a server in eu", server)
	}
}

func TestEndingAMatchIsSafeToRepeat(t *testing.T) {
	t.Parallel()
	var log logBook
	h := runHubSpied(t, testConfig(t), log.add)
	eu := h.join("eu", fleets{"arena": 0})
	h.admin = h.dial(h.newToken("on-call", "operate", namespace))
	first, second := eu.startMatch(&hubv1.Match{}), eu.startMatch(&hubv1.Match{})

	log.clear()
	ended := must(h.endMatch(first.GetId()))
	if end := ended.GetMatch().GetEnd(); ended.GetAlreadyEnded() || end.GetMessage() != "ended by on-call: cheating" ||
		!log.has("msg=match ended") || !log.has("matchId="+first.GetId()) || !log.has("by=on-call") {
		t.Errorf("got %v, and the log has %v", ended, log.attrs)
	}
	log.clear()
	if again := must(h.endMatch(first.GetId())); !again.GetAlreadyEnded() || !proto.Equal(again.GetMatch(), ended.GetMatch()) || log.has("audit=true") {
		t.Errorf("a repeat got %v, and the log has %v", again, log.attrs)
	}

	eu.do(func() { eu.endsUnknown = true })
	_, err := h.endMatch(second.GetId())
	wantRefusal(t, err, codes.Unavailable, "safe to try again")
	if !log.has("a change may have been stored") || !log.has(second.GetId()) {
		t.Errorf("an unknown outcome was not audited: %v", log.attrs)
	}
	_, err = h.endMatch(noSuchMatch)
	wantCode(t, err, codes.NotFound)
	_, err = hubv1.NewMatchesClient(h.admin).EndMatch(t.Context(), &hubv1.EndMatchRequest{Id: second.GetId(), Reason: "a\x1b[2J"})
	wantRefusal(t, err, codes.InvalidArgument, "one line")
}

func TestReplicasWithoutAHistoryServeLiveMatchesAndCountEnds(t *testing.T) {
	t.Parallel()
	s := newReplicaSet(t)
	a, b := s.add(), s.add()
	eu := a.join("eu", fleets{"arena": 2})
	awaitEU(2, b)
	first, second := b.mustAllocate(arena()).GetMatchId(), b.mustAllocate(arena()).GetMatchId()
	if ids, missing := b.listMatches(nil, 1); !slices.Equal(ids, []string{second, first}) || !strings.Contains(missing.GetHistory(), "--history-url") {
		t.Errorf("through a relay, it lists %v and misses {%v}", ids, missing)
	}
	ended := must(b.endMatch(first)).GetMatch()
	dropped := func(count int64) *uplinkv1.Record {
		return &uplinkv1.Record{Kind: &uplinkv1.Record_Dropped{Dropped: &uplinkv1.Dropped{Id: "a", Count: count}}}
	}
	eu.mustStore(a, recordOf(ended), dropped(2))
	eu.mustStore(a, recordOf(ended), dropped(5))
	eu.forget(first)
	a.awaitMetric(`regatta_matches_ended_total{clustername="eu",fleet_name="arena",namespace="games",cause="OPERATOR"} 1`)
	a.awaitMetric(`regatta_match_records_dropped_total{clustername="eu"} 5`)

	_, err := b.getMatch(first)
	wantRefusal(t, err, codes.NotFound, "--history-url")
	wantRefusal(t, endOf(b.watchMatches(b.admin, &hubv1.WatchMatchesRequest{})), codes.FailedPrecondition, "--history-url")
	if got := must(uplinkv1.NewUplinkClient(a.dial("", eu.cert)).ListRunning(t.Context(), &uplinkv1.ListRunningRequest{})); !got.GetNoHistory() {
		t.Errorf("ListRunning() = %v", got)
	}
	if got := a.status(); got.GetHistory() != "None" || len(got.GetProblems()) > 0 {
		t.Errorf("the status is %v", got)
	}
}

func TestAllocationAndLiveLookupsOutliveTheDatabase(t *testing.T) {
	t.Parallel()
	// It takes connections, since the kernel does that, and never says a word.
	hung := must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))
	defer hung.Close()
	h := startHub(t, func(cfg *hub.Config) {
		cfg.HistoryURL = "postgres://regatta@" + hung.Addr().String() + "/regatta?sslmode=disable"
	})
	eu := h.join("eu", fleets{"arena": 2})
	check := func(when string) {
		id := h.mustAllocate(arena()).GetMatchId()
		if got := must(h.getMatch(id)); got.GetMatch().GetId() != id || got.GetMissing().GetHistory() == "" {
			t.Errorf("%s: got %v", when, got)
		}
		if ids, missing := h.listMatches(nil, 0); !slices.Equal(ids, []string{id}) || missing.GetHistory() == "" {
			t.Errorf("%s: it lists %v and misses {%v}", when, ids, missing)
		}
		wantCode(t, eu.store(h, recordOf(must(h.endMatch(id)).GetMatch())), codes.Unavailable)
		if got := h.status(); got.GetHistory() != "Away" || len(got.GetProblems()) != 1 {
			t.Errorf("%s: the status is %v", when, got)
		}
	}
	check("while it hangs")
	hung.Close()
	check("once it has gone")
	_, err := h.getMatch(noSuchMatch)
	wantRefusal(t, err, codes.Unavailable, "the history is unavailable")
	h.awaitMetric("regatta_history_up 0")
}

func TestASwarmAnswersLookups(t *testing.T) {
	t.Parallel()
	h := startHub(t)
	h.joinSwarm(5, "arena")
	var ids []string
	for i := range 20 {
		request := arena()
		request.Players = []*hubv1.Player{{Id: fmt.Sprint("player-", i)}}
		ids = slices.Insert(ids, 0, h.mustAllocate(request).GetMatchId())
	}
	if got, _ := h.listMatches(nil, 3); !slices.Equal(got, ids) {
		t.Errorf("it lists %v, want %v", got, ids)
	}
	h.wantMatches(&hubv1.MatchFilter{Player: "player-19"}, nil, ids[0])
}
