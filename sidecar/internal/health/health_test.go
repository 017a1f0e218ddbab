package health

import (
	"context"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"
)

func patient() Policy {
	return Policy{InitialDelay: 5 * time.Second, Period: 5 * time.Second, Threshold: 8}
}

func probe(t *testing.T, m *Monitor, path string) int {
	t.Helper()
	reply := httptest.NewRecorder()
	m.Probes().ServeHTTP(reply, httptest.NewRequestWithContext(t.Context(), http.MethodGet, path, nil))
	return reply.Code
}

func TestWhenAGameTurnsUnhealthy(t *testing.T) {
	pingEvery := func(gap time.Duration, times int) func(*testing.T, *Monitor) {
		return func(_ *testing.T, m *Monitor) {
			m.Start()
			time.Sleep(time.Second)
			for range times {
				time.Sleep(gap)
				m.Ping()
			}
		}
	}
	for name, tc := range map[string]struct {
		policy Policy
		game   func(*testing.T, *Monitor)
		want   time.Duration // zero is never
	}{
		"never while the game has not started": {policy: patient(), game: func(t *testing.T, m *Monitor) { probe(t, m, "/healthz") }},
		"never when the check is off":          {game: pingEvery(0, 0)},
		"after the delay and the threshold":    {policy: patient(), game: pingEvery(0, 0), want: 45 * time.Second},
		"a slow image pull does not count": {policy: patient(), want: 3*time.Minute + 45*time.Second, game: func(_ *testing.T, m *Monitor) {
			time.Sleep(3 * time.Minute)
			m.Start()
		}},
		"the kubelet's probe starts the clock too": {policy: patient(), want: 45 * time.Second, game: func(t *testing.T, m *Monitor) {
			probe(t, m, "/gshealthz")
		}},
		"each ping resets the count": {policy: patient(), game: pingEvery(35*time.Second, 3), want: 150 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
				defer cancel()
				m, began := NewMonitor(tc.policy), time.Now()
				go tc.game(t, m)
				got, wantProbe := time.Duration(0), http.StatusOK
				if m.AwaitFailure(ctx) {
					got, wantProbe = time.Since(began), http.StatusInternalServerError
				}
				if got != tc.want {
					t.Errorf("unhealthy after %s, want %s", got, tc.want)
				}
				if game, own := probe(t, m, "/gshealthz"), probe(t, m, "/healthz"); game != wantProbe || own != http.StatusOK {
					t.Errorf("/gshealthz = %d and /healthz = %d, want %d and 200", game, own, wantProbe)
				}
			})
		})
	}
}

func TestParsePolicy(t *testing.T) {
	for text, want := range map[string]Policy{"off": {}, "5,5,8": patient()} {
		if got, err := ParsePolicy(text); got != want || err != nil {
			t.Errorf("ParsePolicy(%q) = %+v, %v; want %+v", text, got, err, want)
		}
	}
	for _, text := range []string{"on", "5,5", "5,5,3,1", "5,0,3", "5,5,0", "-1,5,3", "5s,5s,3"} {
		if _, err := ParsePolicy(text); err == nil {
			t.Errorf("ParsePolicy(%q) succeeded", text)
		}
	}
}
