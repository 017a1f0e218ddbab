package judge

import (
	"slices"
	"strings"
)

// takenBack is the cause on a server that was shut down under guarantee 3.
const takenBack = "TakenBack"

// checkLiveGames is guarantee 4: only its game, or a take-back, ends a match or a
// reservation. The run's games are healthy, and it deletes no server. What it does to
// nodes is no excuse.
func (c *checker) checkLiveGames() {
	for _, m := range c.ordered {
		switch after := m.after; {
		case after == nil:
		case strings.HasPrefix(after.Reason, takenBack) && len(m.told) == 0 && len(m.members) == 1:
			c.report.TakenBack++
		case strings.HasPrefix(after.Reason, takenBack):
			c.breach(LiveGames, "a match that a caller has was taken back", append(factsOf(m.told), m.last().fact(), after.fact())...)
		case !asksFor(c.endingsOf(m.MatchKey), *after):
			c.breach(LiveGames, "a match ended, and not by its game", append(factsOf(m.told), m.last().fact(), after.fact())...)
		}
	}
	latest := map[Server]Version{}
	for _, v := range c.Versions {
		if before := latest[v.Server]; before.State == Reserved && v.State != Reserved && v.State != Ready && !asksFor(c.endings[v.Server], v) {
			c.breach(LiveGames, "a Reserved server was removed", before.fact(), v.fact())
		}
		latest[v.Server] = v
	}
}

func asksFor(endings []Ending, v Version) bool {
	return slices.ContainsFunc(endings, func(e Ending) bool {
		return e.At <= v.Seen && (e.State == v.State || e.State == Shutdown && v.State == Deleted)
	})
}
