package faults_test

import (
	"encoding/json"
	"iter"
	"strings"
	"time"

	"github.com/regatta-dev/regatta/test/internal/judge"
)

// logged yields the time and the message of each line of a component's log.
func (r *run) logged(component string) iter.Seq2[judge.Moment, string] {
	return func(yield func(judge.Moment, string) bool) {
		for text := range strings.Lines(r.box.Logs(r.t, component)) {
			var line struct{ Time, Msg string }
			if json.Unmarshal([]byte(text), &line) == nil && !yield(r.momentOf(line.Time), line.Msg) {
				return
			}
		}
	}
}

// lostLeases reads from the agents' logs when each lost its lease, and with it what a leader remembers.
func (r *run) lostLeases() []judge.Fault {
	var losses []judge.Fault
	for _, cluster := range r.clusterNames {
		for n := range agents {
			agent := agentName(cluster, n)
			for at, message := range r.logged(agent) {
				if strings.HasPrefix(message, "lost the leader's lease") {
					losses = append(losses, judge.Fault{Kind: judge.LostLease, Component: agent, Span: judge.Span{From: at - time.Second, To: at + time.Second}})
				}
			}
		}
	}
	return losses
}

// etcdOutages reads from the hubs' logs when each kept request ids in memory.
// Their metric says so too, but a scrape could miss a short spell.
func (r *run) etcdOutages() []judge.Fault {
	var outages []judge.Fault
	for _, hub := range r.hubNames {
		away := false
		for at, message := range r.logged(hub) {
			switch {
			case !away && strings.HasPrefix(message, "etcd is away"):
				away = true
				outages = append(outages, judge.Fault{Kind: judge.EtcdAway, Component: hub, Span: judge.Span{From: at, To: judge.Forever}})
			case away && (strings.HasPrefix(message, "etcd is back") || message == "hub is serving"):
				away, outages[len(outages)-1].To = false, at
			}
		}
	}
	return outages
}

// checkNoExits wants no fault to have ended any process but its victim. A restart would hide that.
func (r *run) checkNoExits() {
	status, err := r.box.Control().Status(r.t.Context())
	r.must(err)
	for _, c := range status.Components {
		if c.LastExit != "" {
			r.t.Errorf("%s %s, unasked", c.Name, c.LastExit)
		}
	}
}
