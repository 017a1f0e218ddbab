package faults_test

import (
	"context"
	"encoding/json"
	"strings"
	"time"

	"github.com/regatta-dev/regatta/test/internal/history"
)

// watchExits notes each time that an agent's process is replaced. One that
// loses its lease exits unasked, and the sandbox starts it again.
func (r *run) watchExits(ctx context.Context) {
	type sighting struct {
		pid int
		at  history.Moment
	}
	seen := map[string]sighting{}
	for ok := true; ok; ok = sleep(ctx, time.Second) {
		asked := r.now()
		status, err := r.box.Control().Status(ctx)
		if err != nil {
			continue // the next sighting covers this one's time too
		}
		for _, c := range status.Components {
			last := seen[c.Name]
			if seen[c.Name] = (sighting{c.PID, asked}); strings.HasPrefix(c.Name, "agent-") && last.pid != 0 && last.pid != c.PID {
				record(r.recorder, &r.past.Faults, history.Fault{Kind: history.Exit, Component: c.Name, Span: history.Span{From: last.at, To: r.now()}})
			}
		}
	}
}

// etcdOutages reads from the hubs' logs when each kept request ids in memory.
// Their metric says so too, but a scrape could miss a short spell.
func (r *run) etcdOutages() []history.Fault {
	var outages []history.Fault
	for _, hub := range r.hubNames {
		away := false
		for text := range strings.Lines(r.box.Logs(r.t, hub)) {
			var line struct{ Time, Msg string }
			if json.Unmarshal([]byte(text), &line) != nil {
				continue
			}
			switch at := r.momentOf(line.Time); {
			case !away && strings.HasPrefix(line.Msg, "etcd is away"):
				away = true
				outages = append(outages, history.Fault{Kind: history.EtcdAway, Component: hub, Span: history.Span{From: at, To: history.Forever}})
			case away && (strings.HasPrefix(line.Msg, "etcd is back") || line.Msg == "hub is serving"):
				away, outages[len(outages)-1].To = false, at
			}
		}
	}
	return outages
}

// checkNoPanics reads the logs, since a cure would have restarted the victim unnoticed.
func (r *run) checkNoPanics() {
	for line := range strings.Lines(r.box.Logs(r.t, "")) {
		if strings.HasPrefix(line, "panic: ") || strings.HasPrefix(line, "fatal error: ") {
			r.t.Errorf("a hub or an agent crashed with %s", line)
		}
	}
}
