package judge

import "slices"

// CheckEpisode checks what guarantees 5, 6 and 7 and the history promise for the length
// of an outage. A run keeps the outage up for as long as a breach is Pending.
func CheckEpisode(run *Transcript, e Episode) []Breach {
	c := &checker{Transcript: run}
	switch e.Kind {
	case WithoutHubs:
		c.checkStandAlone(e)
	case Forgotten:
		c.checkCarriesOn(e, ForgetfulHub, "that a GlobalFleet is Diverged")
		c.checkUnchanged(e)
	case WithoutHistory:
		c.checkAllocates(e, TrueHistory)
	case WithoutEtcd:
		c.checkCarriesOn(e, OutlivesEtcd, "that request ids are not durable")
		if !slices.ContainsFunc(run.Edits, func(edit Edit) bool { return e.covers(edit.Span) }) {
			c.pending(OutlivesEtcd, "no policy change was tried", e.fact())
		}
	}
	return c.report.Breaches
}

func (c *checker) checkStandAlone(e Episode) {
	grew := map[string]bool{}
	created := map[Server]Moment{}
	for _, v := range c.Versions {
		if _, known := created[v.Server]; !known {
			created[v.Server] = v.Seen
		}
		if v.State == Ready && e.covers(Span{created[v.Server], v.Seen}) {
			grew[v.Cluster] = true
		}
	}
	for _, cluster := range c.Clusters {
		if !c.allocates(cluster, e) {
			c.pending(StandAlone, cluster+" allocated nothing", e.fact())
		}
		if !grew[cluster] {
			c.pending(StandAlone, cluster+" started no server", e.fact())
		}
	}
}

// checkCarriesOn wants every hub to allocate, and to say what is amiss.
func (c *checker) checkCarriesOn(e Episode, guarantee Guarantee, admission string) {
	c.checkAllocates(e, guarantee)
	for _, hub := range c.Hubs {
		if !slices.Contains(e.Admitted, hub) {
			c.pending(guarantee, hub+" did not say "+admission, e.fact())
		}
	}
}

func (c *checker) checkAllocates(e Episode, guarantee Guarantee) {
	for _, hub := range c.Hubs {
		if !c.allocates(hub, e) {
			c.pending(guarantee, hub+" allocated nothing", e.fact())
		}
	}
}

func (c *checker) checkUnchanged(e Episode) {
	for _, p := range c.Placements {
		if e.has(p.Seen) {
			c.breach(ForgetfulHub, "a hub that had forgotten changed a placement", e.fact(), p.fact())
		}
	}
}

// allocates looks for a new match, since a repeat proves less.
func (c *checker) allocates(via string, e Episode) bool {
	return slices.ContainsFunc(c.Calls, func(call Call) bool {
		return call.Via == via && call.Outcome == Allocated && e.covers(call.Span) && e.has(call.Match.Began)
	})
}
