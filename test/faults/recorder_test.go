package faults_test

import (
	"sync"
	"time"

	"github.com/regatta-dev/regatta/test/internal/judge"
)

// recorder keeps the transcript as it is made.
type recorder struct {
	began                  time.Time // with no monotonic reading, so that it compares with other processes' stamps
	hubNames, clusterNames []string

	mu         sync.Mutex
	past       judge.Transcript // only ever appended to
	servers    map[judge.Server]judge.Version
	placements map[judge.Place]judge.Placement
	answered   map[string]bool // the requests that have been given a server
}

func newRecorder() *recorder {
	return &recorder{
		began:   time.Now().Round(0),
		servers: map[judge.Server]judge.Version{}, placements: map[judge.Place]judge.Placement{}, answered: map[string]bool{},
	}
}

func (r *recorder) now() judge.Moment { return time.Since(r.began) }

// momentOf reads one of the agent's stamps. A missing one is 0.
func (r *recorder) momentOf(stamp string) judge.Moment {
	at, err := time.Parse(time.RFC3339Nano, stamp)
	if err != nil {
		return 0
	}
	return at.Sub(r.began)
}

func record[T any](r *recorder, list *[]T, entry T) {
	r.mu.Lock()
	defer r.mu.Unlock()
	*list = append(*list, entry)
}

func (r *recorder) snapshot() *judge.Transcript {
	r.mu.Lock()
	defer r.mu.Unlock()
	return new(r.past)
}

func (r *recorder) addCall(call judge.Call) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.past.Calls = append(r.past.Calls, call); call.Outcome == judge.Allocated {
		r.answered[call.Name] = true
	}
}

func (r *recorder) allocations() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.answered)
}

func (r *recorder) addVersion(v judge.Version) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.past.Versions, r.servers[v.Server] = append(r.past.Versions, v), v
}

func (r *recorder) ready() (n int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, v := range r.servers {
		if v.State == judge.Ready {
			n++
		}
	}
	return n
}

func (r *recorder) matchesByNode() map[string]int {
	r.mu.Lock()
	defer r.mu.Unlock()
	matches := map[string]int{}
	for _, v := range r.servers {
		if v.State == judge.Playing {
			matches[v.Node]++
		}
	}
	return matches
}

// isOver reports whether a match is known to have ended.
func (r *recorder) isOver(match judge.MatchKey) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	v := r.servers[match.Server]
	return v.Began > match.Began || v.Began == match.Began && v.State != judge.Playing
}

// hasSuccessor reports whether a later match is known to run on a match's server.
func (r *recorder) hasSuccessor(match judge.MatchKey) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	v := r.servers[match.Server]
	return v.Began > match.Began && v.State == judge.Playing
}

// changePlacement records what edit makes of a place, if that is news.
func (r *recorder) changePlacement(cluster, fleet string, edit func(*judge.Placement)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	place := judge.PlaceOf(cluster, fleet)
	p := r.placements[place]
	if edit(&p); p != r.placements[place] {
		p.Cluster, p.Fleet, p.Seen = cluster, fleet, r.now()
		r.past.Placements, r.placements[place] = append(r.past.Placements, p), p
	}
}

func (r *recorder) placement(cluster, fleet string) judge.Placement {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.placements[judge.PlaceOf(cluster, fleet)]
}
