package judge

import (
	"maps"
	"slices"
)

// checkOneMatch is guarantee 1: a Ready server goes to exactly one request.
func (c *checker) checkOneMatch() {
	for _, m := range c.ordered {
		if m.before.State != Ready {
			c.breach(OneMatch, "a server that was not Ready was allocated", m.before.fact(), m.writes[0].fact())
		}
		members := slices.Sorted(maps.Keys(m.members))
		if len(members) > 1 && slices.ContainsFunc(members, func(name string) bool { return !c.request(name).Joins }) {
			c.breach(OneMatch, "one server went to several requests", slices.Concat(factsOf(m.writes), factsOf(m.told))...)
		}
	}
	for _, call := range c.Calls {
		if call.Outcome != Allocated {
			continue
		}
		m := c.matches[call.Match]
		if m == nil {
			c.pending(OneMatch, "a caller was given a match that was never stored", call.fact())
		} else if _, stored := m.members[call.Name]; !stored {
			c.pending(OneMatch, "a caller was given a match that was stored for another", m.last().fact(), call.fact())
		}
	}
}
