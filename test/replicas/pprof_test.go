package replicas_test

import (
	"io"
	"net/http"
	"strings"
	"testing"
)

func TestAnAgentServesProfilesWhenAskedTo(t *testing.T) {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+sandbox.Address(t, "agent-eu", "http")+"/debug/pprof/goroutine?debug=1", nil)
	if err != nil {
		t.Fatal(err)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if profile, err := io.ReadAll(response.Body); err != nil || !strings.Contains(string(profile), "regatta/agent.") {
		t.Errorf("%s, %v: a profile without the agent in it: %.200s", response.Status, err, profile)
	}
}
