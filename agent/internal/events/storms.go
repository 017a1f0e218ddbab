package events

import (
	"sync"
	"time"
)

// stormSeconds is how many seconds' worth of one topic's events make a storm.
const stormSeconds = 2

// A topic is one kind of event. The code names them all, which bounds their number.
type topic struct{ component, reason string }

// storms silences a topic for as long as it comes faster than the rate. A sample
// of a thousand like events tells nothing, takes writes just when they are
// scarcest, and would use up the rate that the rarer topics need.
type storms struct {
	perSecond float64

	mu     sync.Mutex
	levels map[topic]level
}

// A level rises by one with every event, shed or not, and drains at the rate.
type level struct {
	height float64
	at     time.Time
}

func newStorms(perSecond int) *storms {
	return &storms{perSecond: float64(perSecond), levels: map[topic]level{}}
}

// calm counts an event, and reports whether it may be kept.
func (s *storms) calm(t topic, now time.Time) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	brim, before := s.perSecond*stormSeconds, s.levels[t]
	height := max(before.height-now.Sub(before.at).Seconds()*s.perSecond, 0) + 1
	// With a cap, the silence ends soon after the storm, however long that was.
	s.levels[t] = level{height: min(height, 2*brim), at: now}
	return height <= brim
}
