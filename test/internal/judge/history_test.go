package judge

import (
	"maps"
	"slices"
	"strings"
	"testing"
)

var crash = End{Cause: Crashed, ExitCode: 3, Log: "panic: no map"}

// finishes is one match from its start to its end.
func (run *script) finishes(at Moment, name string) MatchKey {
	m := run.serves(at, withID("for "+name), name)
	run.gameEnds(at+s/2, m, Ready)
	return m
}

// loses lists all, and then forgets the first matches and their events.
func (run *script) loses(matches int) {
	entries := run.lists()
	run.Events = slices.DeleteFunc(run.Events, func(e Event) bool { return e.Entry.Match.Began <= entries[matches-1].Match.Began })
	run.History.Matches = entries[matches:]
}

// misreports lists all, but with another end for the first match, in the watch too.
func (run *script) misreports(end End) {
	entry := &run.lists()[0]
	entry.End = end
	run.watches(Forever, *entry)
}

func TestATrueHistoryPasses(t *testing.T) {
	for name, write := range map[string]func(*script){
		"a match has each cause, and one goes on": func(run *script) {
			first := run.finishes(s, "x")
			run.fails(3*s, run.serves(2*s, noID("b"), "y"), crash)
			run.operatorEnds(3*s, run.serves(2*s, direct("c"), "z"))
			run.calls(2*s, noID("d"), Undecided)
			run.takesBack(3*s, run.allocates(2*s, "w", "d"))
			run.servesAfter(first, 4*s, withID("e"))
		},
		"a late EndMatch spares the next match": func(run *script) {
			first := run.serves(s, withID("a"), "x")
			run.gameEnds(2*s, first, Ready)
			run.servesAfter(first, 3*s, withID("b"))
			run.callsEndMatch(4*s, first, AlreadyEnded)
		},
		"an EndMatch with no answer races the game's Shutdown, and wins": func(run *script) {
			m := run.serves(s, withID("a"), "x")
			run.callsEndMatch(2*s, m, Unanswered)
			run.gameEnds(2*s, m, Shutdown)
			run.misreports(End{Cause: Operator})
		},
		"a hub that has lost etcd's data does not find a match": func(run *script) {
			run.suffers(2*s, 3*s, Wipe, Etcd)
			run.callsEndMatch(4*s, run.serves(s, withID("a"), "x"), NotFound)
		},
		"two lost matches are counted as dropped": func(run *script) {
			run.finishes(s, "x")
			run.finishes(2*s, "y")
			run.loses(2)
			run.skips(3*s, Gap{Cluster: "eu", Dropped: 2})
		},
		"an UNKNOWN end is counted as dropped": func(run *script) {
			run.finishes(s, "x")
			run.misreports(End{Cause: Unknown})
			run.skips(3*s, Gap{Cluster: "eu", Dropped: 1})
		},
		"the watch is told that its cursor is too old": func(run *script) {
			run.finishes(s, "x")
			run.lists()
			run.Events = nil
			run.skips(3*s, Gap{})
		},
		"the watch is sent everything twice": func(run *script) {
			run.finishes(s, "x")
			run.lists()
			run.Events = slices.Repeat(run.Events, 2)
		},
		"a truncated record lacks a join": func(run *script) {
			m := run.serves(s, joiner("a"), "x")
			run.writes(2*s, m, "a", "b")
			run.tells(2*s, joiner("b"), m)
			entry := &run.lists()[0]
			entry.Joins, entry.Truncated = nil, true
		},
		"an idle server fails": func(run *script) {
			run.stores(s, "x", Ready)
			run.stores(2*s, "x", Unhealthy)
			run.History.Failures = []Server{server("x")}
		},
		"the hub allocates without the history": func(run *script) {
			run.endures(WithoutHistory)
			run.serves(11*s, noID("a"), "x")
		},
	} {
		t.Run(name, func(t *testing.T) {
			run := newScript()
			write(run)
			if r := run.check(); len(r.Breaches) > 0 {
				t.Error(Explain(&run.Transcript, r.Breaches))
			}
		})
	}
}

// Each name is the first of the checker's verdicts, and after a semicolon what sets the case apart.
var falseHistories = map[string]func(*script){
	"it cannot be listed in full": func(run *script) { run.History.Missing = "eu is silent" },
	"a match is listed twice; under two ids": func(run *script) {
		run.finishes(s, "x")
		twin := run.lists()[0]
		twin.ID = "another"
		run.History.Matches = append(run.History.Matches, twin)
	},
	"two matches have one id": func(run *script) {
		run.finishes(s, "x")
		run.finishes(2*s, "y")
		entries := run.lists()
		entries[1].ID = entries[0].ID
	},
	"a match is listed that no cluster stored": func(run *script) {
		run.History.Matches = []Entry{{ID: "m", Match: MatchKey{server("x"), s}, End: crash}}
	},
	"a failure outside a match is listed that no cluster stored; it was in one": func(run *script) {
		run.fails(2*s, run.serves(s, noID("a"), "x"), crash)
		run.History.Failures = []Server{server("x")}
	},
	"a failure outside a match is listed that no cluster stored; it was scaled down": func(run *script) {
		run.stores(s, "x", Shutdown)
		run.History.Failures = []Server{server("x")}
	},
	"a match that is over stays RUNNING": func(run *script) {
		run.finishes(s, "x")
		run.lists()[0].End = End{}
	},
	"a match that goes on is not listed as running": func(run *script) {
		run.serves(s, noID("a"), "x")
		run.misreports(End{Cause: Unknown})
	},
	"an ended match is missing or UNKNOWN; none is counted": func(run *script) {
		run.finishes(s, "x")
		run.loses(1)
	},
	"an ended match is missing or UNKNOWN; it is UNKNOWN": func(run *script) {
		run.finishes(s, "x")
		run.misreports(End{Cause: Unknown})
	},
	"an ended match is missing or UNKNOWN; another cluster counted it": func(run *script) {
		run.finishes(s, "x")
		run.loses(1)
		run.skips(3*s, Gap{Cluster: "us", Dropped: 1})
	},
	"an ended match is missing or UNKNOWN; a gap for one is sent twice": func(run *script) {
		run.finishes(s, "x")
		run.finishes(2*s, "y")
		run.loses(2)
		run.skips(3*s, Gap{Cluster: "eu", Dropped: 1})
		run.skips(3*s, Gap{Cluster: "eu", Dropped: 1})
	},

	"a match that ended with OUT_OF_MEMORY is listed with CRASHED": func(run *script) {
		run.fails(2*s, run.serves(s, noID("a"), "x"), End{Cause: OutOfMemory})
		run.misreports(crash)
	},
	"a match that ended with TAKEN_BACK is listed with FINISHED": func(run *script) {
		run.calls(s, noID("a"), Undecided)
		run.takesBack(2*s, run.allocates(s, "x", "a"))
		run.misreports(End{Cause: Finished})
	},
	"a match that ended with FINISHED is listed with OPERATOR; its EndMatch came after": func(run *script) {
		m := run.serves(s, noID("a"), "x")
		run.gameEnds(2*s, m, Shutdown)
		run.callsEndMatch(3*s, m, AlreadyEnded)
		run.misreports(End{Cause: Operator})
	},
	"a match that ended with OPERATOR is listed with FINISHED; EndMatch said that it beat the game": func(run *script) {
		m := run.serves(s, noID("a"), "x")
		run.callsEndMatch(2*s, m, EndedNow)
		run.gameEnds(2*s, m, Shutdown)
	},
	"a failed match lacks its exit code or its last lines; the code": func(run *script) {
		run.fails(2*s, run.serves(s, noID("a"), "x"), crash)
		run.misreports(End{Cause: Crashed, ExitCode: 1, Log: crash.Log})
	},
	"a failed match lacks its exit code or its last lines; the lines": func(run *script) {
		run.fails(2*s, run.serves(s, noID("a"), "x"), crash)
		run.misreports(End{Cause: Crashed, ExitCode: crash.ExitCode})
	},

	"a reply gave a match another id": func(run *script) {
		run.finishes(s, "x")
		run.Calls[0].MatchID = "another"
	},
	"a match is put down to another request; that of the match before": func(run *script) {
		first := run.finishes(s, "x")
		run.servesAfter(first, 2*s, noID("b"))
		entries := run.lists()
		entries[1].RequestID = entries[0].RequestID
	},
	"a match is put down to another request; by another route": func(run *script) {
		run.finishes(s, "x")
		run.lists()[0].Direct = true
	},
	"a match's joins are not the requests that joined it; one is left out": func(run *script) {
		m := run.serves(s, joiner("a"), "x")
		run.writes(2*s, m, "a", "b")
		run.tells(2*s, joiner("b"), m)
		run.lists()[0].Joins = nil
	},
	"a match's joins are not the requests that joined it; one is made up": func(run *script) {
		run.finishes(s, "x")
		run.lists()[0].Joins = []string{"b"}
	},

	"the watch missed a start or an end; the start": func(run *script) {
		run.finishes(s, "x")
		run.lists()
		run.Events = run.Events[1:]
	},
	"the watch missed a start or an end; the end, after a gap": func(run *script) {
		run.gameEnds(3*s, run.serves(s, noID("a"), "x"), Ready)
		run.lists()
		run.Events = nil
		run.skips(2*s, Gap{})
	},
	"the watch was sent a match that no cluster stored": func(run *script) { run.watches(s, Entry{Match: MatchKey{server("x"), s}}) },
	"the watch was sent the end of a match that went on": func(run *script) {
		run.gameEnds(3*s, run.serves(s, noID("a"), "x"), Ready)
		early := run.lists()[0]
		early.Cause = Unknown
		run.watches(2*s, early)
	},
	"the last end that the watch was sent is not the one that is listed": func(run *script) {
		run.fails(2*s, run.serves(s, noID("a"), "x"), crash)
		run.lists()
		run.Events[1].Entry.Log = ""
	},

	"EndMatch said that a match is over, and it goes on": func(run *script) {
		run.callsEndMatch(2*s, run.serves(s, noID("a"), "x"), AlreadyEnded)
	},
	"EndMatch said that it ended a match that ended otherwise": func(run *script) {
		m := run.serves(s, noID("a"), "x")
		run.callsEndMatch(2*s, m, EndedNow)
		run.gameEnds(2*s, m, Ready)
	},
	"EndMatch did not find a running match": func(run *script) { run.callsEndMatch(2*s, run.serves(s, noID("a"), "x"), NotFound) },
	"hub-1 allocated nothing": func(run *script) {
		run.serves(s, noID("a"), "x")
		run.endures(WithoutHistory)
	},
}

func TestEachFalseHistoryIsCaught(t *testing.T) {
	for name, write := range falseHistories {
		t.Run(name, func(t *testing.T) {
			run := newScript()
			write(run)
			want, _, _ := strings.Cut(name, ";")
			if got := verdicts(run.check()); len(got) == 0 || !strings.HasPrefix(got[0], "the history: "+want) {
				t.Errorf("the verdicts are %q", got)
			}
		})
	}
}

func TestTheReportCountsCausesAndLosses(t *testing.T) {
	run := newScript()
	run.finishes(s, "w")
	first := run.serves(2*s, withID("a"), "x")
	run.gameEnds(3*s, first, Ready)
	next := run.servesAfter(first, 4*s, withID("b"))
	run.callsEndMatch(5*s, first, AlreadyEnded)
	run.fails(6*s, next, crash)
	run.misreports(End{Cause: Unknown})
	run.skips(7*s, Gap{Cluster: "eu", Dropped: 4})
	r := run.check()
	if !maps.Equal(r.Causes, map[Cause]int{Finished: 1, Crashed: 1, Unknown: 1}) || r.Dropped != 4 || r.Gaps != 1 || r.Late != 1 {
		t.Error(r.Summary())
	}
}
