package matchapi

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/testing/protocmp"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/regatta-dev/regatta/internal/match"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
	uplinkv1 "github.com/regatta-dev/regatta/proto/regatta/uplink/v1"
)

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

func running(server string, age time.Duration) *hubv1.Match {
	return &hubv1.Match{
		Id: match.ID("games", server, ""), Namespace: "games", Cluster: "eu", State: hubv1.Match_RUNNING, StartedAt: timestamppb.New(noon.Add(-age)),
	}
}

func crashed(changes ...func(*hubv1.Match)) *hubv1.Match {
	m := running("a", time.Hour)
	m.State, m.EndedAt, m.End = hubv1.Match_ENDED, timestamppb.New(noon.Add(-time.Minute)), &hubv1.End{Cause: hubv1.End_CRASHED}
	for _, change := range changes {
		if change != nil {
			change(m)
		}
	}
	return m
}

func TestAnEndThatIsMerelyOddIsMended(t *testing.T) {
	type m = hubv1.Match
	for name, tc := range map[string]struct{ sent, want func(*m) }{
		"the certificate names the cluster": {sent: func(m *m) { m.Cluster = "us" }},
		"a clock far ahead is held back": {
			func(m *m) { m.EndedAt = timestamppb.New(noon.AddDate(1, 0, 0)) }, func(m *m) { m.EndedAt = timestamppb.New(noon) },
		},
		"a message keeps its start, in whole characters": {
			func(m *m) { m.End.Message = "a" + strings.Repeat("é", 600) }, func(m *m) { m.End.Message = "a" + strings.Repeat("é", 511) },
		},
		"a log keeps its end": {
			func(m *m) { m.End.LogTail = strings.Repeat("é", 3000) + "z" }, func(m *m) { m.End.LogTail = strings.Repeat("é", 2047) + "z" },
		},
		"no cause is an unknown one": {func(m *m) { m.End = nil }, func(m *m) { m.End.Cause = hubv1.End_UNKNOWN }},
		"annotations are the first to make room": {
			func(m *m) {
				m.Annotations, m.Players = map[string]string{"a": strings.Repeat("x", maxRecordBytes)}, []*hubv1.Player{{Id: "ann"}}
			},
			func(m *m) { m.Truncated, m.Players = true, []*hubv1.Player{{Id: "ann"}} },
		},
		"times that JSON cannot hold are unset": {
			func(m *m) {
				m.ServerCreatedAt, m.Joins = &timestamppb.Timestamp{Nanos: -1}, []*hubv1.Match_Join{{At: &timestamppb.Timestamp{Seconds: 1 << 60}}}
				m.Players = []*hubv1.Player{{Latencies: map[string]*durationpb.Duration{"eu": {Seconds: 1 << 60}}}}
			},
			func(m *m) { m.Joins, m.Players = []*hubv1.Match_Join{{}}, []*hubv1.Player{{}} },
		},
	} {
		got := crashed(tc.sent)
		err := checkRecord(&uplinkv1.Record{Kind: &uplinkv1.Record_Match{Match: got}}, "eu", noon)
		if diff := cmp.Diff(crashed(tc.want), got, protocmp.Transform()); diff != "" || err != nil {
			t.Errorf("%s: %v (-want +got):\n%s", name, err, diff)
		}
	}
}

func TestARecordThatCannotBeTrueIsRefused(t *testing.T) {
	const (
		id      = `"id": "m-0123456789abcdef", `
		started = `"startedAt": "2030-01-01T00:00:00Z", `
		failure = `"id": "f-0123456789abcdef", "failedAt": "2030-01-01T00:00:00Z", `
	)
	for text, want := range map[string]string{
		`"match": {"id": "m-42"}`:                                                                        "not a match's id",
		`"match": {` + id + `"namespace": "Games"}`:                                                      "bad namespace",
		`"match": {` + id + `"namespace": "games", "fleet": "a\"b"}`:                                     "bad fleet",
		`"match": {` + id + `"namespace": "games", "state": "RUNNING"}`:                                  "no valid start",
		`"match": {` + id + started + `"namespace": "games"}`:                                            "no valid end",
		`"match": {` + id + started + `"namespace": "g", "state": 2, "endedAt": "9999-01-01T00:00:00Z"}`: "no valid end",
		`"failure": {` + id + `"failedAt": "2030-01-01T00:00:00Z"}`:                                      "bad id or time",
		`"failure": {` + failure + `"namespace": ""}`:                                                    "bad namespace",
		`"lost": {"matchId": "m-0123456789abcdef"}`:                                                      "bad id or time",
		`"dropped": {"id": "a", "count": -1}`:                                                            "cannot be true",
		``:                                                                                               "does not know its kind",
	} {
		r := parse(t, &uplinkv1.Record{}, text)
		if err := checkRecord(r, "eu", noon); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("{%s} gave %v, want %q", text, err, want)
		}
		if first, again := droppedInPlaceOf(r), droppedInPlaceOf(proto.CloneOf(r)); !proto.Equal(first, again) || checkRecord(first, "eu", noon) != nil {
			t.Errorf("{%s} stands as %v, and then as %v", text, first, again)
		}
	}
}

func TestAnAnswerIsHeldToItsQuestion(t *testing.T) {
	newer, older, foreign := running("a", time.Minute), running("b", time.Hour), running("c", time.Hour)
	foreign.Namespace = "other"
	type matches = []*hubv1.Match
	for name, tc := range map[string]struct {
		found *uplinkv1.FoundMatches
		id    string
		after *hubv1.Match
		want  string
	}{
		"a true answer":       {found: &uplinkv1.FoundMatches{Matches: matches{newer, older}, More: true}},
		"no matches":          {},
		"too many":            {found: &uplinkv1.FoundMatches{Matches: matches{newer, older, older}}, want: "limit of 2"},
		"more, with no place": {found: &uplinkv1.FoundMatches{More: true}, want: "more is true"},
		"the wrong order":     {found: &uplinkv1.FoundMatches{Matches: matches{older, newer}}, want: "out of order"},
		"no progress":         {found: &uplinkv1.FoundMatches{Matches: matches{newer}}, after: newer, want: "out of order"},
		"another namespace":   {found: &uplinkv1.FoundMatches{Matches: matches{foreign}}, want: "not asked for"},
		"another id":          {found: &uplinkv1.FoundMatches{Matches: matches{older}}, id: newer.GetId(), want: "not asked for"},
	} {
		f := match.Filter{MatchFilter: &hubv1.MatchFilter{Id: tc.id}, Namespaces: []string{"games"}}
		err := checkFound(tc.found, "eu", f, &uplinkv1.FindMatches{Limit: 2, AfterId: tc.after.GetId(), AfterStartedAt: tc.after.GetStartedAt()})
		if (err == nil) != (tc.want == "") || err != nil && !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%s: got %v, want %q", name, err, tc.want)
		}
	}
}
