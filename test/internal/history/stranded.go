package history

import (
	"maps"
	"slices"
)

// checkNothingStranded is guarantee 3: no write starts late, and no server stays Allocated for nobody.
func (c *checker) checkNothingStranded() {
	for _, m := range c.ordered {
		for _, name := range slices.Sorted(maps.Keys(m.members)) {
			calls, write := c.calls[name], m.members[name]
			evidence := func() []Fact { return append(factsOf(calls), write.fact()) }
			if !slices.ContainsFunc(calls, func(call Call) bool { return call.window().has(write.Written) }) {
				c.breachUnless(c.whyLate(calls, write.Written), NothingStranded, "a write started after its request's deadline", evidence()...)
			}
			switch {
			case m.wasToldTo(name):
			case len(m.members) > 1:
				c.breachUnless(c.whyAppliedTwice(calls), NothingStranded, "a request joined a match that it was not told of", evidence()...)
			case m.after == nil:
				if excuse := c.whyStranded(calls, write.Written); excuse != NoLimit {
					c.excuse(excuse)
				} else {
					c.pending(NothingStranded, "a server stays Allocated for nobody", evidence()...)
				}
			}
		}
	}
}

// window is when a call's writes may start. A timeout counts from when the
// request is read, and a caller knows only that this was before the reply.
func (call Call) window() Span {
	if call.Outcome == Unsent {
		return Span{From: Forever}
	}
	return Span{call.From, call.To + call.Timeout}
}
