package matchlog

import (
	"slices"
	"strings"
	"time"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

// Author is who is taken to have changed a server's state without keeping its record.
type Author int

// The authors.
const (
	// ByHand is a user, or an agent that keeps no records.
	ByHand Author = iota
	// ByAgonesSidecar is the game, through a sidecar that writes to Kubernetes itself.
	ByAgonesSidecar
)

// Stale reports whether a server's record disagrees with its state. It decodes nothing.
// A server that is being deleted is never stale, because it is read as if it had been mended.
func Stale(gs *agonesv1.GameServer) bool { return gs.DeletionTimestamp == nil && disagrees(gs) }

func disagrees(gs *agonesv1.GameServer) bool {
	if gs.Status.State != agonesv1.StateAllocated {
		_, open := gs.Annotations[agonesv1.AnnotationMatchStart]
		return open
	}
	at := gs.Annotations[agonesv1.AnnotationAllocatedAt]
	return !begins(gs, at) || !isTime(at) || gs.Annotations[agonesv1.AnnotationMatchID] != idOf(gs, at)
}

// Mend brings a stale record into line with the server's state. A match that has
// AnnotationAllocatedAt keeps it, and so keeps the id that its caller was told.
func Mend(gs *agonesv1.GameServer, author Author, now time.Time) {
	if !Stale(gs) {
		return
	}
	start, open := startOf(gs)
	at, running := runningSince(gs)
	if open && running && start.At == at { // only the annotations beside it are damaged
		set(gs, agonesv1.AnnotationAllocatedAt, at)
		set(gs, agonesv1.AnnotationMatchID, idOf(gs, at))
		set(gs, agonesv1.AnnotationMatchStart, encode(start))
		return
	}
	if !open { // the start is damaged or missing, and its id may still tell which match it was of
		start.At = gs.Annotations[agonesv1.AnnotationAllocatedAt]
		_, open = gs.Annotations[agonesv1.AnnotationMatchStart]
		open = open && !running && isTime(start.At) && !hasEnded(gs, start.At)
	}
	if open && gs.Annotations[agonesv1.AnnotationMatchID] == idOf(gs, start.At) {
		closeUnrecorded(gs, start.At, author, now)
	}
	delete(gs.Annotations, agonesv1.AnnotationMatchStart)
	delete(gs.Annotations, agonesv1.AnnotationMatchJoins)
	if gs.Live() {
		delete(gs.Annotations, agonesv1.AnnotationMatchID)
	}
	if gs.Status.State == agonesv1.StateAllocated {
		if !running {
			at = unrecordedStart(gs, now)
		}
		set(gs, agonesv1.AnnotationAllocatedAt, at)
		set(gs, agonesv1.AnnotationMatchID, idOf(gs, at))
		set(gs, agonesv1.AnnotationMatchStart, encode(storedRequest{At: at, Found: formatTime(now)}))
	}
}

// runningSince returns the text from which the id of an Allocated server's match is made, if it has one yet.
func runningSince(gs *agonesv1.GameServer) (at string, ok bool) {
	at = gs.Annotations[agonesv1.AnnotationAllocatedAt]
	switch {
	case gs.Status.State != agonesv1.StateAllocated:
		return "", false
	case !isTime(at):
		start, ok := startOf(gs)
		return start.At, ok
	case begins(gs, at):
		return at, true
	default: // whoever writes only the state leaves the time of the match before
		return at, !hasEnded(gs, at)
	}
}

func hasEnded(gs *agonesv1.GameServer, startedAt string) bool {
	return slices.ContainsFunc(endedMatches(gs), func(m storedMatch) bool { return m.Start.At == startedAt })
}

// unrecordedStart dates a match that has no time of its own. Only one that began under Agones has left a trace.
func unrecordedStart(gs *agonesv1.GameServer, now time.Time) string {
	_, hadMatch := gs.Annotations[agonesv1.AnnotationAllocatedAt]
	if at, ok := parseTime(gs.Annotations[agonesv1.AnnotationLastAllocated]); ok && !hadMatch && at.Before(now) {
		return formatTime(at.Add(time.Nanosecond)) // which tells it from a stamp that an allocation left
	}
	return gs.NextMatchStamp(now)
}

// closeUnrecorded ends a match that the server has left.
func closeUnrecorded(gs *agonesv1.GameServer, at string, author Author, now time.Time) {
	switch {
	case gs.Status.State == agonesv1.StateAllocated:
		if next, ok := parseTime(gs.Annotations[agonesv1.AnnotationAllocatedAt]); ok && next.Before(now) {
			now = next
		}
		closeMatch(gs, at, End{Cause: hubv1.End_UNKNOWN, Message: "the server was found in a later match"}, now, serverGoesOn)
	case gs.Live():
		closeMatch(gs, at, endByState(gs.Status.State, author), now, serverGoesOn)
	default:
		end, ok := endByReason(gs.Reason())
		if !ok {
			end = endByState(gs.Status.State, author)
		}
		closeMatch(gs, at, end, now, serverEnds)
	}
}

func endByState(state agonesv1.GameServerState, author Author) End {
	switch {
	case author == ByHand:
		return End{Cause: hubv1.End_OPERATOR, Message: "the state was set to " + string(state) + " by hand, or by an older agent"}
	case state.Failed():
		return End{Cause: hubv1.End_UNHEALTHY, Message: "Agones's sidecar set the state to " + string(state)}
	default:
		return End{Cause: hubv1.End_FINISHED, Message: "Agones's sidecar set the state to " + string(state)}
	}
}

// endByReason reads the reason that an agent left which keeps no records.
func endByReason(why agonesv1.Reason) (End, bool) {
	end := End{Message: why.Detail}
	switch why.Cause {
	case agonesv1.CauseCrashed:
		end.Cause = hubv1.End_CRASHED
		if strings.Contains(why.Detail, "OOMKilled") {
			end.Cause = hubv1.End_OUT_OF_MEMORY
		}
	case agonesv1.CauseHealthCheckFailed:
		end.Cause = hubv1.End_UNHEALTHY
	case agonesv1.CausePodFailed:
		end.Cause = hubv1.End_EVICTED
	case agonesv1.CauseNodeLost, agonesv1.CauseAddressChanged:
		end.Cause = hubv1.End_NODE_LOST
	case agonesv1.CauseTakenBack:
		end.Cause = hubv1.End_TAKEN_BACK
	case agonesv1.CausePodDeleted: // which may have been an eviction
		end.Cause = hubv1.End_UNKNOWN
	default:
		return End{}, false
	}
	return end, true
}
