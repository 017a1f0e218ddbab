//go:build browser

package hub_test

import (
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

func ago(age time.Duration) *timestamppb.Timestamp { return timestamppb.New(time.Now().Add(-age)) }

func rankedMatch(requestID string) *hubv1.Match {
	latencies := map[string]*durationpb.Duration{"eu": durationpb.New(20 * time.Millisecond), "us": durationpb.New(90 * time.Millisecond)}
	return &hubv1.Match{
		RequestId: requestID, Build: "7f3a9c21", Image: "registry.example/studio/arena:1.4.2", NodeName: "node-7", Origin: hubv1.Match_HUB,
		Ports:    []*hubv1.AllocateResponse_Port{{Name: "default", Port: 7001}},
		Labels:   map[string]string{fleetLabel: "arena", "mode": "ranked"},
		Counters: map[string]*hubv1.AllocateResponse_Counter{"rounds": {Count: 3, Capacity: 5}},
		Lists:    map[string]*hubv1.Match_List{"players": {Values: []string{"ada", "grace"}, Size: 2, Capacity: 8}},
		Players:  []*hubv1.Player{{Id: "ada", Latencies: latencies}, {Id: "grace", Latencies: latencies}},
		Joins:    []*hubv1.Match_Join{{RequestId: "seat-7", At: ago(9 * time.Minute), PlayerIds: []string{"grace"}}},

		Annotations: map[string]string{"map": "dunes"}, ServerCreatedAt: ago(time.Hour), StartedAt: ago(12 * time.Minute),
	}
}

func crashWith(log string) *hubv1.End {
	return &hubv1.End{Cause: hubv1.End_CRASHED, Message: "the game exited with code 2", ExitCode: proto.Int32(2), LogTail: log}
}

const panicLog = "round 3 begins\npanic: index out of range [8] with length 8\n\ngoroutine 1 [running]:\nmain.(*lobby).seat(...)\n\t/src/lobby.go:71\n"

func (b *browser) find(text string) {
	b.value("document.querySelector('#sought').select()")
	b.write(text)
	b.press("Enter")
}

func (b *browser) click(selector string) {
	b.awaitValue(fmt.Sprintf("document.querySelector(%q).click()", selector), "undefined")
}

func findsMatches(h *testHub, b *browser) {
	eu := h.join("eu", fleets{"arena": 3})
	earlier := eu.finish(h, eu.startMatch(rankedMatch("match-41")).GetId(), &hubv1.End{Cause: hubv1.End_FINISHED})
	m := eu.startMatch(rankedMatch("match-42"))
	b.open(h.link(h.adminToken))
	b.awaitText("#shown", "1 fleet")
	b.click("#to-matches")
	b.awaitText("#failures", "No server failed")
	b.photograph("matches-empty")

	b.press("/")
	b.write("match-42")
	b.press("Enter")
	b.awaitText("#story", m.GetId()+" Running for 12 min")
	eu.finish(h, m.GetId(), crashWith(panicLog))
	for _, part := range []string{
		"Crashed after 12 min", "exit code 2", "Build 7f3a9c21 Image registry.example/studio/arena:1.4.2 Cluster eu", "192.0.2.1:7001",
		"Match began by a request to the hub", "Joined by the request seat-7, with grace", "ada eu 20 ms, us 90 ms",
		"rounds 3 of 5 players 2 of 8: ada, grace", "map dunes", "panic: index out of range",
	} {
		b.awaitText("#story", part)
	}
	b.awaitText("#found", m.GetId()+" Crashed")

	b.find("ada")
	b.awaitText("#found-count", "2 found")
	b.click("#found tbody tr:last-child a")
	b.awaitText("#story", earlier.GetId()+" Finished")
	b.awaitValue("[location.hash, document.activeElement.id]", "#find=ada&match="+earlier.GetId()+",story")
	b.value("history.back()")
	b.awaitValue("document.querySelector('#story').hidden", "true")

	b.find("nobody")
	b.awaitText("#found", "No match that you may see has that request id or player")
	us := h.join("us", fleets{"arena": 1})
	us.do(func() { us.outdated = true })
	b.find("nobody")
	b.awaitText("#found", "too old to know of matches in us. Could not tell")
	h.report("ap").close()
	b.awaitText("#failures", "missing from clusters that are silent: ap.")
	b.photograph("matches-missing")
}

func groupsFailures(h *testHub, b *browser) {
	eu := h.join("eu", fleets{"arena": 3})
	var latest *hubv1.Match
	for i := range 3 {
		latest = eu.finish(h, eu.startMatch(rankedMatch(fmt.Sprint("match-", i))).GetId(), crashWith(panicLog))
	}
	outside := failureRecord("arena-new", &hubv1.End{Cause: hubv1.End_OUT_OF_MEMORY, ExitCode: proto.Int32(137), LogTail: "loading the map"})
	outside.GetFailure().Build, outside.GetFailure().Image = "b81d04e6", "registry.example/studio/arena:1.5.0"
	eu.mustStore(h, outside)

	b.open(h.link(h.adminToken) + "&find=ada")
	b.awaitText("#failures tbody tr", "arena games 7f3a9c21arena:1.4.2 Crashed in a match 3")
	b.awaitText("#failures tbody tr:last-child", "Out of memory while starting 1")
	b.click("#failures tbody tr:last-child a")
	b.awaitText("#story", "Out of memory while starting exit code 137")
	b.awaitText("#story .log", "loading the map")
	b.photograph("failure")
	b.click("#failures a")
	b.awaitText("#story", latest.GetId()+" Crashed")
	for _, scheme := range []string{"dark", "light"} {
		b.do("Emulation.setEmulatedMedia", params{"features": []params{{"name": "prefers-color-scheme", "value": scheme}}})
		b.photograph("story-" + scheme)
	}
	b.resize(390, 800)
	b.awaitValue("document.documentElement.scrollWidth <= 390", "true")
	b.photograph("story-phone")
	b.resize(1360, 900)
}

func saysWhatARoleHides(h *testHub, b *browser) {
	eu := h.join("eu", fleets{"arena": 3})
	m := eu.finish(h, eu.startMatch(rankedMatch("match-42")).GetId(), crashWith(panicLog))
	link := "&match=" + m.GetId()
	b.open(h.link(h.newToken("operator", "operate", namespace)) + link)
	b.awaitText("#story", "panic")
	b.awaitValue("location.hash", "#"+link[1:])
	must(hubv1.NewTokensClient(h.admin).RevokeToken(h.t.Context(), &hubv1.RevokeTokenRequest{Name: "operator"}))
	b.awaitText("#sign-in", "Refused")
	const secrets = `document.body.textContent.match(/panic|grace|dunes|192\.0/g)`
	b.awaitValue(secrets, "null")

	b.write(h.newToken("viewer", "view", namespace))
	b.press("Enter")
	for _, part := range []string{"Address", "Players", "players 2 of 8", "Annotations"} {
		b.awaitText("#story", part+" hidden: needs the role allocate")
	}
	b.awaitText("#story .log", "hidden: needs the role operate")
	b.awaitValue(secrets, "null")
	b.photograph("story-view")
	b.find("ada")
	b.awaitText("#found", "No match that you may see has that request id. Players were not searched")

	b.open(h.link(h.newToken("outsider", "operate", "other")) + link)
	b.awaitText("#story", "No match that you may see has the id")
	b.awaitText("#failures", "No server failed")
}

func keepsAGamesTextText(h *testHub, b *browser) {
	const written, shown = "<img src=x onerror=alert(1)><u>\"&amp;\u202e\x1b[2J", `<img src=x onerror=alert(1)><u>"&amp;��[2J`
	draft := rankedMatch(written)
	draft.Image, draft.Annotations["map"], draft.Players[0].Id, draft.Joins[0].RequestId = written, written, written, written
	draft.Lists[written] = &hubv1.Match_List{Values: []string{written}, Size: 1, Capacity: 1}
	end := crashWith(written + "\r\n" + fmt.Sprintf("%02000d", 0))
	end.Message = written
	eu := h.join("eu", fleets{"arena": 3})
	eu.finish(h, eu.startMatch(draft).GetId(), end)

	b.open(h.link(h.adminToken) + "&find=grace")
	for _, selector := range []string{"#found", "#story .facts", "#story .timeline", "#story .log", "#failures"} {
		b.awaitText(selector, shown)
	}
	b.awaitValue(`[document.querySelectorAll('#matches :is(img, u)').length, /[\u202e\x1b\r]/.test(document.body.textContent)]`, "0,false")
	b.awaitValue("document.documentElement.scrollWidth <= 1360", "true")
	b.photograph("story-hostile")
}
