package backlog

import (
	"cmp"
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/regatta-dev/regatta/internal/match"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
	uplinkv1 "github.com/regatta-dev/regatta/proto/regatta/uplink/v1"
)

// entry is a record in the queue. It is kept encoded, which takes a fraction of the memory, and never changes.
type entry struct {
	ticket  Ticket
	id      string
	keys    []Key
	encoded []byte
	added   time.Time
}

func newEntry(record *uplinkv1.Record, now time.Time) (*entry, error) {
	encoded, err := proto.Marshal(record)
	if err != nil {
		return nil, fmt.Errorf("encode a record: %w", err)
	}
	if len(encoded) > MaxRecordBytes {
		return nil, fmt.Errorf("a record has %d bytes, and the limit is %d", len(encoded), MaxRecordBytes)
	}
	return &entry{id: IDOf(record), keys: KeysOfMatch(record.GetMatch()), encoded: encoded, added: now}, nil
}

func (e *entry) record() *uplinkv1.Record {
	record := &uplinkv1.Record{}
	_ = proto.Unmarshal(e.encoded, record) // newEntry encoded it
	return record
}

// IDOf returns the id of a match, a failure or a count of drops.
func IDOf(record *uplinkv1.Record) string {
	return cmp.Or(record.GetMatch().GetId(), record.GetFailure().GetId(), record.GetDropped().GetId())
}

// EndOf returns the end in a record of an ended match or a failure, and nil for any other.
func EndOf(record *uplinkv1.Record) *hubv1.End {
	return cmp.Or(record.GetMatch().GetEnd(), record.GetFailure().GetEnd())
}

// fillsIn reports whether the history would learn from a record, once it has a known one with the same id.
func fillsIn(record, known *uplinkv1.Record) bool {
	end, was := EndOf(record), EndOf(known)
	if end == nil || was == nil {
		return record.GetDropped().GetCount() > known.GetDropped().GetCount()
	}
	return corrects(record, known) || was.ExitCode == nil && end.ExitCode != nil || was.GetLogTail() == "" && end.GetLogTail() != ""
}

func corrects(record, known *uplinkv1.Record) bool {
	return match.Corrects(EndOf(known).GetCause(), EndOf(record).GetCause())
}
