// Package ledger makes one request id give one answer, and finds the servers
// that were allocated for nobody.
//
// An id's record names at most one attempt. Every change to it is a
// compare-and-swap, and a call gives a server to its caller only after a swap
// that marks the attempt answered and names that call as one of its tellers. So
// an attempt that was swapped out unanswered, or that every teller withdrew from,
// can never be answered, by any replica: that is the proof that a take-back needs.
package ledger

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/regatta-dev/regatta/hub/internal/store"
)

// ErrFull says that etcd is away or full, and that memory holds as many ids as it may.
var ErrFull = errors.New("too many request ids are held in memory while etcd is away")

// Attempt is one try of one request in one cluster.
type Attempt struct {
	// Token is random, so that an id that is used again after its record has
	// gone can neither get nor take back the earlier server.
	Token     string `json:"token"`
	Cluster   string `json:"cluster"`
	Namespace string `json:"namespace"`
	// Fleet is the one fleet that the attempt is held to, if there is one.
	Fleet string `json:"fleet,omitempty"`
	// Deadline is when the last replica that is working on it gives up.
	Deadline time.Time `json:"deadline"`
	// Shared says that it was sent twice. One call then cannot know that it holds no server.
	Shared bool `json:"shared,omitempty"`
}

// Record is the state of a request id. The zero value is that of an unused id.
type Record struct {
	// Hash tells a repeat from another request with the same id.
	Hash     string  `json:"hash"`
	Attempt  Attempt `json:"attempt"`
	Answered bool    `json:"answered,omitempty"`
	// Tellers are the calls that may have given the answer to their callers. An
	// answer with none stands for good, and any call may give it.
	Tellers []string `json:"tellers,omitempty"`
}

// Used reports whether the record names an attempt.
func (r Record) Used() bool { return r.Attempt.Token != "" }

// versioned is a record as it was read. An unused id has revision 0.
type versioned struct {
	Record
	revision int64
}

// change is one compare-and-swap.
type change struct {
	key  string
	from versioned
	to   Record
	// abandon says that from's attempt may hold a server, which must be taken back.
	abandon bool
}

// unsettled is an attempt that may hold a server that nobody has been given.
type unsettled struct {
	Attempt Attempt `json:"attempt"`
	// Request is the key of the record that names the attempt. It is empty once
	// the attempt is abandoned, which is the proof that it was never answered.
	Request string `json:"request,omitempty"`
}

// book is a place to keep records. Each swap also keeps the unsettled attempts.
type book interface {
	get(ctx context.Context, key string) (versioned, error)
	// swap returns the record as it is afterwards, whoever wrote it.
	swap(ctx context.Context, c change) (now versioned, swapped bool, err error)
	unsettled(ctx context.Context) ([]unsettled, error)
	settle(ctx context.Context, token string) error
}

// Options are a Ledger's parts.
type Options struct {
	Store *store.Store
	// Retention is how long an id is remembered after its last attempt.
	Retention time.Duration
	// Grace is how long past its deadline an unanswered attempt waits for a retry.
	Grace time.Duration
	// TakeBack asks the attempt's cluster to take its server back. After an
	// error it is called again, later.
	TakeBack func(context.Context, Attempt) error
	Log      *slog.Logger
}

// Ledger keeps records in etcd, and in memory while etcd is away or full.
type Ledger struct {
	opts   Options
	etcd   *etcdBook
	memory *memoryBook
	doubts doubts
	wake   chan struct{} // holds a value when an attempt has been abandoned
}

// New returns a Ledger, which takes nothing back until it is Run.
func New(opts Options) *Ledger {
	return &Ledger{
		opts:   opts,
		etcd:   newEtcdBook(opts.Store, opts.Retention),
		memory: newMemoryBook(opts.Retention),
		wake:   make(chan struct{}, 1),
	}
}

// Durable reports whether new ids are being kept in etcd.
func (l *Ledger) Durable() bool { return l.opts.Store.Health().State == store.Up }

// Entry is one call's hold on its id's record. It is not for concurrent use.
type Entry struct {
	ledger *Ledger
	book   book // nil for a request with no id, which shares its record with nobody
	key    string
	seen   versioned
	fresh  bool
	began  string // the token of the last attempt that this call began
	name   string // among the tellers; made when it is first needed
	err    error
}

// Entry returns the entry of an id, which may be empty. It reads nothing: most
// ids are new, and the first swap finds out those that are not.
func (l *Ledger) Entry(namespace, id string) *Entry {
	if id == "" {
		return &Entry{ledger: l, fresh: true}
	}
	sum := sha256.Sum256([]byte(id))
	e := &Entry{ledger: l, book: l.etcd, key: namespace + "/" + hex.EncodeToString(sum[:])}
	if l.opts.Store.Health().State == store.Away || l.memory.holds(e.key) {
		e.book = l.memory
	}
	return e
}

// Record returns the record as it was last seen.
func (e *Entry) Record() Record { return e.seen.Record }

// Err is set once etcd has failed to answer without being away, as in an election.
// The id may have an answer that cannot be read, so the call must end, and be repeated.
func (e *Entry) Err() error { return e.err }

// Unused reports whether the id is known to name no attempt. It reads the record
// unless this entry has read or swapped it before.
func (e *Entry) Unused(ctx context.Context) bool {
	for !e.fresh && e.err == nil {
		_, _ = e.try(ctx, func(ctx context.Context) (versioned, bool, error) { // a failure is kept in e.err
			now, err := e.book.get(ctx, e.key)
			return now, false, err
		})
	}
	return e.err == nil && !e.seen.Used()
}

// Swap replaces the record unless it has changed since it was seen; then it
// reports false, and Record or Err has the news. The zero Record frees the id. If
// the attempt that goes is not known to hold no server, it is taken back.
func (e *Entry) Swap(ctx context.Context, to Record, knownEmpty bool) (bool, error) {
	if e.err != nil {
		return false, nil
	}
	from := e.seen.Attempt
	c := change{key: e.key, from: e.seen, to: to}
	c.abandon = e.seen.Used() && from.Token != to.Attempt.Token && (from.Shared || !knownEmpty)
	if c.abandon {
		defer e.ledger.wakeSweeper()
	}
	if e.book == nil {
		if c.abandon {
			e.ledger.memory.abandon(from)
		}
		e.seen.Record = to
		return true, nil
	}
	book := e.book
	swapped, err := e.try(ctx, func(ctx context.Context) (versioned, bool, error) { return book.swap(ctx, c) })
	switch leftEtcd := e.book != book; {
	case swapped && to.Attempt.Token != from.Token:
		e.began = to.Attempt.Token
	case leftEtcd && c.from.Used():
		e.ledger.doubts.add(doubt{key: e.key, token: from.Token, call: e.name, began: from.Token == e.began})
	case e.err != nil && c.from.Used() && e.name != "": // an unanswered attempt is left for the repeat to find
		e.ledger.doubts.add(doubt{key: e.key, token: from.Token, call: e.name})
	}
	return swapped, err
}

// try runs one operation to its end even if the caller hangs up, so that its
// outcome is known. If etcd is away, or is full and has no answer for the id, the
// entry starts afresh in memory, and what it left in etcd is settled later.
func (e *Entry) try(ctx context.Context, operation func(context.Context) (versioned, bool, error)) (bool, error) {
	var now versioned
	var swapped, full bool
	var err error
	if ctx = context.WithoutCancel(ctx); e.book == e.ledger.memory {
		now, swapped, err = operation(ctx)
	} else {
		err = e.ledger.opts.Store.UnlessAway(ctx, func(ctx context.Context) (err error) {
			now, swapped, err = operation(ctx)
			if full = store.IsFull(err); full {
				now, err = e.ledger.etcd.getForGood(ctx, e.key)
			}
			return err
		})
	}
	switch {
	case errors.Is(err, ErrFull):
		return false, err
	case errors.Is(err, store.ErrAway), err == nil && full && !now.Answered:
		e.book, e.seen, e.fresh = e.ledger.memory, versioned{}, false
	case err != nil:
		e.err = fmt.Errorf("the hub's etcd is electing a leader, or is slow: %w", err)
	default:
		e.seen, e.fresh = now, true
	}
	return swapped, nil
}
