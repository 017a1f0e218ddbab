package ledger

import (
	"context"
	"crypto/rand"
	"slices"
)

const (
	// maxTellers bounds a record's size.
	maxTellers = 8
	// nameLength gives 60 random bits, to tell apart the calls of one id.
	nameLength = 12
)

// MayTell reports whether this call may give the record's server to its caller.
// If so, no other call can have that server taken back.
func (e *Entry) MayTell() bool {
	return e.seen.Answered && (len(e.seen.Tellers) == 0 || slices.Contains(e.seen.Tellers, e.name))
}

// Answer returns the record that this call must swap in before it MayTell.
func (e *Entry) Answer() Record {
	if e.name == "" {
		e.name = rand.Text()[:nameLength]
	}
	record := e.seen.Record
	record.Answered, record.Tellers = true, append(slices.Clip(record.Tellers), e.name)
	if len(record.Tellers) > maxTellers {
		record.Tellers = nil
	}
	return record
}

// Withdraw says that this call will not tell its caller after all.
func (e *Entry) Withdraw(ctx context.Context) {
	for e.err == nil && slices.Contains(e.seen.Tellers, e.name) {
		_, _ = e.Swap(ctx, e.seen.without(e.name), false) // only a new id needs room, so this cannot fail
	}
}

// without takes a call off the tellers. If it was the last, nobody was told, and the id is free.
func (r Record) without(call string) Record {
	switch i := slices.Index(r.Tellers, call); {
	case i < 0:
	case len(r.Tellers) == 1:
		return Record{}
	default:
		r.Tellers = slices.Concat(r.Tellers[:i], r.Tellers[i+1:])
	}
	return r
}
