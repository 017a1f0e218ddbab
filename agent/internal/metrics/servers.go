package metrics

import (
	"iter"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	"github.com/regatta-dev/regatta/internal/metrics"
)

func writeServers(p *metrics.Page, tallies []tally) {
	labels := []string{"namespace", "fleet_name", "type"}
	p.Gauge(metrics.Family{Name: "agones_gameservers_count", Help: "Servers in each state.", Labels: labels})
	for t, s := range eachState(tallies) {
		p.Sample(float64(s.count), t.namespace, t.name, string(s.state))
	}
	p.Counter(metrics.Family{Name: "agones_gameservers_total", Help: "Moves of servers into each state.", Labels: labels})
	for t, s := range eachState(tallies) {
		p.Sample(float64(s.entries), t.namespace, t.name, string(s.state))
	}
	p.Counter(metrics.Family{Name: "agones_gameservers_allocations_total", Help: "Moves into Allocated, and re-allocations.", Labels: labels[:2]})
	for t, s := range eachState(tallies) {
		if s.state == agonesv1.StateAllocated {
			p.Sample(float64(s.entries+t.reallocations), t.namespace, t.name)
		}
	}
	p.Histogram(metrics.Family{Name: "agones_gameserver_state_duration", Help: "Seconds that servers spent in a state that they left.", Labels: labels})
	for t, s := range eachState(tallies) {
		if s.stays != nil {
			p.Distribution(s.stays, t.namespace, t.name, string(s.state))
		}
	}
	p.Histogram(metrics.Family{Name: "agones_gameserver_creation_duration", Help: "Seconds that each batch of creations took.", Labels: labels})
	for _, t := range tallies {
		for failure, took := range t.creations.All() {
			p.Distribution(took, t.namespace, t.name, failure)
		}
	}
}

func eachState(tallies []tally) iter.Seq2[*tally, stateTally] {
	return func(yield func(*tally, stateTally) bool) {
		for i := range tallies {
			for _, s := range tallies[i].states {
				if !yield(&tallies[i], s) {
					return
				}
			}
		}
	}
}
