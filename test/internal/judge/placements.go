package judge

import "slices"

// checkPlacements is guarantee 6, over the whole run: whatever a hub has lost,
// no Fleet is removed or rolled back unless a user asked for that.
func (c *checker) checkPlacements() {
	latest := map[Place]Placement{}
	for _, p := range c.Placements {
		place := PlaceOf(p.Cluster, p.Fleet)
		before := latest[place]
		latest[place] = p
		switch {
		case p.Deleted && !c.edited(p.Seen, func(e Edit) bool { return e.Deletes == p.Fleet }):
			c.breach(ForgetfulHub, "a Fleet was removed whose policy nobody had deleted", before.fact(), p.fact())
		// An apply that its caller gave up on may be stored after a later one.
		case p.Build < before.Build && !c.edited(p.Seen, func(e Edit) bool { return e.Indeterminate && e.Builds[p.Fleet] == p.Build }):
			c.breach(ForgetfulHub, "a Fleet was rolled back", before.fact(), p.fact())
		}
	}
	for _, edit := range c.Edits {
		if edit.Changed && slices.ContainsFunc(c.Episodes, func(e Episode) bool { return e.Kind == WithoutEtcd && e.covers(edit.Span) }) {
			c.breach(OutlivesEtcd, "a policy change was accepted without etcd", edit.fact())
		}
	}
}

func (c *checker) edited(before Moment, matches func(Edit) bool) bool {
	return slices.ContainsFunc(c.Edits, func(e Edit) bool { return e.From <= before && matches(e) })
}
