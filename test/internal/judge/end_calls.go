package judge

import "slices"

// checkEndCalls wants EndMatch's answers to be true. Guarantee 4 covers what it must not end.
func (c *checker) checkEndCalls() {
	c.report.EndCalls = map[EndOutcome]int{}
	for _, call := range c.EndCalls {
		c.report.EndCalls[call.Outcome]++
		m := c.matches[call.Match]
		if m == nil { // a breach of guarantee 1
			continue
		}
		evidence := append(m.facts(), call.fact())
		switch {
		case call.Outcome.Final() && m.after == nil:
			c.pending(TrueHistory, "EndMatch said that a match is over, and it goes on", evidence...)
		// The write may be that of an earlier call, whose answer was lost.
		case call.Outcome == EndedNow && !slices.ContainsFunc(c.trueEnds(m), func(end End) bool { return end.Cause == Operator }):
			c.breach(TrueHistory, "EndMatch said that it ended a match that ended otherwise", evidence...)
		case call.Outcome == NotFound && c.mustBeFound(m, call):
			c.breach(TrueHistory, "EndMatch did not find a running match", evidence...)
		}
		if call.Outcome.Final() && c.laterMatchRuns(call) {
			c.report.Late++
		}
	}
}

// mustBeFound reports whether a match certainly ran throughout a call, in a cluster that the hub knew of.
func (c *checker) mustBeFound(m *match, call EndCall) bool {
	others := slices.ContainsFunc(c.endingsOf(m.MatchKey), func(e Ending) bool { return e.At <= call.To && e.Cause != Operator })
	earlier := slices.ContainsFunc(c.EndCalls, func(other EndCall) bool {
		return other.Match == call.Match && other.From < call.From && other.Outcome != NotFound
	})
	return !others && !earlier && !c.etcdLostData(Span{call.From - takeBackTime, call.To})
}

func (c *checker) laterMatchRuns(call EndCall) bool {
	var latest Version
	for _, v := range c.servers[call.Match.Server] {
		if v.Seen <= call.From {
			latest = v
		}
	}
	return latest.State == Playing && latest.Began > call.Match.Began
}
