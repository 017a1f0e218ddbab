package match

import (
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

// Hubs and agents of different releases work these out apart, and histories store them.
func TestIDsNeverChange(t *testing.T) {
	if got, want := ID("games", "arena-x7k2p", "2030-01-01T12:00:00.5Z"), "m-zpn9jb78vdxcwtjm"; got != want {
		t.Errorf("ID() = %q, want %q", got, want)
	}
	if got, want := FailureID("0b5f6a3c-7d1e-4f7a-9c55-2f0e8a1b6d44"), "f-zd0tqa48sc0cdvh2"; got != want {
		t.Errorf("FailureID() = %q, want %q", got, want)
	}
	if ID("a", "bc", "t") == ID("ab", "c", "t") {
		t.Error("two servers whose names run together have one id")
	}
}

func TestTheFormOfAnID(t *testing.T) {
	for text, want := range map[string]struct{ match, failure bool }{
		ID("a", "b", "c"):            {match: true},
		FailureID("a"):               {failure: true},
		"":                           {},
		"m-42":                       {},
		"m-0123456789ABCDEF":         {},
		"m-0123456789abcdeu":         {},
		"m-01234567\n\n\n\n\n\n\n\n": {},
		"m-0123456789abcdef0":        {},
	} {
		if IsID(text) != want.match || IsFailureID(text) != want.failure {
			t.Errorf("%q: IsID = %t and IsFailureID = %t, want %+v", text, IsID(text), IsFailureID(text), want)
		}
	}
}

func TestNoCorrectionIsUndone(t *testing.T) {
	for a := range hubv1.End_Cause_name {
		for b := range hubv1.End_Cause_name {
			if first, later := hubv1.End_Cause(a), hubv1.End_Cause(b); Corrects(first, later) && Corrects(later, first) {
				t.Errorf("%s and %s correct each other", first, later)
			}
		}
	}
	if !Corrects(hubv1.End_FINISHED, hubv1.End_EVICTED) || Corrects(hubv1.End_OPERATOR, hubv1.End_CRASHED) {
		t.Error("an eviction must correct a finish, and nothing an operator's end")
	}
}

func at(second int64) *timestamppb.Timestamp { return timestamppb.New(time.Unix(second, 0)) }

func crashed() *hubv1.Match {
	return &hubv1.Match{
		Id: "m-1", RequestId: "first", Namespace: "games", Fleet: "arena", Build: "b1", Cluster: "eu",
		Labels:  map[string]string{"mode": "ranked"},
		Lists:   map[string]*hubv1.Match_List{PlayerList: {Values: []string{"cy", "ann"}, Size: 2}, "maps": {Values: []string{"dune"}}},
		Players: []*hubv1.Player{{Id: "ann"}, {Id: "bo"}, {}},
		Joins:   []*hubv1.Match_Join{{RequestId: "second", PlayerIds: []string{"bo"}}, {}},
		State:   hubv1.Match_ENDED, StartedAt: at(10), EndedAt: at(20), End: &hubv1.End{Cause: hubv1.End_CRASHED},
	}
}

func TestWhatAMatchIsFoundBy(t *testing.T) {
	m := crashed()
	if got := RequestIDs(m); !slices.Equal(got, []string{"first", "second"}) {
		t.Errorf("RequestIDs() = %q", got)
	}
	if got := PlayerIDs(m); !slices.Equal(got, []string{"ann", "bo", "cy"}) {
		t.Errorf("PlayerIDs() = %q", got)
	}
	HidePlayers(m)
	if text := m.String(); strings.Contains(text, `"ann"`) || strings.Contains(text, `"bo"`) || m.GetLists()[PlayerList].GetSize() != 2 {
		t.Errorf("with its players hidden, the match is %s", text)
	}
}

func TestTheLatestStartComesFirstAndThenTheHighestID(t *testing.T) {
	matches := []*hubv1.Match{{Id: "c", StartedAt: at(1)}, {Id: "a", StartedAt: at(2)}, {Id: "b", StartedAt: at(2)}}
	slices.SortFunc(matches, LatestStartFirst)
	if got := matches[0].GetId() + matches[1].GetId() + matches[2].GetId(); got != "bac" {
		t.Errorf("the order is %s, want bac", got)
	}
}

func TestFilter(t *testing.T) {
	for name, tc := range map[string]struct {
		filter     *hubv1.MatchFilter
		namespaces []string
		want       bool
	}{
		"none":                       {want: true},
		"every field":                {filter: &hubv1.MatchFilter{Id: "m-1", Namespace: "games", Fleet: "arena", Cluster: "eu", Build: "b1", State: hubv1.Match_ENDED, Cause: hubv1.End_CRASHED}, want: true},
		"one field that differs":     {filter: &hubv1.MatchFilter{Id: "m-1", Fleet: "lobby"}},
		"the request of a join":      {filter: &hubv1.MatchFilter{RequestId: "second"}, want: true},
		"a player in the list":       {filter: &hubv1.MatchFilter{Player: "cy"}, want: true},
		"a value of another list":    {filter: &hubv1.MatchFilter{Player: "dune"}},
		"a selector":                 {filter: &hubv1.MatchFilter{LabelSelector: "mode in (ranked,casual),!beta"}, want: true},
		"a selector that fails":      {filter: &hubv1.MatchFilter{LabelSelector: "mode=casual"}},
		"since goes by the end":      {filter: &hubv1.MatchFilter{Since: at(20)}, want: true},
		"since after the end":        {filter: &hubv1.MatchFilter{Since: at(21)}},
		"the caller's namespace":     {namespaces: []string{"other", "games"}, want: true},
		"not the caller's namespace": {filter: &hubv1.MatchFilter{Namespace: "games"}, namespaces: []string{"other"}},
	} {
		t.Run(name, func(t *testing.T) {
			if f, err := NewFilter(tc.filter, tc.namespaces); err != nil || f.Holds(crashed()) != tc.want {
				t.Errorf("Holds() is not %t (%v)", tc.want, err)
			}
		})
	}
	for _, selector := range []string{"a in (", strings.Repeat("a,", maxSelectorBytes) + "a"} {
		if _, err := NewFilter(&hubv1.MatchFilter{LabelSelector: selector}, nil); err == nil || !strings.Contains(err.Error(), "labelSelector") {
			t.Errorf("the selector %.20q gave %v", selector, err)
		}
	}
}
