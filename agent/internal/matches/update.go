package matches

import (
	"cmp"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"
	"k8s.io/apimachinery/pkg/types"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	"github.com/regatta-dev/regatta/agent/internal/matches/backlog"
	"github.com/regatta-dev/regatta/agent/internal/matchlog"
	"github.com/regatta-dev/regatta/internal/match"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
	uplinkv1 "github.com/regatta-dev/regatta/proto/regatta/uplink/v1"
)

// update takes in a server's next version. It needs the lock.
func (x *index) update(gs *agonesv1.GameServer, first bool) {
	last := cmp.Or(x.entries[gs.UID], &entry{})
	if last.running != "" && matchlog.Stale(gs) && matchlog.RunningID(gs) != last.running {
		return // someone has ended the match by hand, and the version that mends the record says how
	}
	e := *last
	e.server, e.build = gs, cmp.Or(last.build, x.builds.of(gs))
	e.listedKeys = nil
	if gs.Status.State == agonesv1.StateAllocated {
		e.listedKeys = backlog.KeysOf(gs.Status.Lists[match.PlayerList].Values)
	}
	switch {
	case matchlog.Changed(last.server, gs) || last.server.Live() != gs.Live():
		x.transition(last, &e, first)
	case last.server.Annotations[agonesv1.AnnotationMatchJoins] != gs.Annotations[agonesv1.AnnotationMatchJoins]:
		e.readRunning()
	}
	if hasRecord(gs) {
		x.entries[gs.UID] = &e
	} else {
		x.forget(gs.UID) // its removal will not be posted
	}
}

// forget needs the lock.
func (x *index) forget(server types.UID) {
	delete(x.entries, server)
	delete(x.held, server)
}

// transition completes the entry of a version in which a match may have begun or ended. It needs the lock.
func (x *index) transition(last, e *entry, first bool) {
	ends := e.ends()
	e.readRunning()
	e.readEnds(ends)
	e.ticket = max(e.ticket, x.secureOwed(last))
	if last.running != "" && !e.tellsOf(last.running) {
		e.ticket = max(e.ticket, x.announce(last.recordsOf(endedUnseen(last))...))
	}
	for _, record := range ends {
		switch id := backlog.IDOf(record); {
		case slices.Contains(last.ended, id), first && longPast(record):
		case first && canStayOnServer(e, record):
			x.owe(id)
		case first:
			e.ticket = max(e.ticket, x.add(record))
		default:
			e.ticket = max(e.ticket, x.announce(record))
		}
	}
	if e.running != "" && e.running != last.running {
		x.owe(e.running)
	}
	if record := x.amendment(e); record != nil && (!first || !longPast(record)) {
		e.ticket = max(e.ticket, x.announce(record))
	}

	x.unlist(last)
	for _, id := range e.ended {
		x.byID[id] = e.server.UID
	}
	if e.running != "" {
		x.byID[e.running] = e.server.UID
	}
}

// canStayOnServer reports whether an end from before this leader needs no place in the backlog yet. An earlier
// leader has most likely delivered it, unless it is recent, and only a deletion or a match's end takes it off its server.
func canStayOnServer(e *entry, end *uplinkv1.Record) bool {
	return !e.server.Terminating() && (e.running == "" || ageOf(end) >= handoverTime)
}

// longPast reports whether an end from before this leader is sent only if an audit asks for it.
// The history may have stored and trimmed it, and would then take it for a new one.
func longPast(end *uplinkv1.Record) bool { return ageOf(end) > resendFor }

func ageOf(end *uplinkv1.Record) time.Duration {
	return time.Since(cmp.Or(end.GetMatch().GetEndedAt(), end.GetFailure().GetFailedAt()).AsTime())
}

// endedUnseen returns the end of a match of which the server's next version says nothing.
func endedUnseen(last *entry) *hubv1.Match {
	m := last.match()
	m.State, m.EndedAt = hubv1.Match_ENDED, timestamppb.Now()
	m.End = &hubv1.End{Cause: hubv1.End_UNKNOWN, Message: "the server no longer has a record of the match"}
	return m
}

// announce is add for ends that are news, and so are logged too. It needs the lock.
func (x *index) announce(ends ...*uplinkv1.Record) backlog.Ticket {
	x.unlogged = append(x.unlogged, ends[:min(len(ends), maxUnlogged-len(x.unlogged))]...)
	x.inbox.filled.Notify()
	return x.add(ends...)
}

func (x *index) takeUnlogged() (ends []*uplinkv1.Record) {
	x.lock()
	defer x.mu.Unlock()
	ends, x.unlogged = x.unlogged, nil
	return ends
}

// add puts ends in the backlog, in place of any start that is still owed. It needs the lock.
func (x *index) add(ends ...*uplinkv1.Record) (last backlog.Ticket) {
	if x.backlog == nil {
		return 0
	}
	for _, record := range ends {
		delete(x.owed, backlog.IDOf(record))
		last = max(last, x.backlog.Add(record, time.Now()))
		x.news.Notify()
	}
	return last
}

// unlist needs the lock.
func (x *index) unlist(e *entry) {
	for _, id := range append([]string{e.running}, e.ended...) {
		// A server that was made again from its manifest has the same ids.
		if id != "" && x.byID[id] == e.server.UID {
			delete(x.byID, id)
		}
	}
}

// updatePod needs the lock.
func (x *index) updatePod(c change) {
	x.exited[c.podOf] = c.pod
	if last := x.entries[c.podOf]; last != nil {
		e := *last
		e.podGone = c.podGone
		if record := x.amendment(&e); record != nil {
			e.ticket = max(e.ticket, x.announce(record))
		}
		x.entries[c.podOf] = &e
	}
	if c.podGone {
		delete(x.exited, c.podOf)
	}
}

// amendment returns the end of a server once more, if its Pod tells what it had not before, and notes that in the entry. It needs the lock.
func (x *index) amendment(e *entry) *uplinkv1.Record {
	pod := x.exited[e.server.UID]
	if pod == nil {
		return nil
	}
	record := e.amendedBy(pod)
	if record == nil || proto.Equal(backlog.EndOf(record), e.amended) {
		return nil
	}
	e.amended = backlog.EndOf(record)
	return record
}

// replace takes in a server that the store dropped and has again, unless it has come by the inbox.
func (x *index) replace(dropped, gs *agonesv1.GameServer) {
	x.lock()
	defer x.mu.Unlock()
	if e := x.entries[gs.UID]; e != nil && e.server == dropped {
		x.update(gs, false)
	}
}

// remove takes in the last version of a server that has gone.
func (x *index) remove(gs *agonesv1.GameServer) {
	x.lock()
	defer x.mu.Unlock()
	last := x.entries[gs.UID]
	if last == nil {
		return
	}
	x.secureOwed(last)
	x.announce(last.recordsOf(matchlog.Removed(gs, time.Now())...)...)
	x.unlist(last)
	if last.podGone || gs.Live() {
		x.forget(gs.UID)
	} else {
		x.gone = append(x.gone, departure{gs.UID, time.Now().Add(awaitPodFor)})
	}
}

// sweep forgets the servers that have gone, and waited long enough for their Pods.
func (x *index) sweep() {
	x.lock()
	defer x.mu.Unlock()
	for len(x.gone) > 0 && time.Now().After(x.gone[0].forgetAt) {
		x.forget(x.gone[0].uid)
		x.gone = x.gone[1:]
	}
}

// adopt adds the ends that this replica saw before it led, and that no server tells of any more.
func (x *index) adopt(sightings []sighting) {
	x.lock()
	defer x.mu.Unlock()
	for _, s := range sightings {
		e := &entry{server: s.server, build: x.builds.of(s.server)}
		ends := e.ends()
		if s.removed {
			ends = append(ends, e.recordsOf(matchlog.Removed(s.server, s.at)...)...)
		}
		x.add(slices.DeleteFunc(ends, func(record *uplinkv1.Record) bool {
			return x.byID[backlog.IDOf(record)] != "" || longPast(record)
		})...)
	}
}
