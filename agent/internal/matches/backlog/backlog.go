// Package backlog holds the ends and failures that an agent has yet to deliver to the history.
//
// A Backlog (backlog.go) is a bounded queue, and does no I/O. A Saver (saver.go) copies
// what waits too long to the cluster (format.go), where the next leader finds it.
package backlog

import (
	"cmp"
	"crypto/rand"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/regatta-dev/regatta/internal/wait"
	uplinkv1 "github.com/regatta-dev/regatta/proto/regatta/uplink/v1"
)

// The bounds of an agent's backlog.
const (
	MaxRecords = 50_000
	MaxBytes   = 32 << 20
	// MaxRecordBytes is more than matchlog's. It keeps each record within a call and a segment.
	MaxRecordBytes = 256 << 10
)

// memoryShare is the part of the bounds that delivered records may take besides, for lookups.
const memoryShare = 16

// Size is an amount of records, as they are encoded.
type Size struct{ Records, Bytes int }

func (s Size) plus(e *entry) Size  { return Size{s.Records + 1, s.Bytes + len(e.encoded)} }
func (s Size) minus(e *entry) Size { return Size{s.Records - 1, s.Bytes - len(e.encoded)} }

func (s Size) within(limit Size) bool { return s.Records <= limit.Records && s.Bytes <= limit.Bytes }

// A Ticket numbers something that the backlog was given, whether it kept that or dropped it.
// Records are delivered and saved in the order of their tickets. The zero ticket is always safe.
type Ticket uint64

// Backlog is one leader's queue. Its lock is taken last of all.
type Backlog struct {
	limit Size
	// dropID names this backlog's count of drops.
	dropID string
	// changed wakes the Saver.
	changed wait.Signal

	mu sync.Mutex
	// Both are oldest first, and every pending ticket is above every delivered one.
	pending, delivered         []*entry
	pendingSize, deliveredSize Size
	byID                       map[string]*entry // the latest of either

	last Ticket
	// Up to acknowledged the history has each record or the count of its drop, and up to saved the cluster has.
	acknowledged, saved Ticket

	dropped  int64
	lastDrop Ticket
	// droppedAt is when lastDrop stopped being safe.
	droppedAt time.Time
}

// New returns an empty backlog that holds no more than limit.
func New(limit Size) *Backlog {
	return &Backlog{limit: limit, dropID: rand.Text(), changed: wait.NewSignal(), byID: map[string]*entry{}}
}

// Add takes in an end or a failure, unless it is known and says nothing new. One that has
// no room is counted as dropped: those that wait are saved already, and so cost no more writes.
func (b *Backlog) Add(record *uplinkv1.Record, now time.Time) Ticket {
	b.mu.Lock()
	defer b.mu.Unlock()
	known := b.byID[IDOf(record)]
	if known != nil && !fillsIn(record, known.record()) {
		return known.ticket
	}
	e, err := newEntry(record, now)
	switch {
	case err == nil && b.pendingSize.plus(e).within(b.limit):
		b.push(e)
		return e.ticket
	case known != nil && !corrects(record, known.record()):
		return known.ticket // only a detail is lost
	default:
		b.drop(1, now)
		return b.lastDrop
	}
}

// push needs the lock.
func (b *Backlog) push(e *entry) {
	b.last++
	e.ticket = b.last
	b.pending, b.pendingSize = append(b.pending, e), b.pendingSize.plus(e)
	b.byID[e.id] = e
	b.changed.Notify()
}

// drop needs the lock.
func (b *Backlog) drop(n int, now time.Time) {
	if b.lastDrop <= b.safe() {
		b.droppedAt = now
	}
	b.last++
	b.dropped, b.lastDrop = b.dropped+int64(n), b.last
	b.changed.Notify()
}

// safe needs the lock.
func (b *Backlog) safe() Ticket { return max(b.acknowledged, b.saved) }

// Safe reports whether all up to a ticket would outlive this process.
func (b *Backlog) Safe(t Ticket) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return t <= b.safe()
}

// Last returns the latest ticket.
func (b *Backlog) Last() Ticket {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.last
}

// Stats returns what is pending, and how many records this backlog has dropped.
func (b *Backlog) Stats() (pending Size, dropped int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.pendingSize, b.dropped
}

// Batch is the next records to deliver.
type Batch struct {
	Records []*uplinkv1.Record
	// Bytes is their size, and More says that others wait behind them.
	Bytes int
	More  bool

	// entries is how many of the pending ones it has, and through the last ticket that it covers.
	entries int
	through Ticket
}

// Next returns the oldest records that fit in limit, after the count of drops if that is news. They stay pending.
func (b *Backlog) Next(limit Size) Batch {
	b.mu.Lock()
	var batch Batch
	if count := b.dropCount(); count != nil {
		batch.Records, batch.Bytes = append(batch.Records, count), proto.Size(count)
	}
	size := Size{len(batch.Records), batch.Bytes}
	var taken []*entry
	batch.through = b.last
	for _, e := range b.pending {
		if len(taken) > 0 && !size.plus(e).within(limit) {
			batch.through, batch.More = e.ticket-1, true
			break
		}
		taken, size = append(taken, e), size.plus(e)
	}
	b.mu.Unlock()

	batch.entries, batch.Bytes = len(taken), size.Bytes
	for _, e := range taken {
		batch.Records = append(batch.Records, e.record())
	}
	return batch
}

// dropCount returns nil if the history has the count. It needs the lock.
func (b *Backlog) dropCount() *uplinkv1.Record {
	if b.lastDrop <= b.acknowledged {
		return nil
	}
	return &uplinkv1.Record{Kind: &uplinkv1.Record_Dropped{Dropped: &uplinkv1.Dropped{Id: b.dropID, Count: b.dropped}}}
}

// Acknowledge takes the batch that Next last returned off the queue. The history
// has it, but for so many ends and failures that it refused, which count as dropped.
func (b *Backlog) Acknowledge(batch Batch, refused int, now time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, e := range b.pending[:batch.entries] {
		b.pendingSize = b.pendingSize.minus(e)
		b.remember(e)
	}
	b.pending = cut(b.pending, batch.entries)
	if refused > 0 {
		b.drop(refused, now) // the batch is safe only once that count is
	} else {
		b.acknowledged = batch.through
	}
	b.changed.Notify()
}

// remember needs the lock.
func (b *Backlog) remember(e *entry) {
	b.delivered, b.deliveredSize = append(b.delivered, e), b.deliveredSize.plus(e)
	for !b.deliveredSize.within(Size{b.limit.Records / memoryShare, b.limit.Bytes / memoryShare}) {
		oldest := b.delivered[0]
		b.delivered, b.deliveredSize = cut(b.delivered, 1), b.deliveredSize.minus(oldest)
		if b.byID[oldest.id] == oldest {
			delete(b.byID, oldest.id)
		}
	}
}

// cut takes the first n off a queue, and lets them be collected.
func cut(queue []*entry, n int) []*entry {
	clear(queue[:n])
	return queue[n:]
}

// Pending reports whether the end or failure with an id has yet to be delivered.
func (b *Backlog) Pending(id string) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	e := b.byID[id]
	return e != nil && b.isPending(e)
}

// isPending needs the lock.
func (b *Backlog) isPending(e *entry) bool {
	return len(b.pending) > 0 && e.ticket >= b.pending[0].ticket
}

// Get returns a copy of the record with an id if it is pending or was delivered lately, and else nil.
func (b *Backlog) Get(id string) *uplinkv1.Record {
	b.mu.Lock()
	e := b.byID[id]
	b.mu.Unlock()
	if e == nil {
		return nil
	}
	return e.record()
}

// WithKey returns the ids of the matches that Get knows, and that have a key.
func (b *Backlog) WithKey(key Key) (ids []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, queue := range [][]*entry{b.delivered, b.pending} {
		for _, e := range queue {
			if slices.Contains(e.keys, key) {
				ids = append(ids, e.id)
			}
		}
	}
	return ids
}

// unsafe returns the pending entries that a kill would lose. It needs the lock.
func (b *Backlog) unsafe() []*entry {
	first, _ := slices.BinarySearchFunc(b.pending, b.safe()+1, func(e *entry, t Ticket) int { return cmp.Compare(e.ticket, t) })
	return b.pending[first:]
}
