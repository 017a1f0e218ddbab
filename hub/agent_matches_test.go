package hub_test

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/regatta-dev/regatta/internal/match"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
	uplinkv1 "github.com/regatta-dev/regatta/proto/regatta/uplink/v1"
)

// A testAgent has a match for each allocation, and for each call of startMatch. It tells the history
// nothing by itself: finish ends a match and delivers that, and store delivers any record.

// startMatch begins a match without the hub. It fills in what the draft lacks, and returns a copy.
func (a *testAgent) startMatch(draft *hubv1.Match) *hubv1.Match {
	a.mu.Lock()
	defer a.mu.Unlock()
	return proto.CloneOf(a.begin(draft))
}

func (a *testAgent) begin(m *hubv1.Match) *hubv1.Match {
	a.begun++
	m.Namespace, m.Fleet = cmp.Or(m.GetNamespace(), namespace), cmp.Or(m.GetFleet(), "arena")
	m.GameServerName = cmp.Or(m.GetGameServerName(), fmt.Sprintf("%s-own-%d", a.name, a.begun))
	m.Address, m.State, m.StartedAt = cmp.Or(m.GetAddress(), "192.0.2.1"), hubv1.Match_RUNNING, cmp.Or(m.GetStartedAt(), timestamppb.Now())
	m.Id = match.ID(m.GetNamespace(), m.GetGameServerName(), m.GetStartedAt().AsTime().Format(time.RFC3339Nano))
	a.matches = append(a.matches, m)
	return m
}

func (a *testAgent) beginMatchOn(server *testServer) {
	m := a.begin(&hubv1.Match{
		Fleet: server.fleet, GameServerName: server.name, Origin: hubv1.Match_HUB,
		RequestId: server.request.GetRequestId(), Players: server.request.GetPlayers(),
	})
	server.allocatedAt = m.GetStartedAt().AsTime().Format(time.RFC3339Nano)
}

// endMatch ends a match, which the agent still knows afterwards, and returns a copy.
func (a *testAgent) endMatch(id string, end *hubv1.End) *hubv1.Match {
	a.mu.Lock()
	defer a.mu.Unlock()
	m := a.match(id)
	m.State, m.EndedAt, m.End = hubv1.Match_ENDED, timestamppb.Now(), end
	return proto.CloneOf(m)
}

// finish is endMatch for an end that reaches the history, so that the agent forgets the match.
func (a *testAgent) finish(h *testHub, id string, end *hubv1.End) *hubv1.Match {
	ended := a.endMatch(id, end)
	a.mustStore(h, recordOf(ended))
	a.forget(id)
	return ended
}

func (a *testAgent) outdate() { a.do(func() { a.outdated = true }) }

func (a *testAgent) forget(id string) {
	a.do(func() { a.matches = slices.DeleteFunc(a.matches, func(m *hubv1.Match) bool { return m.GetId() == id }) })
}

func (a *testAgent) store(h *testHub, records ...*uplinkv1.Record) error {
	conn := h.dial("", a.cert)
	defer conn.Close()
	_, err := uplinkv1.NewUplinkClient(conn).StoreRecords(h.t.Context(), &uplinkv1.StoreRecordsRequest{Records: records})
	return err
}

func (a *testAgent) mustStore(h *testHub, records ...*uplinkv1.Record) {
	h.t.Helper()
	if err := a.store(h, records...); err != nil {
		h.t.Fatalf("store the records of %s: %v", a.name, err)
	}
}

func recordOf(m *hubv1.Match) *uplinkv1.Record {
	return &uplinkv1.Record{Kind: &uplinkv1.Record_Match{Match: m}}
}

func failureRecord(server string, end *hubv1.End) *uplinkv1.Record {
	return &uplinkv1.Record{Kind: &uplinkv1.Record_Failure{Failure: &hubv1.Failure{
		Id: match.FailureID(server), Stage: hubv1.Failure_STARTING, Namespace: namespace, Fleet: "arena", GameServerName: server,
		FailedAt: timestamppb.Now(), End: end,
	}}}
}

func (a *testAgent) match(id string) *hubv1.Match {
	if i := slices.IndexFunc(a.matches, func(m *hubv1.Match) bool { return m.GetId() == id }); i >= 0 {
		return a.matches[i]
	}
	return nil
}

func (a *testAgent) answerAboutMatches(call *uplinkv1.Call) *uplinkv1.Result {
	a.lookups++
	if a.outdated {
		return &uplinkv1.Result{Id: call.GetId(), Outcome: uplinkv1.Result_INVALID}
	}
	if a.endsUnknown && call.GetEndMatch() != nil {
		return &uplinkv1.Result{Id: call.GetId(), Outcome: uplinkv1.Result_UNKNOWN}
	}
	found := &uplinkv1.FoundMatches{}
	if question := call.GetFindMatches(); question != nil {
		found = a.find(question)
	} else if m := a.match(call.GetEndMatch().GetMatchId()); m != nil {
		if found.EndedNow = m.GetState() == hubv1.Match_RUNNING; found.GetEndedNow() {
			m.State, m.EndedAt = hubv1.Match_ENDED, timestamppb.Now()
			m.End = &hubv1.End{Cause: hubv1.End_OPERATOR, Message: call.GetEndMatch().GetMessage()}
		}
		found.Matches = []*hubv1.Match{m}
	}
	return &uplinkv1.Result{Id: call.GetId(), Outcome: uplinkv1.Result_FOUND, Found: proto.CloneOf(found)}
}

func (a *testAgent) find(question *uplinkv1.FindMatches) *uplinkv1.FoundMatches {
	terms := proto.CloneOf(cmp.Or(question.GetFilter(), &hubv1.MatchFilter{}))
	terms.Cluster = ""
	filter := must(match.NewFilter(terms, question.GetNamespaces()))
	after := &hubv1.Match{Id: question.GetAfterId(), StartedAt: question.GetAfterStartedAt()}
	all := slices.DeleteFunc(slices.SortedFunc(slices.Values(a.matches), match.LatestStartFirst), func(m *hubv1.Match) bool {
		return !filter.Holds(m) || after.GetStartedAt() != nil && match.LatestStartFirst(m, after) <= 0 ||
			m.GetState() == hubv1.Match_ENDED && filter.GetId()+filter.GetRequestId()+filter.GetPlayer() == ""
	})
	n := min(len(all), int(question.GetLimit()))
	return &uplinkv1.FoundMatches{Matches: all[:n], More: n < len(all)}
}
