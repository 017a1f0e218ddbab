package router

import (
	"container/list"
	"context"
	"sync"
	"time"

	"github.com/regatta-dev/regatta/hub/internal/links"
	"github.com/regatta-dev/regatta/hub/internal/view"
)

// roomTick bounds how late a waiter sees a loosened cap or a changed policy.
const roomTick = 250 * time.Millisecond

// room holds the requests that wait for capacity, in order of arrival. Each is
// counted on one slot: that is demand for its cluster's autoscaler, and keeps
// the servers that come from later requests.
type room struct {
	view   *view.View
	links  *links.Links
	wake   chan struct{} // holds a value when a round is due
	closed chan struct{}

	mu    sync.Mutex
	queue list.List // of *job; each keeps its turn while it tries a place
}

// waiter is a job's place in the room.
type waiter struct {
	turn *list.Element
	// served says that its turn has come at least once.
	served bool
	// Guarded by the room's mutex.
	parked  bool
	slot    *view.Slot
	granted chan *pick
}

func newRoom(v *view.View, l *links.Links) *room {
	return &room{view: v, links: l, wake: make(chan struct{}, 1), closed: make(chan struct{})}
}

func (r *room) close() { close(r.closed) }

func (r *room) size() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.queue.Len()
}

// nudge says that a server may have come free.
func (r *room) nudge() {
	select {
	case r.wake <- struct{}{}:
	default:
	}
}

// wait returns a place for the job to ask, or nil when its wait is over.
func (r *room) wait(ctx context.Context, j *job) (*pick, error) {
	r.mu.Lock()
	if j.waiter == nil {
		j.waiter = &waiter{turn: r.queue.PushBack(j), granted: make(chan *pick, 1)}
	}
	w := j.waiter
	w.parked = true
	r.mu.Unlock()
	r.nudge()

	over := time.NewTimer(time.Until(j.waitUntil))
	defer over.Stop()
	var err error
	select {
	case p := <-w.granted:
		return p, nil
	case <-over.C:
	case <-ctx.Done():
	case <-r.closed:
		err = errStopping()
	}
	r.leave(j)
	return nil, err
}

// leave does nothing for a job that is not in the room.
func (r *room) leave(j *job) {
	w := j.waiter
	if w == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.queue.Remove(w.turn)
	w.waitOn(nil)
	select {
	case unused := <-w.granted:
		unused.release()
	default:
	}
	j.waiter = nil
	r.nudge()
}

func (r *room) run(ctx context.Context) {
	changed, stop := r.view.Subscribe()
	defer stop()
	tick := time.NewTicker(roomTick)
	defer tick.Stop()
	for demanded := false; ; {
		select {
		case <-ctx.Done():
			return
		case <-changed:
		case <-r.wake:
		case <-tick.C:
		}
		started := time.Now()
		demand := r.round(started)
		if demanded || len(demand) > 0 {
			r.links.SetDemand(demand)
		}
		demanded = len(demand) > 0
		// However full the room, rounds take at most a quarter of a core.
		time.Sleep(min(3*time.Since(started), time.Second) + time.Millisecond)
	}
}

// round offers what there is to each waiter in turn, and returns the demand of the rest.
func (r *room) round(now time.Time) map[string]map[view.Key]int32 {
	r.mu.Lock()
	defer r.mu.Unlock()
	demand := map[string]map[view.Key]int32{}
	// A server that comes during a round is not offered past those who missed it.
	missed := map[*view.Slot]*offer{}
	for turn := r.queue.Front(); turn != nil; turn = turn.Next() {
		j := turn.Value.(*job)
		if !j.waiter.parked {
			continue
		}
		j.takeTurn(now, missed)
		if slot := j.waiter.slot; slot != nil {
			if demand[slot.Member.Name] == nil {
				demand[slot.Member.Name] = map[view.Key]int32{}
			}
			demand[slot.Member.Name][slot.Key]++
		}
	}
	return demand
}

func (j *job) takeTurn(now time.Time, missed map[*view.Slot]*offer) {
	w := j.waiter
	p, err := j.choose(now, true)
	if err != nil { // the route is gone; it may be back before the wait is over
		w.waitOn(nil)
		return
	}
	if p.offer == nil {
		for i := range p.survey.offers {
			if o := &p.survey.offers[i]; missed[o.slot] == nil {
				missed[o.slot] = o
			}
		}
		w.waitOn(p.survey.placeToWait(w.slot, j.router.opts.Random))
		return
	}
	if seen := missed[p.offer.slot]; seen != nil && (seen.counts != p.offer.counts || seen.inFlight > p.offer.inFlight) {
		p.release() // the change has made another round due
		return
	}
	p.grant()
	w.waitOn(nil)
	w.parked, w.served = false, true
	w.granted <- p
}

// placeToWait keeps to the current slot while none is better, so that demand
// does not wander and start a server in every cluster.
func (s *survey) placeToWait(current *view.Slot, random func() float64) *view.Slot {
	var kept *offer
	for i := range s.offers {
		o := &s.offers[i]
		if o.waiting = o.slot.Waiting.Load(); o.slot == current {
			o.waiting--
			kept = o
		}
	}
	best := s.decide(s.judgeForWaiting, random)
	switch {
	case best.offer == nil:
		return nil
	case kept != nil && s.judgeForWaiting(kept) == best.standing:
		return current
	default:
		return best.offer.slot
	}
}

func (w *waiter) waitOn(slot *view.Slot) {
	if slot != nil {
		slot.Waiting.Add(1)
	}
	if w.slot != nil {
		w.slot.Waiting.Add(-1)
	}
	w.slot = slot
}
