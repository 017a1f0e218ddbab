package operate

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/regatta-dev/regatta/internal/cli"
	"github.com/regatta-dev/regatta/internal/match"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

func crashedMatch(t *testing.T) *hubv1.Match {
	m := &hubv1.Match{}
	if err := protojson.Unmarshal([]byte(`{
		"id": "m-4tq0b8y2kz7w1c9e", "requestId": "match-42", "namespace": "games", "fleet": "arena", "build": "7f3a", "image": "arena:1.4",
		"cluster": "eu", "gameServerName": "arena-x", "nodeName": "node-1", "address": "2001:db8::1", "ports": [{"port": 7001}],
		"labels": {"mode": "ranked"}, "annotations": {"map": "dunes\nCause: FINISHED"},
		"counters": {"rooms": {"count": 1, "capacity": 4}}, "lists": {"players": {"values": ["ada"], "size": 2, "capacity": 8}},
		"players": [{"id": "ada", "latencies": {"us": "0.090s", "eu": "0.020s"}}, {"id": "bo\u202e"}],
		"joins": [{"requestId": "seat-7", "at": "2036-03-01T16:02:00Z", "playerIds": ["bo\u202e"]}], "truncated": true,
		"state": "ENDED", "origin": "HUB",
		"serverCreatedAt": "2036-03-01T15:50:00Z", "startedAt": "2036-03-01T16:00:00Z", "endedAt": "2036-03-01T16:12:03Z",
		"end": {"cause": "CRASHED", "message": "the game exited", "exitCode": 2, "logTail": "\u001b[31mpanic\r\n\tmain.go:7\nCause: FINISHED\n"}
	}`), m); err != nil {
		t.Fatal(err)
	}
	return m
}

// story has AT for each time, which is in this machine's zone.
func story(m *hubv1.Match) string {
	var table cli.Table
	tellStory(&table, m, time.Date(2036, 3, 1, 16, 5, 0, 0, time.UTC))
	return regexp.MustCompile(`2036-\S+ \S+ \S+`).ReplaceAllString(table.String(), "AT")
}

func TestAStoryTellsAllAndStaysText(t *testing.T) {
	const want = `Match:       m-4tq0b8y2kz7w1c9e
State:       ENDED
Cause:       CRASHED
Exit code:   2
Length:      12m3s
Request:     match-42
Namespace:   games
Fleet:       arena
Build:       7f3a
Image:       arena:1.4
Cluster:     eu
Node:        node-1
Server:      arena-x
Address:     [2001:db8::1]:7001

Labels:
  mode=ranked

Annotations:
  map=dunes�Cause: FINISHED

Players:
  ada   eu=20ms, us=90ms
  bo�

Counters:
  rooms   1 of 4

Lists:
  players   2 of 8   ada, (1 not kept)

Timeline:
  AT   The server was created.
  AT   The match began, by a request to the hub.
  AT   The request seat-7 joined, with bo�.
  AT   CRASHED: the game exited

Some joins, players, annotations or list values did not fit in the record.

Last log lines:
  | �[31mpanic
  |     main.go:7
  | Cause: FINISHED
`
	if diff := cmp.Diff(want, story(crashedMatch(t))); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestAStoryTellsHiddenFromAbsent(t *testing.T) {
	for name, tc := range map[string]struct {
		change     func(*hubv1.Match)
		has, lacks []string
	}{
		"the role view": {
			change: func(m *hubv1.Match) {
				match.HidePlayers(m)
				m.Address, m.Ports, m.Annotations, m.Players, m.PrivateHidden = "", nil, nil, nil, true
				m.End.LogTail, m.End.LogTailHidden = "", true
			},
			has: []string{
				"Address: " + hiddenPrivate, "Annotations: " + hiddenPrivate, "Players: " + hiddenPrivate, "2 of 8 " + hiddenPrivate,
				"(hidden: the log needs the role operate)",
			},
			lacks: []string{"kept"},
		},
		"a history without players' ids": {change: match.HidePlayers, has: []string{"(no id) eu=20ms", "(2 not kept)"}, lacks: []string{"hidden"}},
		"a crash with no log":            {change: func(m *hubv1.Match) { m.End.LogTail = "" }, has: []string{"no log lines were kept"}},
		"a lost end has no length": {
			change: func(m *hubv1.Match) { m.End = &hubv1.End{Cause: hubv1.End_UNKNOWN} },
			has:    []string{"Length: - "}, lacks: []string{"Exit code", "Last log"},
		},
		"a running match": {
			change: func(m *hubv1.Match) { m.State, m.End, m.EndedAt = hubv1.Match_RUNNING, nil, nil },
			has:    []string{"State: RUNNING Length: 5m0s"}, lacks: []string{"CAUSE", "Last log"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			m := crashedMatch(t)
			tc.change(m)
			got := strings.Join(strings.Fields(story(m)), " ")
			for _, text := range tc.has {
				if !strings.Contains(got, text) {
					t.Errorf("%q is missing from: %s", text, got)
				}
			}
			for _, text := range tc.lacks {
				if strings.Contains(got, text) {
					t.Errorf("%q is in: %s", text, got)
				}
			}
		})
	}
}
