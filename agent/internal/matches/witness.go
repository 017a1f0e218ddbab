package matches

import (
	"slices"
	"sync"
	"time"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
)

const (
	// handoverTime is more than a change of leader takes.
	handoverTime = time.Minute
	maxSightings = 2048
)

// A sighting is the last version of a server that told of some end.
type sighting struct {
	server  *agonesv1.GameServer
	removed bool
	at      time.Time
}

// witness covers the time in which no replica leads. Games go on ending matches then, and a
// server keeps only its latest ends. It decodes nothing, and its lock is taken last of all.
type witness struct {
	mu        sync.Mutex
	sightings []sighting // oldest first
	dismissed bool
}

func (w *witness) observe(old, latest *agonesv1.GameServer) {
	if !mayForget(old, latest) {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.dismissed {
		now := time.Now()
		w.sightings = append(w.sightings, sighting{server: old, removed: latest == nil, at: now})
		w.expire(now)
	}
}

func mayForget(old, latest *agonesv1.GameServer) bool {
	if old == nil || latest == nil {
		return hasRecord(old)
	}
	ends := old.Annotations[agonesv1.AnnotationMatchEnds]
	return ends != "" && ends != latest.Annotations[agonesv1.AnnotationMatchEnds]
}

// expire needs the lock.
func (w *witness) expire(now time.Time) {
	for len(w.sightings) > maxSightings || len(w.sightings) > 0 && now.Sub(w.sightings[0].at) > handoverTime {
		w.sightings[0] = sighting{}
		w.sightings = w.sightings[1:]
	}
}

// dismiss returns the recent sightings, and ends the watch.
func (w *witness) dismiss(now time.Time) []sighting {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.expire(now)
	seen := slices.Clone(w.sightings)
	w.sightings, w.dismissed = nil, true
	return seen
}
