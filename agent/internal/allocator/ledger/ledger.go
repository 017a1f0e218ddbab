// Package ledger keeps, on each GameServer, a record of the requests that it
// was given to. The record travels in the write that allocates, so it cannot
// disagree with the server's state, and it outlives the agent.
package ledger

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
)

const (
	// Annotation holds the ledger. Neither games nor callers see it.
	Annotation = "regatta.dev/allocations"
	// AnnotationConfirmBy is the time, in RFC 3339, by which the game must
	// confirm its allocation. Confirming removes it.
	AnnotationConfirmBy = "regatta.dev/confirm-by"
)

// MaxEntries bounds the entries kept beside the one that opened the match.
const MaxEntries = 256

// Ledger is the allocation history of one server. A match is one unbroken stay in Allocated.
type Ledger struct {
	// Write is unique to the allocator's latest write. It tells whether a write
	// whose reply was lost took place.
	Write string
	// Held says that the opening request has had no reply, because the game has yet to confirm.
	Held bool
	// Shared says that the match has been re-allocated.
	Shared bool
	// Entries are oldest first. At most one has the role Opened.
	Entries []Entry
}

// Entry stands for one request.
type Entry struct {
	Role Role
	// Key is a hash of the request's identity, and Digest of its content.
	Key, Digest string
	At          time.Time
}

// Role is what a request has to do with the current match.
type Role string

// The roles of an entry.
const (
	// Opened took the server from Ready.
	Opened Role = "o"
	// Joined re-allocated it.
	Joined Role = "j"
	// Ended belongs to an earlier match.
	Ended Role = "e"
)

// Opener returns the key of the request that opened the match, if one did.
func (l *Ledger) Opener() string {
	for _, e := range l.Entries {
		if e.Role == Opened {
			return e.Key
		}
	}
	return ""
}

// Close ends the match. A request still held was told of no server, so it is
// forgotten and remains free to get another.
func (l *Ledger) Close() {
	if l.Held {
		l.Entries = slices.DeleteFunc(l.Entries, func(e Entry) bool { return e.Role == Opened })
	}
	for i := range l.Entries {
		l.Entries[i].Role = Ended
	}
	l.Held, l.Shared = false, false
}

// Trim drops the entries from before cutoff, then the oldest of those over
// MaxEntries. The opener stays: its server may yet have to be taken back.
func (l *Ledger) Trim(cutoff time.Time) {
	excess := len(l.Entries) - MaxEntries
	if l.Opener() != "" {
		excess--
	}
	kept := l.Entries[:0]
	for _, e := range l.Entries {
		if e.Role != Opened && (excess > 0 || e.At.Before(cutoff)) {
			excess--
			continue
		}
		kept = append(kept, e)
	}
	l.Entries = kept
}

// Of returns the server's ledger.
func Of(gs *agonesv1.GameServer) Ledger { return parse(gs.Annotations[Annotation]) }

// Put stores the ledger on the server.
func (l *Ledger) Put(gs *agonesv1.GameServer) {
	metav1.SetMetaDataAnnotation(&gs.ObjectMeta, Annotation, l.format())
}

// ConfirmBy returns the time by which the server's game must confirm, if it must.
func ConfirmBy(gs *agonesv1.GameServer) (deadline time.Time, ok bool) {
	text, ok := gs.Annotations[AnnotationConfirmBy]
	if !ok {
		return time.Time{}, false
	}
	deadline, err := time.Parse(time.RFC3339Nano, text)
	return deadline, err == nil
}

// NoteSDKAllocate edits a server whose game has called Allocate, before the
// state is changed. On an Allocated server the call is a confirmation. On any
// other it starts a match that is the game's own, which no request can claim.
func NoteSDKAllocate(gs *agonesv1.GameServer) {
	if gs.Status.State != agonesv1.StateAllocated {
		EndMatch(gs)
		return
	}
	settle(gs, func(l *Ledger) { l.Held = false })
}

// EndMatch edits a server that has left Allocated, so that nothing left over
// from that match applies to its next.
func EndMatch(gs *agonesv1.GameServer) { settle(gs, (*Ledger).Close) }

func settle(gs *agonesv1.GameServer, change func(*Ledger)) {
	delete(gs.Annotations, AnnotationConfirmBy)
	if l := Of(gs); l.Write != "" {
		change(&l)
		l.Put(gs)
	}
}
