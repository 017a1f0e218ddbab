package links

import "time"

const (
	// probeInterval is the time between two measurements of a link.
	probeInterval = 2 * time.Second
	// maxRoundTrip is longer than any on Earth. A link that seems longer is failing.
	maxRoundTrip = time.Second
	// jitter is how much later than usual a reply may come before the link is measured again.
	jitter = 50 * time.Millisecond
)

// roundTrip measures a link from this replica to the agent and back, through any relay.
// The estimate is the lesser of the last two probes, so one late reply does not move it.
type roundTrip struct {
	estimate, last time.Duration

	probe     uint64 // the id of the call that is out, or 0
	sent, due time.Time
}

func (r *roundTrip) begin(probe uint64, now time.Time) {
	r.probe = probe
	r.sent, r.due = now, now.Add(probeInterval)
}

func (r *roundTrip) awaits(id uint64) bool { return id != 0 && id == r.probe }

// end takes in the probe's reply. It reports whether the next probe is due
// at once, to tell a late reply from a link that has grown longer.
func (r *roundTrip) end(now time.Time) (again bool) {
	sample := min(now.Sub(r.sent), maxRoundTrip)
	first := r.last == 0
	if first {
		r.last = sample
	}
	r.probe = 0
	r.estimate = min(sample, r.last)
	r.last = sample
	again = sample > r.estimate+jitter || first && sample > jitter
	if again {
		r.due = now
	}
	return again
}

// allowance is what the link's length adds to each wait for the other end: a round trip
// for the reply, one for a segment that must be sent again, and one to spare.
func (r *roundTrip) allowance() time.Duration {
	return (3 * r.estimate).Truncate(jitter)
}
