package history

import (
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
	uplinkv1 "github.com/regatta-dev/regatta/proto/regatta/uplink/v1"
)

// The kinds of event.
const (
	startedEvent = "started"
	endedEvent   = "ended"
	droppedEvent = "dropped"
)

// runningShare keeps a cluster that ends no match from filling the history: its running ones get a quarter of the cap.
// PostgreSQL has no cap, so there it is a quarter of the default.
const runningShare = 4

// ref names a row. Its cluster is the one that sent the record, so no cluster can reach another's rows.
type ref struct{ cluster, id string }

// The rows, as a batch sees them. A match's first is the sequence number at which its cluster first reported it.
type (
	runningRow struct {
		first  int64
		record []byte
		match  *hubv1.Match // nil in a stored row, since it is seldom needed
	}
	endedRow struct {
		place
		first  int64
		record []byte
		match  *hubv1.Match
	}
	failureRow struct {
		place
		failure *hubv1.Failure
	}
	dropRow struct{ seq, dropped int64 }
	event   struct {
		ref
		kind         string
		seq, dropped int64
	}
)

// table has the stored rows that a batch's records are about, and what the batch makes of them.
type table[Row any] struct {
	stored map[ref]*Row
	// changed has nil for a row that is removed.
	changed map[ref]*Row
}

func newTable[Row any]() table[Row] {
	return table[Row]{stored: map[ref]*Row{}, changed: map[ref]*Row{}}
}

func (t table[Row]) get(r ref) *Row {
	if row, ok := t.changed[r]; ok {
		return row
	}
	return t.stored[r]
}

// batch decides what records change. It reads and writes nothing.
type batch struct {
	head        *head
	hidePlayers bool
	// trimmed has the time of each cluster's latest end that is gone, and taken the sequence numbers that restored records cannot have.
	trimmed map[string]int64
	taken   map[int64]bool
	// The records of a cluster's running matches took runningBytes, and have grown by so many. They may take runningLimit.
	runningBytes, grown map[string]int64
	runningLimit        int64

	running  table[runningRow]
	ended    table[endedRow]
	failures table[failureRow]
	drops    table[dropRow]
	events   []event
}

func newBatch(at *head, cfg Config) *batch {
	return &batch{
		head: at, hidePlayers: cfg.HidePlayers, trimmed: map[string]int64{}, taken: map[int64]bool{},
		runningBytes: map[string]int64{}, grown: map[string]int64{}, runningLimit: cfg.MaxBytes / runningShare,
		running: newTable[runningRow](), ended: newTable[endedRow](), failures: newTable[failureRow](), drops: newTable[dropRow](),
	}
}

// add takes in a prepared record, and notes in news what is new in it.
func (b *batch) add(it item, news *Stored) {
	switch kind := it.record.GetKind().(type) {
	case *uplinkv1.Record_Match:
		if kind.Match.GetState() == hubv1.Match_RUNNING {
			b.addStart(it, kind.Match, news)
		} else {
			b.addEnd(it, kind.Match, news)
		}
	case *uplinkv1.Record_Failure:
		b.addFailure(it, kind.Failure, news)
	case *uplinkv1.Record_Lost:
		b.addLost(it, kind.Lost, news)
	case *uplinkv1.Record_Dropped:
		b.addDropped(it.cluster, kind.Dropped, news)
	}
}

func (b *batch) announce(kind string, r ref, dropped int64) (seq int64) {
	seq = b.head.next()
	b.events = append(b.events, event{ref: r, kind: kind, seq: seq, dropped: dropped})
	return seq
}

func (b *batch) addStart(it item, m *hubv1.Match, news *Stored) {
	switch r, size := (ref{it.cluster, m.GetId()}), int64(len(it.encoded)); {
	case b.running.get(r) != nil || b.ended.get(r) != nil:
	case b.runningBytes[r.cluster]+b.grown[r.cluster]+size > b.runningLimit: // its end will stand for both
		news.Surplus++
	default:
		b.running.changed[r] = &runningRow{first: b.announce(startedEvent, r, 0), record: it.encoded, match: m}
		b.grown[r.cluster] += size
	}
}

func (b *batch) addEnd(it item, m *hubv1.Match, news *Stored) {
	r := ref{it.cluster, m.GetId()}
	switch running, over := b.running.get(r), b.ended.get(r); {
	case over != nil:
		if m = amendedMatch(over.match, m); m != nil {
			b.putEnd(b.ownRecord(it.cluster, m), over.first, b.announce(endedEvent, r, 0))
		}
		return
	case running != nil:
		b.running.changed[r] = nil
		b.grown[r.cluster] -= int64(len(running.record))
		b.putEnd(it, running.first, b.announce(endedEvent, r, 0))
	case it.restoredSeq != 0: // it is no news to a watch
		seq := b.seqFor(it)
		b.putEnd(it, seq, seq)
	case b.isExpired(it.cluster, m.GetEndedAt()):
		news.Expired++
		return
	default:
		first := b.announce(startedEvent, r, 0)
		b.putEnd(it, first, b.announce(endedEvent, r, 0))
	}
	news.Ended = append(news.Ended, m)
}

// ownRecord prepares an end that the batch has made of a stored match, which may be from before players were left out.
func (b *batch) ownRecord(cluster string, m *hubv1.Match) item {
	it := item{cluster: cluster, record: &uplinkv1.Record{Kind: &uplinkv1.Record_Match{Match: m}}}
	it.prepare(b.hidePlayers, timestamppb.New(time.Unix(0, b.head.now)))
	return it
}

func (b *batch) putEnd(it item, first, seq int64) {
	m := it.record.GetMatch()
	r, at := ref{it.cluster, m.GetId()}, placeOf(m.GetEndedAt(), seq)
	b.ended.changed[r] = &endedRow{place: at, first: first, record: it.encoded, match: m}
	if failure := failureOf(m); failure != nil {
		b.failures.changed[r] = &failureRow{place: at, failure: failure}
	}
}

// isExpired reports whether an end may be one that was stored, counted and trimmed. It compares
// the cluster's clock only with itself.
func (b *batch) isExpired(cluster string, at *timestamppb.Timestamp) bool {
	through, ok := b.trimmed[cluster]
	return ok && nanos(at) <= through
}

// seqFor lets a restored record keep its age, where it can.
func (b *batch) seqFor(it item) int64 {
	if it.restoredSeq == 0 || it.restoredSeq >= b.head.now || b.taken[it.restoredSeq] {
		return b.head.next()
	}
	b.taken[it.restoredSeq] = true
	b.head.seq = max(b.head.seq, it.restoredSeq)
	return it.restoredSeq
}

func (b *batch) addLost(it item, lost *uplinkv1.Lost, news *Stored) {
	row := b.running.get(ref{it.cluster, lost.GetMatchId()})
	if row == nil {
		return
	}
	m := row.match
	if m == nil {
		m = decodeMatch(lost.GetMatchId(), row.record)
	}
	message := "Its cluster no longer knows of it, and the record of its end was lost."
	if it.abandoned {
		message = "Its cluster was removed from the hub while it ran."
	}
	m = asLost(m, lost.GetNoticedAt(), message)
	b.addEnd(b.ownRecord(it.cluster, m), m, news)
	news.Lost++
}

func (b *batch) addFailure(it item, f *hubv1.Failure, news *Stored) {
	r := ref{it.cluster, f.GetId()}
	switch first := b.failures.get(r); {
	case first != nil:
		if f = amendedFailure(first.failure, f); f != nil {
			b.failures.changed[r] = &failureRow{place: placeOf(f.GetFailedAt(), first.seq), failure: f}
		}
	case it.restoredSeq == 0 && b.isExpired(it.cluster, f.GetFailedAt()):
		news.Expired++
	default:
		b.failures.changed[r] = &failureRow{place: placeOf(f.GetFailedAt(), b.seqFor(it)), failure: f}
		news.Failures = append(news.Failures, f)
	}
}

func (b *batch) addDropped(cluster string, dropped *uplinkv1.Dropped, news *Stored) {
	r, more := ref{cluster, dropped.GetId()}, dropped.GetCount()
	if before := b.drops.get(r); before != nil {
		more -= before.dropped
	}
	if more > 0 {
		b.drops.changed[r] = &dropRow{seq: b.announce(droppedEvent, r, more), dropped: dropped.GetCount()}
		news.Dropped += more
	}
}
