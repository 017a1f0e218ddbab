package matchlog

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	"github.com/regatta-dev/regatta/internal/alloc"
	"github.com/regatta-dev/regatta/internal/match"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

var t0 = time.Date(2030, 1, 1, 12, 0, 0, 5e8, time.UTC)

func readyServer() *agonesv1.GameServer {
	return &agonesv1.GameServer{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "games", Name: "arena-x7k2p", UID: "0b5f6a3c-7d1e-4f7a-9c55-2f0e8a1b6d44", CreationTimestamp: metav1.NewTime(t0.Add(-time.Hour)),
			Labels: map[string]string{agonesv1.LabelFleet: "arena", "mode": "ranked"}, Annotations: map[string]string{},
		},
		Spec: agonesv1.GameServerSpec{Template: corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "game", Image: "game:1"}}}}},
		Status: agonesv1.GameServerStatus{
			State: agonesv1.StateReady, NodeName: "node-1", Address: "192.0.2.1", Ports: []agonesv1.GameServerStatusPort{{Name: "game", Port: 7001}},
			Counters: map[string]agonesv1.CounterStatus{"rooms": {Count: 1, Capacity: 4}},
			Lists:    map[string]agonesv1.ListStatus{"players": {Capacity: 8, Values: []string{"cy"}}},
		},
	}
}

func allocate(gs *agonesv1.GameServer, r Request, now time.Time) {
	Mend(gs, ByHand, now)
	joins := gs.Status.State == agonesv1.StateAllocated
	if gs.MarkAllocated(now); joins {
		r.Encode().Join(gs, now)
	} else {
		Begin(gs, r)
	}
}

func finish(gs *agonesv1.GameServer, now time.Time) {
	Release(gs, End{Cause: hubv1.End_FINISHED, Message: "done"}, now)
	gs.MarkReady()
}

func inMatch() *agonesv1.GameServer {
	gs := readyServer()
	allocate(gs, Request{ID: "r1"}, t0)
	return gs
}

// story tells a server's matches, each by its start in seconds after t0, its request and its end.
func story(gs *agonesv1.GameServer) string {
	var parts []string
	for _, m := range append(Ended(gs), Running(gs)) {
		if m != nil {
			how := strings.TrimSuffix(m.GetEnd().GetCause().String(), "CAUSE_UNSPECIFIED")
			parts = append(parts, fmt.Sprintf("%.0f/%s/%s", m.GetStartedAt().AsTime().Sub(t0).Seconds(), m.GetRequestId(), how))
		}
	}
	return strings.Join(parts, " ")
}

func TestWhatOthersWroteIsMendedOnce(t *testing.T) {
	type edit = func(*agonesv1.GameServer)
	state := func(s agonesv1.GameServerState) edit { return func(gs *agonesv1.GameServer) { gs.Status.State = s } }
	annotate := func(key, value string) edit { return func(gs *agonesv1.GameServer) { gs.Annotations[key] = value } }
	begun := func(gs *agonesv1.GameServer) { allocate(gs, Request{ID: "r1"}, t0) }
	finished := func(gs *agonesv1.GameServer) { finish(gs, t0.Add(time.Second)) }
	byOlderAgent := func(gs *agonesv1.GameServer) { gs.MarkReady(); gs.MarkAllocated(t0.Add(5 * time.Second)) }
	reason := func(text string) edit { return annotate(agonesv1.AnnotationReason, text) }
	for name, tc := range map[string]struct {
		edits  []edit
		author Author
		want   string
	}{
		"Allocated by hand":                 {edits: []edit{state("Allocated")}, want: "9//"},
		"and after an earlier match":        {edits: []edit{begun, finished, state("Allocated")}, want: "0/r1/FINISHED 9//"},
		"a match from before a takeover":    {edits: []edit{state("Allocated"), annotate(agonesv1.AnnotationLastAllocated, "2030-01-01T11:59:00.5Z")}, want: "-60//"},
		"an older agent's match":            {edits: []edit{byOlderAgent}, want: "5//"},
		"and one that followed ours":        {edits: []edit{begun, byOlderAgent}, want: "0/r1/UNKNOWN 5//"},
		"Ready by hand":                     {edits: []edit{begun, state("Ready")}, want: "0/r1/OPERATOR"},
		"Reserved by hand":                  {edits: []edit{begun, state("Reserved")}, want: "0/r1/OPERATOR"},
		"Unhealthy by hand":                 {edits: []edit{begun, state("Unhealthy")}, want: "0/r1/OPERATOR"},
		"Shutdown by Agones's sidecar":      {edits: []edit{begun, state("Shutdown")}, author: ByAgonesSidecar, want: "0/r1/FINISHED"},
		"Unhealthy by Agones's sidecar":     {edits: []edit{begun, state("Unhealthy")}, author: ByAgonesSidecar, want: "0/r1/UNHEALTHY"},
		"an older agent's verdict":          {edits: []edit{begun, state("Unhealthy"), reason("Crashed: exited with code 137 (OOMKilled)")}, want: "0/r1/OUT_OF_MEMORY"},
		"an older agent's take-back":        {edits: []edit{begun, state("Shutdown"), reason("TakenBack: x")}, want: "0/r1/TAKEN_BACK"},
		"a spoilt time is restored":         {edits: []edit{begun, annotate(agonesv1.AnnotationAllocatedAt, "soon")}, want: "0/r1/"},
		"a spoilt id is restored":           {edits: []edit{begun, annotate(agonesv1.AnnotationMatchID, "mine")}, want: "0/r1/"},
		"a spoilt start loses only details": {edits: []edit{begun, annotate(agonesv1.AnnotationMatchStart, "{")}, want: "0//"},
		"so does one that begins well":      {edits: []edit{begun, annotate(agonesv1.AnnotationMatchStart, `{"at":"2030-01-01T12:00:00.5Z",`), state("Ready")}, want: "0//OPERATOR"},
		"a copy of a manifest has no past":  {edits: []edit{begun, finished, begun, state("Starting"), func(gs *agonesv1.GameServer) { gs.Name = "copy" }}},
	} {
		t.Run(name, func(t *testing.T) {
			gs := readyServer()
			for _, change := range tc.edits {
				change(gs)
			}
			if !Stale(gs) {
				t.Error("the server is not stale")
			}
			Mend(gs, tc.author, t0.Add(9*time.Second))
			if got := story(gs); got != tc.want || Stale(gs) {
				t.Errorf("the story is %q, want %q; still stale: %t", got, tc.want, Stale(gs))
			}
			told := match.ID(gs.Namespace, gs.Name, gs.Annotations[agonesv1.AnnotationAllocatedAt])
			if id := RunningID(gs); id != "" && (id != told || id != gs.Annotations[agonesv1.AnnotationMatchID]) {
				t.Errorf("the match is %s, but the hub would say %s, and the annotations are %v", id, told, gs.Annotations)
			}
		})
	}
}

func TestADeletionEndsTheMatchWithNoWrite(t *testing.T) {
	gs := inMatch()
	deleted := gs.DeepCopy()
	deleted.DeletionTimestamp = new(metav1.NewTime(t0.Truncate(time.Second)))
	stored := maps.Clone(deleted.Annotations)
	if got := story(deleted); got != "0/r1/OPERATOR" || Stale(deleted) || !Changed(gs, deleted) || !maps.Equal(stored, deleted.Annotations) {
		t.Errorf("the story is %q, and the annotations are %v", got, deleted.Annotations)
	}
	if got := Final(deleted).GetEndedAt().AsTime(); !got.Equal(t0) {
		t.Errorf("the match ended at %s, and not at its start, in the same second", got)
	}
	if got := Removed(gs, t0); len(got) != 1 || len(Removed(deleted, t0)) != 0 {
		t.Errorf("a server that went unannounced ended %v, or one that was announced ended a match twice", got)
	}
	gs.Finalizers = []string{agonesv1.Finalizer}
	if got := Removed(gs, t0); len(got) != 1 || got[0].GetEnd().GetCause() != hubv1.End_UNKNOWN {
		t.Errorf("a server whose last versions were missed ended %v", got)
	}
}

func TestAnOperatorEndsOnlyTheMatchThatTheyName(t *testing.T) {
	gs := inMatch()
	first := RunningID(gs)
	finish(gs, t0)
	if EndForOperator(gs, first, "", t0) || EndForOperator(gs, "", "", t0) {
		t.Fatal("a Ready server was shut down")
	}
	allocate(gs, Request{ID: "r2"}, t0)
	if EndForOperator(gs, first, "", t0) {
		t.Fatal("a later match was ended")
	}
	if !EndForOperator(gs, RunningID(gs), "cheating", t0) || gs.Status.State != agonesv1.StateShutdown || Final(gs).GetEnd().GetMessage() != "cheating" {
		t.Errorf("the server is %s, and ended with %v", gs.Status.State, Final(gs))
	}
}

func TestAServerKeepsItsLastEndAndAFewRecentOnes(t *testing.T) {
	for apart, want := range map[time.Duration]int{time.Hour: 1, 4 * time.Second: 3, time.Millisecond: maxEnds, 0: 20} {
		gs := readyServer()
		for i := range 20 {
			at := t0.Add(time.Duration(i) * apart)
			allocate(gs, Request{}, at)
			finish(gs, at)
		}
		if got := len(Ended(gs)); got != want {
			t.Errorf("of 20 matches %s apart, %d are kept, want %d", apart, got, want)
		}
	}
}

func TestABusyLobbyKeepsItsLatestJoins(t *testing.T) {
	gs := inMatch()
	before := gs.DeepCopy()
	if allocate(gs, Request{}, t0); len(Running(gs).GetJoins()) != 0 {
		t.Error("a join with no id and no players was recorded")
	}
	for i := range 1000 {
		allocate(gs, Request{ID: fmt.Sprint("join-", i)}, t0)
	}
	m := Running(gs)
	joins := m.GetJoins()
	if size := len(gs.Annotations[agonesv1.AnnotationMatchJoins]); size > maxJoinsBytes || len(joins) < 100 || !m.GetTruncated() ||
		joins[len(joins)-1].GetRequestId() != "join-999" || m.GetRequestId() != "r1" || Changed(before, gs) {
		t.Errorf("%d joins take %d bytes in %v", len(joins), size, m)
	}
}

func crowd(n int, prefix string, regions int) (players []alloc.Player) {
	for i := range n {
		player := alloc.Player{ID: fmt.Sprint(prefix, i), Latencies: map[string]time.Duration{}}
		for region := range regions {
			player.Latencies[fmt.Sprint(region)] = 59999999999
		}
		players = append(players, player)
	}
	return players
}

func TestLatenciesGiveWayToPlayers(t *testing.T) {
	gs := readyServer()
	allocate(gs, Request{Players: crowd(200, "3f2b8c1e-7d1e-4f7a-9c55-2f0e8a1b6", 10)}, t0)
	m := Running(gs)
	if players := m.GetPlayers(); len(players) != 200 || len(players[0].GetLatencies()) != 10 || len(players[199].GetLatencies()) != 0 || !m.GetTruncated() {
		t.Errorf("%d players are listed, and truncated is %t", len(players), m.GetTruncated())
	}
}

func TestTheLargestRecordIsBoundedAndGivesWay(t *testing.T) {
	gs := readyServer()
	for i := range 1000 {
		name := fmt.Sprint("a", i)
		gs.Labels[name], gs.Annotations[name] = strings.Repeat("x", 63), strings.Repeat("x", 63)
		gs.Status.Counters[name] = agonesv1.CounterStatus{Count: 1 << 62, Capacity: 1 << 62}
		gs.Status.Ports = append(gs.Status.Ports, agonesv1.GameServerStatusPort{Name: name, Port: 65535})
	}
	gs.Status.Lists = map[string]agonesv1.ListStatus{"a": {Values: slices.Repeat([]string{strings.Repeat("x", 99)}, 999)}, "players": gs.Status.Lists["players"]}
	for i := range 3 {
		allocate(gs, Request{ID: "r1", Players: crowd(1000, fmt.Sprint(i, "-"), 100)}, t0)
	}
	Release(gs, End{Cause: hubv1.End_EVICTED, Message: strings.Repeat("é", 9999), LogTail: strings.Repeat("é\xff", 9999) + "last"}, t0)
	gs.MarkReady()
	m := Ended(gs)[0]
	if wire, err := proto.Marshal(m); err != nil || len(wire) > MaxRecordBytes || !m.GetTruncated() {
		t.Errorf("the record has %d bytes (%v), and truncated is %t", len(wire), err, m.GetTruncated())
	}
	if end := m.GetEnd(); len(end.GetMessage()) != 1<<10 || len(end.GetLogTail()) > 4<<10 || !strings.HasSuffix(end.GetLogTail(), "last") || !slices.Contains(match.PlayerIDs(m), "cy") {
		t.Errorf("the end has a message of %d bytes and a log of %d, or the list of players is lost", len(end.GetMessage()), len(end.GetLogTail()))
	}

	allocate(gs, Request{ID: "r2"}, t0.Add(time.Second))
	if Fit(gs) != gs {
		t.Error("a server with room was copied")
	}
	own := gs.VisibleAnnotations()
	delete(own, agonesv1.AnnotationMatchID)
	room := apivalidation.TotalAnnotationSizeLimitB - len("filler")
	for key, value := range own {
		room -= len(key) + len(value)
	}
	for left, want := range map[int]string{4000: "0/r1/EVICTED 1/r2/", 0: "1//"} {
		gs.Annotations["filler"] = strings.Repeat("x", room-left)
		if got := Fit(gs); !fits(got) || story(got) != want || got.Annotations["filler"] == "" || fits(gs) {
			t.Errorf("with %d bytes left the story is %q, want %q; it fits: %t", left, story(got), want, fits(got))
		}
	}
}

func TestAnEventNamesTheCauseAfterItsOwnWords(t *testing.T) {
	crash := End{Cause: hubv1.End_CRASHED, ExitCode: new(int32(3))}
	for _, tc := range []struct {
		gs   *agonesv1.GameServer
		end  End
		want string
	}{
		{inMatch(), crash, "Pod has failed: CRASHED, exit code 3, match " + goldenID + `, request "r1"`},
		{readyServer(), crash, "Pod has failed: CRASHED, exit code 3"},
		{inMatch(), End{Cause: hubv1.End_FINISHED}, "Pod has failed"},
		{readyServer(), End{Cause: hubv1.End_OPERATOR}, "Pod has failed"},
	} {
		Stop(tc.gs, tc.end, t0)
		tc.gs.MarkShutdown()
		if got := Explain("Pod has failed", tc.gs); got != tc.want {
			t.Errorf("Explain() = %q, want %q", got, tc.want)
		}
	}
}

func BenchmarkAllocation(b *testing.B) {
	request := Request{Origin: hubv1.Match_HUB, ID: "3f2b8c1e-7d1e-4f7a-9c55-2f0e8a1b6d44"}
	encoded := request.Encode()
	b.Run("encode", func(b *testing.B) {
		for b.Loop() {
			request.Encode()
		}
	})
	b.Run("begin", func(b *testing.B) {
		for gs := inMatch(); b.Loop(); {
			encoded.Begin(gs)
		}
	})
	b.Run("join", func(b *testing.B) {
		for gs := inMatch(); b.Loop(); {
			encoded.Join(gs, t0)
		}
	})
}
