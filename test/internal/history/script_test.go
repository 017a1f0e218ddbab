package history

import "time"

const s = time.Second

// script writes a history by hand. It has one hub, three members of etcd and one cluster, and its hub sees all that is stored.
type script struct{ History }

func newScript() *script {
	return &script{History{Hubs: []string{"hub-1"}, Clusters: []string{"eu"}, EtcdMembers: 3}}
}

func server(name string) Server { return Server{Cluster: "eu", Name: name} }

func withID(name string) Request { return Request{Name: name, HasID: true} }
func noID(name string) Request   { return Request{Name: name} }
func joiner(name string) Request { return Request{Name: name, HasID: true, Joins: true} }
func direct(name string) Request { return Request{Name: name, HasID: true, Direct: true} }

func (h *script) stores(at Moment, name string, state State) *Version {
	h.Versions = append(h.Versions, Version{Server: server(name), Seen: at, Fleet: "arena", Build: 1, State: state})
	return &h.Versions[len(h.Versions)-1]
}

// writes stores an allocation in a match, which may be a new one.
func (h *script) writes(at Moment, m MatchID, requests ...string) *Version {
	v := h.stores(at, m.Name, Playing)
	v.Began, v.Written, v.Requests = m.Began, at, requests
	return v
}

// allocates stores a new server, and then its allocation.
func (h *script) allocates(at Moment, name, request string) MatchID {
	m := MatchID{server(name), at}
	h.stores(at, name, Ready)
	h.writes(at, m, request)
	return m
}

// calls takes a tenth of a second, of a timeout of two.
func (h *script) calls(at Moment, r Request, outcome Outcome) *Call {
	call := Call{Request: r, Span: Span{at, at + s/10}, Via: "hub-1", Timeout: 2 * s, Outcome: outcome}
	if r.Direct {
		call.Via = "eu"
	}
	h.Calls = append(h.Calls, call)
	return &h.Calls[len(h.Calls)-1]
}

func (h *script) tells(at Moment, r Request, m MatchID) { h.calls(at, r, Allocated).Match = m }

// serves is an allocation that goes well.
func (h *script) serves(at Moment, r Request, name string) MatchID {
	m := h.allocates(at, name, r.Name)
	h.tells(at, r, m)
	return m
}

func (h *script) gameEnds(at Moment, m MatchID, state State) {
	h.Endings = append(h.Endings, Ending{Match: m, At: at, State: state})
	h.stores(at, m.Name, state)
}

func (h *script) takesBack(at Moment, m MatchID) {
	h.stores(at, m.Name, Shutdown).Reason = "TakenBack: nobody was told"
}

func (h *script) suffers(from, to Moment, kind FaultKind, component string) {
	h.Faults = append(h.Faults, Fault{Span: Span{from, to}, Kind: kind, Component: component})
}

func (h *script) places(at Moment, build int) *Placement {
	h.Placements = append(h.Placements, Placement{Cluster: "eu", Fleet: "arena", Seen: at, Build: build})
	return &h.Placements[len(h.Placements)-1]
}

// endures lasts from 10 s to 20 s.
func (h *script) endures(kind EpisodeKind, admitted ...string) {
	h.Episodes = append(h.Episodes, Episode{Span: Span{10 * s, 20 * s}, Kind: kind, Admitted: admitted})
}

func (h *script) edits(at Moment, edit Edit) {
	edit.Span = Span{at, at + s}
	h.Edits = append(h.Edits, edit)
}

func (h *script) check() Report {
	if h.Views == nil {
		latest := map[Server]State{}
		for _, v := range h.Versions {
			latest[v.Server] = v.State
		}
		states := map[State]int{}
		for _, state := range latest {
			states[state]++
		}
		counts := Counts{Ready: states[Ready], Allocated: states[Playing], Other: len(latest) - states[Ready] - states[Playing] - states[Deleted]}
		h.Views = []View{{Hub: "hub-1", Counts: map[Place]Counts{"eu/arena": counts}}}
	}
	return Check(&h.History)
}
