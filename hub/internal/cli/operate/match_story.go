package operate

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/regatta-dev/regatta/internal/cli"
	"github.com/regatta-dev/regatta/internal/match"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

const hiddenPrivate = "(hidden: needs the role allocate)"

// tellStory leaves out the parts that a match has none of, but never one that the caller's role hides.
// The end comes last, where a terminal still shows it.
func tellStory(t *cli.Table, m *hubv1.Match, now time.Time) {
	tellFacts(t, m, now)
	section(t, "Labels", pairs(m.GetLabels()))
	if m.GetPrivateHidden() {
		section(t, "Annotations", [][]any{{hiddenPrivate}})
		section(t, "Players", [][]any{{hiddenPrivate}})
	} else {
		section(t, "Annotations", pairs(m.GetAnnotations()))
		section(t, "Players", playerRows(m.GetPlayers()))
	}
	section(t, "Counters", counterRows(m))
	section(t, "Lists", listRows(m))
	section(t, "Timeline", timeline(m))
	if m.GetTruncated() {
		t.Row()
		t.Row("Some joins, players, annotations or list values did not fit in the record.")
	}
	if end := m.GetEnd(); match.IsFailure(end.GetCause()) || end.GetLogTail() != "" {
		t.Row()
		t.Row("Last log lines:")
		for _, line := range logLines(end) {
			t.Row(line)
		}
	}
}

func tellFacts(t *cli.Table, m *hubv1.Match, now time.Time) {
	fact := func(name, value string) {
		if value != "" {
			t.Row(name+":", value)
		}
	}
	address := joinAddresses(m.GetAddress(), m.GetPorts())
	if m.GetPrivateHidden() {
		address = hiddenPrivate
	}
	fact("Match", m.GetId())
	fact("State", m.GetState().String())
	if end := m.GetEnd(); end != nil {
		fact("Cause", end.GetCause().String())
		if end.ExitCode != nil {
			fact("Exit code", fmt.Sprint(end.GetExitCode()))
		}
	}
	fact("Length", formatLength(m, now))
	fact("Request", m.GetRequestId())
	fact("Namespace", m.GetNamespace())
	fact("Fleet", cmp.Or(m.GetFleet(), "<none>"))
	fact("Build", m.GetBuild())
	fact("Image", m.GetImage())
	fact("Cluster", m.GetCluster())
	fact("Node", m.GetNodeName())
	fact("Server", m.GetGameServerName())
	fact("Address", address)
}

func section(t *cli.Table, title string, rows [][]any) {
	if len(rows) == 0 {
		return
	}
	t.Row()
	t.Row(title + ":")
	for _, row := range rows {
		t.Row(append([]any{fmt.Sprint("  ", row[0])}, row[1:]...)...)
	}
}

func pairs(values map[string]string) (rows [][]any) {
	for _, key := range slices.Sorted(maps.Keys(values)) {
		rows = append(rows, []any{key + "=" + values[key]})
	}
	return rows
}

func playerRows(players []*hubv1.Player) (rows [][]any) {
	for _, player := range players {
		var latencies []string
		for _, region := range slices.Sorted(maps.Keys(player.GetLatencies())) {
			latencies = append(latencies, region+"="+player.GetLatencies()[region].AsDuration().Round(100*time.Microsecond).String())
		}
		rows = append(rows, []any{cmp.Or(player.GetId(), "(no id)"), strings.Join(latencies, ", ")})
	}
	return rows
}

func counterRows(m *hubv1.Match) (rows [][]any) {
	for _, name := range slices.Sorted(maps.Keys(m.GetCounters())) {
		counter := m.GetCounters()[name]
		rows = append(rows, []any{name, fmt.Sprintf("%d of %d", counter.GetCount(), counter.GetCapacity())})
	}
	return rows
}

func listRows(m *hubv1.Match) (rows [][]any) {
	for _, name := range slices.Sorted(maps.Keys(m.GetLists())) {
		list := m.GetLists()[name]
		values := list.GetValues()
		switch absent := list.GetSize() - int64(len(values)); {
		case absent > 0 && m.GetPrivateHidden():
			values = []string{hiddenPrivate}
		case absent > 0:
			values = append(slices.Clip(values), fmt.Sprintf("(%d not kept)", absent))
		}
		rows = append(rows, []any{name, fmt.Sprintf("%d of %d", list.GetSize(), list.GetCapacity()), strings.Join(values, ", ")})
	}
	return rows
}

func timeline(m *hubv1.Match) (rows [][]any) {
	event := func(at *timestamppb.Timestamp, text string) {
		if at != nil {
			rows = append(rows, []any{at.AsTime().Local().Format(time.DateTime + " MST"), text})
		}
	}
	event(m.GetServerCreatedAt(), "The server was created.")
	event(m.GetStartedAt(), formatOrigin(m.GetOrigin()))
	for _, join := range m.GetJoins() {
		text := "A request joined"
		if id := join.GetRequestId(); id != "" {
			text = "The request " + id + " joined"
		}
		if players := join.GetPlayerIds(); len(players) > 0 {
			text += ", with " + strings.Join(players, ", ")
		}
		event(join.GetAt(), text+".")
	}
	event(m.GetEndedAt(), explainEnd(m.GetEnd()))
	return rows
}

func formatOrigin(origin hubv1.Match_Origin) string {
	switch origin {
	case hubv1.Match_HUB:
		return "The match began, by a request to the hub."
	case hubv1.Match_CLUSTER:
		return "The match began, by a request made in the cluster."
	case hubv1.Match_GAME:
		return "The match began, by the game's own call."
	default:
		return "The match began."
	}
}
