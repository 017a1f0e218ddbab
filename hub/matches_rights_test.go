package hub_test

import (
	"bufio"
	"crypto/tls"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"

	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

func privateMatch() *hubv1.Match {
	return &hubv1.Match{
		Address: "192.0.2.77", NodeName: "192.0.2.77", Ports: []*hubv1.AllocateResponse_Port{{Name: "game-port"}},
		Annotations: map[string]string{"password": "hunter2"}, Players: []*hubv1.Player{{Id: "ann-1"}},
		Lists: map[string]*hubv1.Match_List{"players": {Values: []string{"bob-2"}}},
	}
}

func TestEveryWayOutShowsEachRoleItsPart(t *testing.T) {
	t.Parallel()
	h := startHub(t)
	eu := h.join("eu", fleets{"arena": 0})
	cursor := must(h.watchMatches(h.admin, &hubv1.WatchMatchesRequest{}).Recv()).GetCursor()
	live, ended := eu.startMatch(privateMatch()), eu.finish(h, eu.startMatch(privateMatch()).GetId(), crash())
	private, logs := []string{"192.0.2.77", "game-port", "hunter2", "ann-1", "bob-2"}, []string{"panic:secret"}

	for role, sees := range map[string]struct{ private, logs bool }{
		"view": {}, "apply": {}, "allocate": {private: true}, "operate": {private: true, logs: true},
	} {
		token := h.newToken(role, role, namespace)
		as := map[string]string{"Authorization": "Bearer " + token}
		check := func(way, reply string, private, logs []string) {
			t.Helper()
			for _, text := range slices.Concat(private, logs) {
				if want := sees.private && slices.Contains(private, text) || sees.logs; strings.Contains(reply, text) != want {
					t.Errorf("%s shows %s %q: %t, want %t:\n%s", way, role, text, !want, want, reply)
				}
			}
			if !strings.Contains(reply, `"m-`) {
				t.Errorf("%s shows %s no match:\n%s", way, role, reply)
			}
		}
		for path, holds := range map[string]struct{ private, logs []string }{
			"/v1/matches/" + live.GetId():            {private: private},
			"/v1/matches/" + ended.GetId():           {private, logs},
			"/v1/matches?filter.state=RUNNING":       {private: private},
			"/v1/matches?filter.cause=CRASHED":       {private, logs},
			"/v1/matches?filter.id=" + ended.GetId(): {private, logs},
			"/v1/failures?fleet=arena":               {private[:1], logs},
		} {
			_, body := h.rest(true, path, "", as)
			check(path, body, holds.private, holds.logs)
		}
		startEvent, endEvent := h.firstRESTEvents(token, cursor)
		check("a watched start", startEvent, private, nil)
		check("a watched end", endEvent, private, logs)

		if code, body := h.rest(true, "/v1/matches?filter.player=bob-2", "", as); (code == http.StatusForbidden) == sees.private ||
			strings.Contains(body, live.GetId()) != sees.private {
			t.Errorf("%s asks by player, and gets %d %s", role, code, body)
		}
		if code, body := h.rest(true, "/v1/matches/"+ended.GetId()+":end", "{}", as); sees.logs {
			check("an end", body, private, logs)
		} else if code != http.StatusForbidden {
			t.Errorf("%s ends a match, and gets %d %s", role, code, body)
		}
	}

	outsider := h.dial(h.newToken("outsider", "operate", "other"))
	matches, watch := hubv1.NewMatchesClient(outsider), h.watchMatches(outsider, &hubv1.WatchMatchesRequest{Cursor: cursor})
	for _, id := range []string{live.GetId(), ended.GetId(), noSuchMatch} {
		_, getErr := matches.GetMatch(t.Context(), &hubv1.GetMatchRequest{Id: id})
		_, endErr := matches.EndMatch(t.Context(), &hubv1.EndMatchRequest{Id: id})
		wantRefusal(t, getErr, codes.NotFound, "there is no match "+id)
		wantRefusal(t, endErr, codes.NotFound, "there is no match "+id)
	}
	if told := fmt.Sprint(must(matches.ListMatches(t.Context(), &hubv1.ListMatchesRequest{Filter: &hubv1.MatchFilter{Player: "ann-1"}})),
		must(matches.ListFailures(t.Context(), &hubv1.ListFailuresRequest{}))); strings.Contains(told, "arena") {
		t.Errorf("another namespace's caller is told %s", told)
	}
	own := eu.startMatch(&hubv1.Match{Namespace: "other"})
	eu.mustStore(h, recordOf(own))
	if event := nextEvent(watch); event.GetStarted().GetId() != own.GetId() {
		t.Errorf("another namespace's watch begins with %v", event)
	}
}

// firstRESTEvents returns the lines of a watch's first start and end.
func (h *testHub) firstRESTEvents(token, cursor string) (started, ended string) {
	request := must(http.NewRequestWithContext(h.t.Context(), http.MethodGet, "https://"+h.address+"/v1/watch/matches?cursor="+url.QueryEscape(cursor), nil))
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := (&http.Transport{TLSClientConfig: &tls.Config{RootCAs: h.roots}, DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		h.t.Fatal(err)
	}
	defer response.Body.Close()
	lines := bufio.NewScanner(response.Body)
	lines.Scan() // the cursor
	lines.Scan()
	started = lines.Text()
	lines.Scan()
	return started, lines.Text()
}

func TestOperateEverywhereMayCordonButNotRemove(t *testing.T) {
	t.Parallel()
	h := startHub(t)
	h.join("eu", fleets{})
	everywhere, limited := h.newToken("everywhere", "operate", "*"), h.newToken("limited", "operate", namespace)
	restored := startHub(t)
	must(restored.restore(h.backup(), false))
	if !restored.knows(everywhere) {
		t.Error("a backup lost the token")
	}
	control := func(token string, action hubv1.ControlClustersRequest_Action) error {
		_, err := hubv1.NewPolicyServiceClient(h.dial(token)).ControlClusters(t.Context(), &hubv1.ControlClustersRequest{Names: []string{"eu"}, Action: action})
		return err
	}
	for _, action := range []hubv1.ControlClustersRequest_Action{
		hubv1.ControlClustersRequest_ACTION_CORDON, hubv1.ControlClustersRequest_ACTION_DRAIN, hubv1.ControlClustersRequest_ACTION_UNCORDON,
	} {
		wantCode(t, control(everywhere, action), codes.OK)
		wantCode(t, control(limited, action), codes.PermissionDenied)
	}
	wantRefusal(t, control(everywhere, hubv1.ControlClustersRequest_ACTION_REMOVE), codes.PermissionDenied, "needs admin")
}
