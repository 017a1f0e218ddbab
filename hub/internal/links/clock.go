package links

import "time"

// maxDrift is the most by which two machines' clocks are taken to part: one
// part in this many.
const maxDrift = 1000

// agentClock translates the hub's time into an agent's, erring early.
//
// A message shows that the agent's clock read at least its stamp by the time it
// arrived. The message that spent least time on the way gives the best bound.
type agentClock struct {
	stamp   time.Duration
	arrived time.Time
}

func (c *agentClock) observe(stamp time.Duration, arrived time.Time) {
	if c.arrived.IsZero() || stamp > c.at(arrived) {
		c.stamp, c.arrived = stamp, arrived
	}
}

// at returns a reading that the agent's clock will have reached by t.
func (c *agentClock) at(t time.Time) time.Duration {
	elapsed := t.Sub(c.arrived)
	return c.stamp + elapsed - elapsed/maxDrift
}
