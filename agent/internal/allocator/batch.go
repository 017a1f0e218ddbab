package allocator

import (
	"maps"
	"time"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	"github.com/regatta-dev/regatta/agent/internal/allocator/history"
	"github.com/regatta-dev/regatta/agent/internal/allocator/index"
)

// maxBatch bounds the claims of one write. All of them must fit in the history.
const maxBatch = history.MaxEntries

// A batch is the claims on one server that share a write.
type batch struct {
	token    string // names the write in the history
	at       time.Time
	deadline time.Time // the earliest of its jobs'
	seen     *agonesv1.GameServer
	latest   *agonesv1.GameServer // as the parts so far leave it
	history  history.History      // likewise
	parts    []part
}

// A part is one job of a batch, and the server as that job leaves it.
type part struct {
	job   *job
	after *agonesv1.GameServer
	skips []skip
}

// newBatch starts a write that is guarded by seen, and builds on base: seen with its node's present addresses.
func newBatch(seen, base *agonesv1.GameServer, token string, now time.Time) *batch {
	b := &batch{token: token, at: now, seen: seen, latest: base, history: history.Of(seen)}
	b.history.Write = token
	return b
}

// hasRoomFor reports whether the job may share this write.
func (b *batch) hasRoomFor(j *job) bool {
	return len(b.parts) == 0 || len(b.parts) < maxBatch && !j.alone && !b.parts[0].job.alone
}

// accepts reports whether the job's selector holds for the very value that it would change.
func (b *batch) accepts(j *job) bool {
	return index.Matches(j.selector, b.latest) && (j.opens() || !b.history.ReplyHeld)
}

func (b *batch) add(j *job) {
	after, skips := j.change.apply(b.latest, b.at)
	entry := history.Entry{Role: history.RoleJoined, Key: j.key, Digest: j.digest, At: b.at, CallersID: j.Key().FromCaller()}
	if j.opens() {
		entry.Role = history.RoleOpened
		b.history.Close()
		b.history.ReplyHeld = j.holdsReply()
		if limit := max(j.ConfirmWithin, j.ClaimDeadline); limit > 0 {
			b.history.ConfirmBy = b.at.Add(limit)
		}
	} else {
		b.history.Shared = true
		b.history.Unseal()
	}
	if j.opens() || !j.Key().Anonymous() { // nobody can ask about a re-allocation that has no key
		b.history.Entries = append(b.history.Entries, entry)
	}
	b.history.PutDeadline(after) // which the reply shows
	if len(b.parts) == 0 || j.deadline.Before(b.deadline) {
		b.deadline = j.deadline
	}
	b.latest = after
	b.parts = append(b.parts, part{job: j, after: after, skips: skips})
}

// want returns the server to write. Entries older than the window are left out.
func (b *batch) want(idWindow time.Duration) *agonesv1.GameServer {
	b.history.Trim(b.at.Add(-idWindow))
	return withHistory(b.latest, &b.history)
}

// fence returns a write that changes nothing of note, but after which the batch's own can never land.
func (b *batch) fence() *agonesv1.GameServer {
	h := history.Of(b.seen)
	h.Write = b.token + "~"
	return withHistory(b.seen, &h)
}

func withHistory(gs *agonesv1.GameServer, h *history.History) *agonesv1.GameServer {
	next := *gs
	next.Annotations = maps.Clone(gs.Annotations)
	h.Put(&next)
	return &next
}
