package judge

import (
	"maps"
	"slices"

	"github.com/anishathalye/porcupine"
)

// checkOneAnswer is guarantee 2: a repeated id gets the same server, and changes nothing.
func (c *checker) checkOneAnswer() {
	for _, name := range slices.Sorted(maps.Keys(c.calls)) {
		calls := c.calls[name]
		if i := slices.IndexFunc(calls, func(call Call) bool { return call.Outcome == Invalid }); i >= 0 {
			c.breach(OneAnswer, "a sound request was turned away", calls[i].fact())
		}
		if !calls[0].HasID {
			continue
		}
		if !c.linearizable(calls) {
			c.breachUnless(c.whyForgotten(calls), OneAnswer, "one id had answers that contradict each other", factsOf(c.shrink(calls))...)
		} else if write, ok := c.writeByRepeat(calls); ok {
			c.breachUnless(c.whyForgotten(calls), OneAnswer, "a repeat of an answered id allocated again", append(factsOf(calls), write.fact())...)
		}
	}
	for _, m := range c.ordered {
		if last := m.last(); last.Joins > len(m.members) {
			var calls []Call
			var excuse Limit
			for _, name := range last.Requests {
				calls, excuse = append(calls, c.calls[name]...), max(excuse, c.whyAppliedTwice(c.calls[name], m.Cluster))
			}
			c.breachUnless(excuse, OneAnswer, "a request was applied twice to one server", append(factsOf(calls), last.fact())...)
		}
	}
}

// answer is what an id stands for. The zero value is no server yet.
type answer struct {
	match MatchKey
	over  bool
}

// idModel is the specification of a request id: a register that is written once.
// An operation's input is a Call, or the Ending of a match.
var idModel = porcupine.Model{
	Init: func() any { return answer{} },
	Step: func(state, input, _ any) (bool, any) {
		now := state.(answer)
		if ending, ok := input.(Ending); ok {
			return true, answer{now.match, now.over || now.match == ending.Match}
		}
		switch call := input.(Call); call.Outcome {
		case Allocated:
			return now == answer{} || now == answer{match: call.Match}, answer{match: call.Match}
		case Ended:
			return now == answer{} || now.over, now // with no answer yet, its server was taken back
		default:
			return now == answer{}, now
		}
	},
}

func (c *checker) linearizable(calls []Call) bool {
	var operations []porcupine.Operation
	given := map[MatchKey]bool{}
	for _, call := range calls {
		if !call.Outcome.Final() || call.Outcome == Invalid {
			continue
		}
		operations = append(operations, porcupine.Operation{Input: call, Call: int64(call.From), Return: int64(call.To)})
		if call.Outcome != Allocated || given[call.Match] {
			continue
		}
		given[call.Match] = true
		if endings := c.endingsOf(call.Match); len(endings) > 0 {
			// The first may take effect at any later time, so the others add nothing.
			operations = append(operations, porcupine.Operation{Input: Ending{Match: call.Match}, Call: int64(endings[0].At), Return: int64(Forever)})
		}
	}
	return len(calls) == 1 || porcupine.CheckOperations(idModel, operations)
}

// shrink drops every call that the contradiction does not need.
func (c *checker) shrink(calls []Call) []Call {
	for i := range slices.Backward(calls) {
		if fewer := slices.Delete(slices.Clone(calls), i, i+1); !c.linearizable(fewer) {
			calls = fewer
		}
	}
	return calls
}

// writeByRepeat finds a write that only a call begun after the id's answer can have made.
func (c *checker) writeByRepeat(calls []Call) (Version, bool) {
	answered, ok := firstAnswer(calls)
	if !ok {
		return Version{}, false
	}
	for _, m := range c.matchesOf[answered.Name] {
		write := m.members[answered.Name]
		if !slices.ContainsFunc(calls, func(call Call) bool { return call.From <= answered.To && c.reach(call).has(write.Written) }) &&
			slices.ContainsFunc(calls, func(call Call) bool { return c.reach(call).has(write.Written) }) {
			return write, true
		}
	}
	return Version{}, false
}
