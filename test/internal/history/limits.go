package history

import (
	"slices"
	"time"
)

// Limit is one of the limits that docs/reference/guarantees.md states. It excuses what would else be a breach.
type Limit string

// The limits, worded as the manual's table has them.
const (
	NoLimit        Limit = ""
	SpansOutage    Limit = "an id was used while its hub was without etcd"
	EtcdLostData   Limit = "etcd lost its data"
	AgentForgot    Limit = "a new leading agent had never seen a deleted server"
	ReplyLost      Limit = "a reply was lost, and no retry recovered it"
	HubForgot      Limit = "a hub ended with a take-back in its memory"
	ReadLate       Limit = "a request was read after its caller had given up"
	JoinUndecided  Limit = "a re-allocation had an unknown outcome"
	AgentLostProof Limit = "a leading agent ended with a take-back in its memory"
)

const (
	// stall is the longest that a process may go unscheduled, when it has not been paused.
	stall = 10 * time.Second
	// takeBackTime is how long a take-back may wait for the faults that are in its way.
	takeBackTime = time.Minute
	// logLag is how far the line that a hub logs about etcd may be from the change.
	logLag = time.Second
	// reconnectTime is how long etcd may take to elect a leader once it can, and a hub to find it.
	reconnectTime = 10 * time.Second
	// patience is less than the least that a hub waits for a silent cluster.
	patience = 500 * time.Millisecond
)

// reach is when a call's writes may start, if it is allowed to have been read
// late: one that had no reply may have lain in the socket of a frozen process.
func (c *checker) reach(call Call) Span {
	reach := call.window()
	if call.Outcome != Lost {
		return reach
	}
	read := call.To
	for _, f := range c.Faults {
		inTheWay := f.Component == call.Via || f.Component == "apiserver-"+call.Via || f.onAgentOf(call.Via)
		if f.Kind == Pause && inTheWay && f.overlaps(Span{call.From, read}) {
			read = max(read, f.To)
		}
	}
	reach.To = read + stall + call.Timeout
	return reach
}

func (c *checker) whyLate(calls []Call, written Moment) Limit {
	if slices.ContainsFunc(calls, func(call Call) bool { return c.reach(call).has(written) }) {
		return ReadLate
	}
	return NoLimit
}

// whyForgotten says how an id could have lost its answer.
func (c *checker) whyForgotten(calls []Call) Limit {
	life := Span{calls[0].From, calls[0].To}
	for _, call := range calls {
		life.To = max(life.To, call.To)
	}
	switch {
	case calls[0].Direct:
		if c.leaderMayChange(calls[0].Via, life) && c.lostAServer(calls[0].Name, life.To) {
			return AgentForgot
		}
	case slices.ContainsFunc(calls, c.withoutEtcd):
		return SpansOutage
	case c.etcdLostData(life):
		return EtcdLostData
	}
	return NoLimit
}

// whyStranded says how the proof that nobody was told of a request's server could be missing.
func (c *checker) whyStranded(calls []Call, written Moment) Limit {
	_, answered := firstAnswer(calls)
	for _, call := range calls {
		open := Span{call.From, call.To + takeBackTime}
		retried := slices.ContainsFunc(calls, func(later Call) bool { return later.From > max(call.To, written) && later.Outcome.Final() })
		switch {
		case call.Outcome == Unsent:
		case call.Outcome == Lost && !answered && !retried:
			return ReplyLost
		case call.Outcome == Lost && c.whyForgotten(calls) != NoLimit:
			return c.whyForgotten(calls)
		case call.Direct:
			if !call.Outcome.Final() && c.leaderMayChange(call.Via, open) {
				return AgentLostProof
			}
		case !c.mayHaveMovedOn(call):
		case (!call.HasID || c.withoutEtcd(call)) && c.hubEnds(call.Via, open):
			return HubForgot
		case call.HasID && c.etcdLostData(open):
			return EtcdLostData
		}
	}
	return NoLimit
}

// whyAppliedTwice says how a re-allocation could stand where its caller does not know of it.
func (c *checker) whyAppliedTwice(calls []Call) Limit {
	if len(calls) == 0 {
		return NoLimit
	}
	if slices.ContainsFunc(calls, c.mayHaveMovedOn) {
		return JoinUndecided
	}
	return c.whyForgotten(calls)
}

// mayHaveMovedOn reports whether a call could have left an attempt with an
// unknown outcome behind. That takes a timeout or a broken link.
func (c *checker) mayHaveMovedOn(call Call) bool {
	return call.Outcome != Unsent && (!call.Outcome.Final() || call.To-call.From >= min(call.Timeout/3, patience) ||
		c.anyFault(call.Span, func(f Fault) bool { return !f.onNode() && !f.onEtcdMember() }) || c.mostOfEtcd(call.Span, anyKind))
}

// withoutEtcd reports whether a call's hub said that etcd was away, and had cause to.
// The loss of a minority is no cause: that is what the other members are for.
func (c *checker) withoutEtcd(call Call) bool {
	span := call.Span
	if call.Outcome == Lost {
		span = c.reach(call)
	}
	said := c.anyFault(Span{span.From - logLag, span.To + logLag}, func(f Fault) bool { return f.Kind == EtcdAway && f.Component == call.Via })
	lately := Span{span.From - reconnectTime, span.To}
	return call.Outcome != Unsent && said && (c.mostOfEtcd(lately, anyKind) ||
		c.anyFault(lately, func(f Fault) bool { return f.Component == call.Via && (f.Kind == Cut || f.Kind == Pause) }))
}

func (c *checker) etcdLostData(during Span) bool {
	return c.mostOfEtcd(during, func(kind FaultKind) bool { return kind == Wipe })
}

func anyKind(FaultKind) bool { return true }

// mostOfEtcd reports whether, at some moment of the span, a majority of the members had such faults.
func (c *checker) mostOfEtcd(during Span, counts func(FaultKind) bool) bool {
	return c.anyFault(during, func(latest Fault) bool {
		if !latest.onEtcdMember() {
			return latest.Component == Etcd && counts(latest.Kind)
		}
		// The number of faulty members rises only when a fault begins.
		at, members := max(latest.From, during.From), map[string]bool{}
		for _, f := range c.Faults {
			if f.onEtcdMember() && counts(f.Kind) && f.has(at) {
				members[f.Component] = true
			}
		}
		return 2*len(members) > c.EtcdMembers
	})
}

func (c *checker) hubEnds(hub string, during Span) bool {
	return c.anyFault(during, func(f Fault) bool { return f.Component == hub && (f.Kind == Kill || f.Kind == Stop) })
}

func (c *checker) leaderMayChange(cluster string, during Span) bool {
	return c.anyFault(during, func(f Fault) bool { return f.onAgentOf(cluster) && f.Kind != Cut })
}

// lostAServer reports whether one that the request had was shut down by then.
func (c *checker) lostAServer(request string, by Moment) bool {
	return slices.ContainsFunc(c.matchesOf[request], func(m *match) bool {
		return slices.ContainsFunc(c.servers[m.Server], func(v Version) bool { return v.State == Deleted && v.Seen <= by+stall })
	})
}

func (c *checker) anyFault(during Span, matches func(Fault) bool) bool {
	return slices.ContainsFunc(c.Faults, func(f Fault) bool { return f.overlaps(during) && matches(f) })
}
