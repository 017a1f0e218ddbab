package judge

import (
	"slices"
	"strings"
)

// takenBack is the cause on a server that was shut down under guarantee 3.
const takenBack = "TakenBack"

// checkLiveGames is guarantee 4: a match or a reservation ends only by a take-back, or
// by what the run did to end that very one. What it does to nodes is no excuse.
func (c *checker) checkLiveGames() {
	for _, m := range c.ordered {
		switch after := m.after; {
		case after == nil:
		case strings.HasPrefix(after.Reason, takenBack) && len(m.told) == 0 && len(m.members) == 1:
			c.report.TakenBack++
		case strings.HasPrefix(after.Reason, takenBack):
			c.breach(LiveGames, "a match that a caller has was taken back", append(factsOf(m.told), m.last().fact(), after.fact())...)
		case asksFor(c.endingsOf(m.MatchKey), *after):
		default:
			evidence := append(factsOf(m.told), m.last().fact(), after.fact())
			if late := c.endCallsForOthers(m); len(late) > 0 {
				c.breach(LiveGames, "EndMatch ended a later match", append(evidence, factsOf(late)...)...)
			} else {
				c.breach(LiveGames, "a match ended, and not by its game", evidence...)
			}
		}
	}
	latest := map[Server]Version{}
	for _, v := range c.Versions {
		before := latest[v.Server]
		if before.State == Reserved && v.State != Reserved && v.State != Ready && !asksFor(c.endingsOf(MatchKey{Server: v.Server}), v) {
			c.breach(LiveGames, "a Reserved server was removed", before.fact(), v.fact())
		}
		latest[v.Server] = v
	}
}

// endCallsForOthers returns the calls for earlier matches of its server that could have led to a match's end.
func (c *checker) endCallsForOthers(m *match) []EndCall {
	return slices.DeleteFunc(slices.Clone(c.EndCalls), func(call EndCall) bool {
		return call.Match.Server != m.Server || call.Match == m.MatchKey || !(Ending{At: call.From, State: Shutdown}).leadsTo(*m.after)
	})
}

func asksFor(endings []Ending, v Version) bool {
	return slices.ContainsFunc(endings, func(e Ending) bool { return e.leadsTo(v) })
}

func (e Ending) leadsTo(v Version) bool {
	return e.At <= v.Seen && (e.State == v.State || e.State == Shutdown && v.State == Deleted)
}
