// Package matches_test finds, follows and ends real games' matches in two clusters, through the CLI and REST
// of a hub that has its default history. Tests that break something run one at a time, before the parallel ones.
package matches_test

import (
	"flag"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
	"github.com/regatta-dev/regatta/test/internal/rig"
)

const hub = "hub-1"

var sandbox *rig.Sandbox

func TestMain(m *testing.M) {
	if err := flag.Set("test.parallel", "8"); err != nil { // most tests only wait, so the number of cores is no guide
		panic(err)
	}
	rig.Main(m, &sandbox, rig.Options{
		Clusters: []string{"eu", "us"}, Hubs: 1, Nodes: rig.Process, NodesPerCluster: 1,
		Images:    map[string]string{shell: "sh"},
		AgentArgs: []string{"--allocator-listen={address:allocator}", "--allocator-security=none"},
		HubArgs:   []string{"--attempt-patience=1m"}, // or a busy machine would take servers back, and so add matches
	})
}

// studio is one test's namespace, in every cluster.
type studio struct {
	t  *testing.T
	ns string
}

func newStudio(t *testing.T) studio {
	t.Helper()
	return studio{t: t, ns: sandbox.Namespace(t)}
}

func (s studio) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// request calls a REST API, and the hub's as its administrator. It wants the status 200, and returns the body.
func (s studio) request(method, url, body string, headers ...string) (string, error) {
	request, err := http.NewRequestWithContext(s.t.Context(), method, url, strings.NewReader(body))
	if err != nil {
		return "", err
	}
	if request.URL.Scheme == "https" {
		request.Header.Set("Authorization", "Bearer "+sandbox.AdminToken(s.t))
	}
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	response, err := (&http.Transport{TLSClientConfig: sandbox.HubTLS(s.t), DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s %s: %s: %s", method, url, response.Status, reply)
	}
	return string(reply), err
}

func (s studio) atHub(path string) string {
	return "https://" + sandbox.Address(s.t, hub, "api") + path
}

// decode reads what a command or a request has returned, unless that failed.
func decode(into proto.Message) func(string, error) error {
	return func(text string, err error) error {
		if err != nil {
			return err
		}
		return protojson.Unmarshal([]byte(text), into)
	}
}

// list runs "regatta get matches".
func (s studio) list(args ...string) (*hubv1.ListMatchesResponse, error) {
	list := &hubv1.ListMatchesResponse{}
	return list, decode(list)(sandbox.TryCLI(s.t, append([]string{"get", "matches", "-n", s.ns, "-o", "json"}, args...)...))
}

// find waits until a search has one match, which passes the checks. It returns that.
func (s studio) find(args []string, checks ...func(*hubv1.Match) bool) (found *hubv1.Match) {
	s.t.Helper()
	rig.Eventually(s.t, func() error {
		list, err := s.list(args...)
		if err != nil {
			return err
		}
		if len(list.GetMatches()) == 1 {
			found = list.GetMatches()[0]
			if !slices.ContainsFunc(checks, func(passes func(*hubv1.Match) bool) bool { return !passes(found) }) {
				return nil
			}
		}
		return fmt.Errorf("get matches %q gives {%v}", args, list)
	})
	return found
}

// ended waits until the history has a match's end. An agent's memory of it is not enough.
func (s studio) ended(id string, checks ...func(*hubv1.Match) bool) (found *hubv1.Match) {
	s.t.Helper()
	rig.Eventually(s.t, func() error {
		list := &hubv1.ListMatchesResponse{}
		if err := decode(list)(s.request(http.MethodGet, s.atHub("/v1/matches?filter.state=ENDED&filter.namespace="+s.ns), "")); err != nil {
			return err
		}
		i := slices.IndexFunc(list.GetMatches(), func(m *hubv1.Match) bool { return m.GetId() == id })
		if i < 0 {
			return fmt.Errorf("%s is not among the ended matches {%v}", id, list)
		}
		if found = list.GetMatches()[i]; slices.ContainsFunc(checks, func(passes func(*hubv1.Match) bool) bool { return !passes(found) }) {
			return fmt.Errorf("the history has {%v}", found)
		}
		return nil
	})
	return found
}

func isRunning(m *hubv1.Match) bool { return m.GetState() == hubv1.Match_RUNNING }

func logged(text string) func(*hubv1.Match) bool {
	return func(m *hubv1.Match) bool { return strings.Contains(m.GetEnd().GetLogTail(), text) }
}

// says fails the test unless a text matches every pattern.
func says(t *testing.T, text string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(text) {
			t.Errorf("want a match for %s in:\n%s", pattern, text)
		}
	}
}
