package backlog

import (
	"slices"
	"time"

	"github.com/regatta-dev/regatta/agent/internal/scaling"
	uplinkv1 "github.com/regatta-dev/regatta/proto/regatta/uplink/v1"
)

// segmentBytes is the size, before compression, at which a segment takes no more records.
const segmentBytes = 256 << 10

// contents is what one segment holds.
type contents struct {
	// entries leaves out this backlog's own count of drops, which each write makes afresh.
	entries []*entry
	// through is the ticket whose acknowledgement makes the segment needless.
	through Ticket
}

func (c contents) full() bool {
	var size Size
	for _, e := range c.entries {
		size = size.plus(e)
	}
	return size.Bytes >= segmentBytes
}

// unsafeSince returns when the backlog was given the oldest thing that a kill would lose, or zero if there is none.
func (b *Backlog) unsafeSince() (since time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if unsafe := b.unsafe(); len(unsafe) > 0 {
		since = unsafe[0].added
	}
	if b.lastDrop > b.safe() {
		since = scaling.Earliest(since, b.droppedAt)
	}
	return since
}

// extend returns a segment's next contents, and their data: what is still
// pending of the last, as much as fits of what is unsafe, and the count of drops.
func (b *Backlog) extend(last contents) (next contents, data string) {
	b.mu.Lock()
	var size Size
	for _, e := range last.entries {
		if b.isPending(e) {
			next.entries, size = append(next.entries, e), size.plus(e)
		}
	}
	kept := next.entries
	next.through = b.last
	for _, e := range b.unsafe() {
		if size.Bytes >= segmentBytes {
			next.through = e.ticket - 1
			break
		}
		if e.ticket > last.through || !slices.Contains(kept, e) {
			next.entries, size = append(next.entries, e), size.plus(e)
		}
	}
	count := b.dropCount()
	b.mu.Unlock()

	written := slices.Clip(next.entries)
	if count != nil {
		e, _ := newEntry(count, time.Time{}) // it is small, and its id is ASCII
		written = append(written, e)
	}
	return next, encode(written)
}

// markSaved notes that the contents which extend returned are stored.
func (b *Backlog) markSaved(c contents) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.saved = max(b.saved, c.through)
}

// needless reports whether the history has all of a segment.
func (b *Backlog) needless(c contents) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return c.through <= b.acknowledged && !slices.ContainsFunc(c.entries, b.isPending)
}

// restore takes in a stored segment's records. They need no room, since the segments are bounded too.
func (b *Backlog) restore(records []*uplinkv1.Record, now time.Time) (c contents) {
	b.mu.Lock()
	defer b.mu.Unlock()
	allSafe := b.last <= b.safe()
	for _, record := range records {
		id := IDOf(record)
		if id == b.dropID {
			continue
		}
		if known := b.byID[id]; known != nil && !fillsIn(record, known.record()) {
			c.entries = append(c.entries, known)
		} else if e, err := newEntry(record, now); err == nil {
			b.push(e)
			c.entries = append(c.entries, e)
		} else {
			b.drop(1, now)
			allSafe = false
		}
	}
	if allSafe { // otherwise these are saved once more, with those before them
		b.saved = b.last
	}
	c.through = b.last
	return c
}

// countUnreadable stands for a damaged segment, whose number of records is not known.
func (b *Backlog) countUnreadable(now time.Time) contents {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.drop(1, now)
	return contents{through: b.last}
}
