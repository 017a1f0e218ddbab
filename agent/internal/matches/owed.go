package matches

import (
	"slices"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/regatta-dev/regatta/agent/internal/matches/backlog"
	uplinkv1 "github.com/regatta-dev/regatta/proto/regatta/uplink/v1"
)

// The history is owed a word on an id when it may be wrong about it. The word is made as it is
// sent: a start if the match runs, the end if a server tells of one, and else Lost. So what is
// owed takes no room in the backlog, is never saved, and is never dropped.

// owe needs the lock.
func (x *index) owe(id string) {
	if x.backlog != nil {
		x.owed[id] = struct{}{}
		x.news.Notify()
	}
}

// secureOwed moves a version's ends that are still owed to the backlog, since the next may not tell of them. It needs the lock.
func (x *index) secureOwed(e *entry) backlog.Ticket {
	isOwed := func(id string) bool {
		_, owed := x.owed[id]
		return owed
	}
	if !slices.ContainsFunc(e.ended, isOwed) {
		return 0
	}
	return x.add(slices.DeleteFunc(e.ends(), func(record *uplinkv1.Record) bool { return !isOwed(backlog.IDOf(record)) })...)
}

// words is a batch of what is owed.
type words struct {
	records []*uplinkv1.Record
	// ids has those of the records, and any that needed none.
	ids  []string
	more bool
}

// nextWords returns as much as fits in room. It stays owed until paid.
func (x *index) nextWords(room backlog.Size) (w words) {
	x.lock()
	defer x.mu.Unlock()
	for id := range x.owed {
		if record := x.wordOn(id); record != nil {
			room.Records, room.Bytes = room.Records-1, room.Bytes-proto.Size(record)
			if room.Records < 0 || room.Bytes < 0 {
				w.more = true
				break
			}
			w.records = append(w.records, record)
		}
		w.ids = append(w.ids, id)
	}
	slices.SortFunc(w.records, func(a, b *uplinkv1.Record) int {
		return a.GetMatch().GetStartedAt().AsTime().Compare(b.GetMatch().GetStartedAt().AsTime())
	})
	return w
}

// wordOn returns nil if the backlog has the word. It needs the lock.
func (x *index) wordOn(id string) *uplinkv1.Record {
	e := x.entries[x.byID[id]]
	switch {
	case x.backlog.Pending(id):
		return nil
	case e != nil && e.running == id:
		return e.recordsOf(e.match())[0]
	}
	if delivered := x.backlog.Get(id); delivered != nil {
		return delivered
	}
	if e != nil {
		return e.end(id)
	}
	return &uplinkv1.Record{Kind: &uplinkv1.Record_Lost{Lost: &uplinkv1.Lost{MatchId: id, NoticedAt: timestamppb.Now()}}}
}

func (x *index) paid(w words) {
	x.lock()
	defer x.mu.Unlock()
	for _, id := range w.ids {
		delete(x.owed, id)
	}
}

// knowsAll reports whether the word on none of the ids would be Lost.
func (x *index) knowsAll(ids map[string]bool) bool {
	x.lock()
	defer x.mu.Unlock()
	for id := range ids {
		if x.byID[id] == "" && x.backlog.Get(id) == nil {
			return false
		}
	}
	return true
}

// compare owes a word on each match that runs either here or in the history, but not in both.
func (x *index) compare(inHistory map[string]bool) {
	x.lock()
	defer x.mu.Unlock()
	for _, e := range x.entries {
		if e.running != "" && !inHistory[e.running] {
			x.owe(e.running)
		}
	}
	for id := range inHistory {
		if e := x.entries[x.byID[id]]; e != nil && e.running == id {
			delete(x.owed, id)
		} else {
			x.owe(id)
		}
	}
}

// forgive is for a hub with no history, which has no use for starts, and would count an earlier leader's ends again.
func (x *index) forgive() {
	x.lock()
	defer x.mu.Unlock()
	clear(x.owed)
}
