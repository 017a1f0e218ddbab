package history

import (
	"slices"
	"strings"
	"testing"
)

// verdicts lists the breaches, each as its guarantee and its words.
func verdicts(r Report) []string {
	var all []string
	for _, b := range r.Breaches {
		all = append(all, b.Guarantee.String()+": "+b.What)
	}
	return all
}

func TestSoundHistoriesPassWithNoExcuse(t *testing.T) {
	for name, write := range map[string]func(*script){
		"a server hosts one match after another": func(h *script) {
			h.gameEnds(2*s, h.serves(s, withID("a"), "x"), Ready)
			next := MatchID{server("x"), 3 * s}
			h.writes(3*s, next, "b")
			h.tells(3*s, noID("b"), next)
			h.gameEnds(4*s, next, Reserved)
			h.stores(6*s, "x", Ready)
			h.stores(7*s, "x", Deleted)
		},
		"an id is refused, lost, answered, repeated and at last over": func(h *script) {
			h.calls(s, withID("a"), Refused)
			h.calls(2*s, withID("a"), Lost)
			m := h.allocates(2*s, "x", "a")
			h.tells(3*s, withID("a"), m)
			h.tells(4*s, withID("a"), m)
			h.gameEnds(5*s, m, Shutdown)
			h.calls(6*s, withID("a"), Ended)
		},
		"a refusal overlaps the answer to its twin": func(h *script) {
			h.calls(s, withID("a"), Refused).To = 3 * s
			h.serves(2*s, withID("a"), "x")
		},
		"a request moves on, and its first server is taken back": func(h *script) {
			first := h.allocates(s, "x", "a")
			h.serves(s, withID("a"), "y")
			h.takesBack(9*s, first)
		},
		"re-allocations share a match": func(h *script) {
			m := h.serves(s, joiner("a"), "x")
			h.writes(2*s, m, "a", "b").Joins = 2
			h.tells(2*s, joiner("b"), m)
		},
		"a Fleet goes with its policy": func(h *script) {
			h.edits(s, Edit{Deletes: "arena"})
			h.places(2*s, 1).Deleted = true
		},
		"an apply that timed out is stored after a later one": func(h *script) {
			h.edits(s, Edit{Builds: map[string]int{"arena": 1}, Indeterminate: true})
			h.places(3*s, 2)
			h.places(4*s, 1)
		},
		"each outage is weathered": func(h *script) {
			h.endures(WithoutHubs)
			h.endures(WithoutEtcd, "hub-1")
			h.endures(Forgotten, "hub-1")
			h.edits(11*s, Edit{Indeterminate: true})
			h.serves(11*s, direct("b"), "x")
			h.serves(12*s, withID("c"), "y")
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := newScript()
			write(h)
			if r := h.check(); len(r.Breaches) > 0 || len(r.Excused) > 0 {
				t.Errorf("%s\n%s", r.Summary(), Explain(&h.History, r.Breaches))
			}
		})
	}
}

func TestEachBreachIsCaught(t *testing.T) {
	// Each name is the checker's verdict, and after a semicolon what sets the case apart.
	for name, write := range map[string]func(*script){
		"guarantee 1: one server went to several requests": func(h *script) {
			m := h.serves(s, noID("a"), "x")
			h.writes(2*s, m, "b")
			h.tells(2*s, noID("b"), m)
		},
		"guarantee 1: a caller was given a match that was stored for another": func(h *script) {
			h.tells(s, noID("b"), h.serves(s, noID("a"), "x"))
		},
		"guarantee 1: a caller was given a match that was never stored": func(h *script) {
			h.tells(s, noID("a"), MatchID{server("x"), s})
		},
		"guarantee 1: a server that was not Ready was allocated": func(h *script) {
			m := MatchID{server("x"), 2 * s}
			h.stores(s, "x", Shutdown)
			h.writes(2*s, m, "a")
			h.tells(2*s, noID("a"), m)
		},

		"guarantee 2: one id had answers that contradict each other; two servers at once": func(h *script) {
			h.serves(s, withID("a"), "x")
			h.serves(s, withID("a"), "y")
		},
		"guarantee 2: one id had answers that contradict each other; a refusal after an answer": func(h *script) {
			h.serves(s, withID("a"), "x")
			h.calls(2*s, withID("a"), Refused)
		},
		"guarantee 2: one id had answers that contradict each other; over while it is played": func(h *script) {
			m := h.serves(s, withID("a"), "x")
			h.calls(2*s, withID("a"), Ended)
			h.gameEnds(3*s, m, Ready)
		},
		"guarantee 2: one id had answers that contradict each other; given out after it was over": func(h *script) {
			m := h.serves(s, withID("a"), "x")
			h.gameEnds(2*s, m, Ready)
			h.calls(3*s, withID("a"), Ended)
			h.tells(4*s, withID("a"), m)
		},
		"guarantee 2: a repeat of an answered id allocated again": func(h *script) {
			h.tells(9*s, withID("a"), h.serves(s, withID("a"), "x"))
			h.takesBack(10*s, h.allocates(9*s, "y", "a"))
		},
		"guarantee 2: a request was applied twice to one server": func(h *script) {
			h.writes(s, h.serves(s, joiner("a"), "x"), "a").Joins = 2
		},
		"guarantee 2: a sound request was turned away": func(h *script) { h.calls(s, withID("a"), Invalid) },

		"guarantee 3: a server stays Allocated for nobody; its request failed": func(h *script) {
			h.calls(s, withID("a"), Undecided)
			h.allocates(s, "x", "a")
		},
		"guarantee 3: a server stays Allocated for nobody; its request moved on": func(h *script) {
			h.allocates(s, "x", "a")
			h.serves(s, noID("a"), "y")
		},
		"guarantee 3: a write started after its request's deadline": func(h *script) {
			h.calls(s, noID("a"), Undecided)
			h.takesBack(5*s, h.allocates(4*s, "x", "a"))
		},
		"guarantee 3: a request joined a match that it was not told of": func(h *script) {
			h.writes(2*s, h.serves(s, joiner("a"), "x"), "a", "b")
			h.calls(2*s, joiner("b"), Refused)
		},

		"guarantee 4: a match ended, and not by its game; it was deleted": func(h *script) {
			h.serves(s, noID("a"), "x")
			h.stores(2*s, "x", Deleted)
		},
		"guarantee 4: a match ended, and not by its game; by the Ready of the match before": func(h *script) {
			h.gameEnds(2*s, h.serves(s, noID("a"), "x"), Ready)
			h.serves(3*s, noID("b"), "x")
			h.stores(4*s, "x", Ready)
		},
		"guarantee 4: a match ended, and not by its game; before its game called": func(h *script) {
			m := h.serves(s, noID("a"), "x")
			h.stores(2*s, "x", Shutdown)
			h.gameEnds(3*s, m, Shutdown)
		},
		"guarantee 4: a match ended, and not by its game; its node's address changed": func(h *script) {
			h.serves(s, noID("a"), "x")
			h.suffers(2*s, 3*s, NoExternalIP, "node-eu-1")
			h.stores(2*s, "x", "Unhealthy")
			h.gameEnds(3*s, MatchID{server("x"), s}, Shutdown)
		},
		"guarantee 4: a match ended, and not by its game; its node was tainted": func(h *script) {
			h.serves(s, noID("a"), "x")
			h.suffers(2*s, 3*s, Disrupt, "node-eu-1")
			h.stores(2*s, "x", Shutdown)
		},
		"guarantee 4: a match that a caller has was taken back": func(h *script) { h.takesBack(2*s, h.serves(s, withID("a"), "x")) },
		"guarantee 4: a Reserved server was removed": func(h *script) {
			h.stores(s, "x", Reserved)
			h.stores(2*s, "x", Shutdown)
		},

		"guarantee 5: eu allocated nothing": func(h *script) {
			h.endures(WithoutHubs)
			h.serves(s, direct("a"), "x")
			h.stores(11*s, "y", Ready)
		},
		"guarantee 5: eu started no server": func(h *script) {
			h.endures(WithoutHubs)
			h.stores(s, "x", Ready)
			h.serves(11*s, direct("a"), "x")
		},

		"guarantee 6: a Fleet was removed whose policy nobody had deleted": func(h *script) { h.places(s, 1).Deleted = true },
		"guarantee 6: a Fleet was rolled back": func(h *script) {
			h.edits(0, Edit{Builds: map[string]int{"arena": 1}})
			h.places(s, 2)
			h.places(2*s, 1)
		},
		"guarantee 6: a hub that had forgotten changed a placement": func(h *script) {
			h.endures(Forgotten, "hub-1")
			h.serves(11*s, noID("a"), "x")
			h.places(12*s, 1)
		},
		"guarantee 6: hub-1 did not say that a GlobalFleet is Diverged": func(h *script) {
			h.endures(Forgotten)
			h.serves(11*s, noID("a"), "x")
		},

		"guarantee 7: hub-1 allocated nothing": func(h *script) {
			h.endures(WithoutEtcd, "hub-1")
			h.edits(11*s, Edit{Indeterminate: true})
			h.tells(11*s, withID("a"), h.serves(s, withID("a"), "x"))
		},
		"guarantee 7: hub-1 did not say that request ids are not durable": func(h *script) {
			h.endures(WithoutEtcd)
			h.edits(11*s, Edit{Indeterminate: true})
			h.serves(11*s, noID("a"), "x")
		},
		"guarantee 7: a policy change was accepted without etcd": func(h *script) {
			h.endures(WithoutEtcd, "hub-1")
			h.edits(11*s, Edit{Changed: true})
			h.serves(11*s, noID("a"), "x")
		},
		"guarantee 7: no policy change was tried": func(h *script) {
			h.endures(WithoutEtcd, "hub-1")
			h.serves(11*s, noID("a"), "x")
		},

		"convergence: hub-1 sees": func(h *script) {
			h.stores(s, "x", Ready)
			h.Views = []View{{Hub: "hub-1", Counts: map[Place]Counts{"eu/arena": {Ready: 2}}}}
		},
		"convergence: a server is not Ready on build 2": func(h *script) {
			h.stores(s, "x", Ready)
			h.Wanted = []Wanted{{Fleet: "arena", Build: 2, Ready: 1}}
		},
		"convergence: arena has 1 Ready servers, and its policy asks for 2": func(h *script) {
			h.stores(s, "x", Ready)
			h.Wanted = []Wanted{{Fleet: "arena", Build: 1, Ready: 2}}
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := newScript()
			write(h)
			want, _, _ := strings.Cut(name, ";")
			if got := verdicts(h.check()); len(got) != 1 || !strings.HasPrefix(got[0], want) {
				t.Errorf("the verdicts are %q", got)
			}
		})
	}
}

func TestTheEvidenceIsTheShortestThatShowsTheBreach(t *testing.T) {
	h := newScript()
	h.suffers(0, s, Cut, "etcd")
	h.suffers(7*s, 8*s, Kill, "hub-1")
	h.calls(s, withID("a"), Lost)
	m := h.serves(4*s, withID("a"), "x")
	h.tells(5*s, withID("a"), m)
	h.serves(8*s, withID("a"), "y")
	want := []string{
		"guarantee 2: one id had answers that contradict each other (1 in all)",
		"  4.000s  a asks hub-1 with its id and 2s to spare; at 4.100s allocated: eu/x, the match of 4.000s",
		"  7.000s  [kill hub-1, until 8.000s]",
		"  8.000s  a asks hub-1 with its id and 2s to spare; at 8.100s allocated: eu/y, the match of 8.000s",
		"",
	}
	if got := Explain(&h.History, h.check().Breaches); !slices.Equal(strings.Split(got, "\n"), want) {
		t.Errorf("got\n%s", got)
	}
}
