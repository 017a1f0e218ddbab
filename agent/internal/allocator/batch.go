package allocator

import (
	"maps"
	"time"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	"github.com/regatta-dev/regatta/agent/internal/allocator/index"
	"github.com/regatta-dev/regatta/agent/internal/allocator/ledger"
)

// maxBatch bounds the claims of one write. All of them must fit in the ledger.
const maxBatch = ledger.MaxEntries

// A batch is the claims on one server that share a write.
type batch struct {
	token    string // marks the write in the ledger
	at       time.Time
	deadline time.Time // the earliest of its jobs'
	seen     *agonesv1.GameServer
	base     *agonesv1.GameServer // seen, with its node's present addresses
	steps    []step
	ledger   ledger.Ledger
}

// A step is one job, and the server as that job leaves it.
type step struct {
	job   *job
	after *agonesv1.GameServer
	skips []skip
}

func newBatch(seen *agonesv1.GameServer, now time.Time) *batch {
	b := &batch{token: newToken(), at: now, seen: seen, base: seen}
	if seen != nil {
		b.ledger = ledger.Of(seen)
	}
	return b
}

// latest returns the server as the steps so far leave it.
func (b *batch) latest() *agonesv1.GameServer {
	if len(b.steps) == 0 {
		return b.base
	}
	return b.steps[len(b.steps)-1].after
}

// hasRoomFor reports whether the job may share this write.
func (b *batch) hasRoomFor(j *job) bool {
	return len(b.steps) == 0 || len(b.steps) < maxBatch && !j.alone && !b.steps[0].job.alone
}

// add takes the job in, if its selector holds for the very value that it will change.
func (b *batch) add(j *job) bool {
	before := b.latest()
	if before == nil || !index.Matches(j.selector, before) || !j.opens() && b.ledger.Held {
		return false
	}
	after, skips := j.change.apply(before, b.at)
	entry := ledger.Entry{Role: ledger.Joined, Key: j.key, Digest: j.digest, At: b.at}
	if j.opens() {
		b.ledger.Close()
		entry.Role, b.ledger.Held = ledger.Opened, j.ConfirmWithin > 0
		delete(after.Annotations, ledger.AnnotationConfirmBy)
		if limit := max(j.ConfirmWithin, j.ClaimDeadline); limit > 0 {
			after.Annotations[ledger.AnnotationConfirmBy] = b.at.Add(limit).UTC().Format(time.RFC3339Nano)
		}
	} else {
		b.ledger.Shared = true
	}
	if j.opens() || !j.Key().Anonymous() {
		b.ledger.Entries = append(b.ledger.Entries, entry)
	}
	if len(b.steps) == 0 || j.deadline.Before(b.deadline) {
		b.deadline = j.deadline
	}
	b.steps = append(b.steps, step{job: j, after: after, skips: skips})
	return true
}

// want returns the server to write. Entries older than the window are left out.
func (b *batch) want(idWindow time.Duration) *agonesv1.GameServer {
	b.ledger.Write = b.token
	b.ledger.Trim(b.at.Add(-idWindow))
	return withLedger(b.latest(), &b.ledger)
}

// fence returns a write that changes nothing of note, but after which the batch's own can never land.
func (b *batch) fence() *agonesv1.GameServer {
	l := ledger.Of(b.seen)
	l.Write = newToken()
	return withLedger(b.seen, &l)
}

func withLedger(gs *agonesv1.GameServer, l *ledger.Ledger) *agonesv1.GameServer {
	next := *gs
	next.Annotations = maps.Clone(gs.Annotations)
	l.Put(&next)
	return &next
}
