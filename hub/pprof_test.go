package hub_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/regatta-dev/regatta/hub"
)

// getPlain asks the plain port, with a token if there is one.
func (h *testHub) getPlain(path, token string) (int, string) {
	request := must(http.NewRequestWithContext(h.t.Context(), http.MethodGet, "http://"+h.httpAddress+path, nil))
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		h.t.Fatal(err)
	}
	defer response.Body.Close()
	return response.StatusCode, string(must(io.ReadAll(response.Body)))
}

func TestProfilesAreServedOnlyWhenAskedFor(t *testing.T) {
	t.Parallel()
	const goroutines = "/debug/pprof/goroutine?debug=1"
	h := startHub(t)
	if code, _ := h.getPlain(goroutines, ""); code != http.StatusNotFound {
		t.Errorf("without --pprof: status %d, want 404", code)
	}
	h = startHub(t, func(cfg *hub.Config) { cfg.Pprof = true })
	if code, body := h.getPlain(goroutines, ""); code != http.StatusOK || !strings.Contains(body, "regatta/hub.run") {
		t.Errorf("with --pprof: status %d, and a profile without hub.run: %.200s", code, body)
	}
	if code, _ := h.getPlain("/debug/pprof/cmdline", ""); code != http.StatusNotFound {
		t.Errorf("the command line: status %d, want 404", code)
	}
}
