package judge

import "time"

const s = time.Second

// script writes a transcript by hand. It has one hub, three members of etcd and one cluster, and its hub sees all that is stored.
type script struct{ Transcript }

func newScript() *script {
	return &script{Transcript{Hubs: []string{"hub-1"}, Clusters: []string{"eu"}, EtcdMembers: 3}}
}

func server(name string) Server { return Server{Cluster: "eu", Name: name} }

func withID(name string) Request { return Request{Name: name, HasID: true} }
func noID(name string) Request   { return Request{Name: name} }
func joiner(name string) Request { return Request{Name: name, HasID: true, Joins: true} }
func direct(name string) Request { return Request{Name: name, HasID: true, Direct: true} }

func (run *script) stores(at Moment, name string, state State) *Version {
	run.Versions = append(run.Versions, Version{Server: server(name), Seen: at, Fleet: "arena", Build: 1, State: state})
	return &run.Versions[len(run.Versions)-1]
}

// writes stores an allocation in a match, which may be a new one.
func (run *script) writes(at Moment, m MatchKey, requests ...string) *Version {
	v := run.stores(at, m.Name, Playing)
	v.Began, v.Written, v.Requests = m.Began, at, requests
	return v
}

// allocates stores a new server, and then its allocation.
func (run *script) allocates(at Moment, name, request string) MatchKey {
	m := MatchKey{server(name), at}
	run.stores(at, name, Ready)
	run.writes(at, m, request)
	return m
}

// calls takes a tenth of a second, of a timeout of two.
func (run *script) calls(at Moment, r Request, outcome Outcome) *Call {
	call := Call{Request: r, Span: Span{at, at + s/10}, Via: "hub-1", Timeout: 2 * s, Outcome: outcome}
	if r.Direct {
		call.Via = "eu"
	}
	run.Calls = append(run.Calls, call)
	return &run.Calls[len(run.Calls)-1]
}

func (run *script) tells(at Moment, r Request, m MatchKey) { run.calls(at, r, Allocated).Match = m }

// serves is an allocation that goes well.
func (run *script) serves(at Moment, r Request, name string) MatchKey {
	m := run.allocates(at, name, r.Name)
	run.tells(at, r, m)
	return m
}

func (run *script) gameEnds(at Moment, m MatchKey, state State) {
	run.Endings = append(run.Endings, Ending{Match: m, At: at, State: state})
	run.stores(at, m.Name, state)
}

func (run *script) takesBack(at Moment, m MatchKey) {
	run.stores(at, m.Name, Shutdown).Reason = "TakenBack: nobody was told"
}

func (run *script) suffers(from, to Moment, kind FaultKind, component string) {
	run.Faults = append(run.Faults, Fault{Span: Span{from, to}, Kind: kind, Component: component})
}

func (run *script) places(at Moment, build int) *Placement {
	run.Placements = append(run.Placements, Placement{Cluster: "eu", Fleet: "arena", Seen: at, Build: build})
	return &run.Placements[len(run.Placements)-1]
}

// endures lasts from 10 s to 20 s.
func (run *script) endures(kind EpisodeKind, admitted ...string) {
	run.Episodes = append(run.Episodes, Episode{Span: Span{10 * s, 20 * s}, Kind: kind, Admitted: admitted})
}

func (run *script) edits(at Moment, edit Edit) {
	edit.Span = Span{at, at + s}
	run.Edits = append(run.Edits, edit)
}

func (run *script) check() Report {
	if run.Views == nil {
		latest := map[Server]State{}
		for _, v := range run.Versions {
			latest[v.Server] = v.State
		}
		states := map[State]int{}
		for _, state := range latest {
			states[state]++
		}
		counts := Counts{Ready: states[Ready], Allocated: states[Playing], Other: len(latest) - states[Ready] - states[Playing] - states[Deleted]}
		run.Views = []View{{Hub: "hub-1", Counts: map[Place]Counts{"eu/arena": counts}}}
	}
	return Check(&run.Transcript)
}
