package backlog

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"
	"google.golang.org/protobuf/proto"

	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
	uplinkv1 "github.com/regatta-dev/regatta/proto/regatta/uplink/v1"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var (
	roomy = Size{MaxRecords, MaxBytes}
	epoch = time.Unix(0, 0)
)

func endedBy(id string, end *hubv1.End) *uplinkv1.Record {
	return &uplinkv1.Record{Kind: &uplinkv1.Record_Match{Match: &hubv1.Match{Id: id, RequestId: "for-" + id, State: hubv1.Match_ENDED, End: end}}}
}

func ended(id string) *uplinkv1.Record { return endedBy(id, &hubv1.End{Cause: hubv1.End_FINISHED}) }

// sized returns an end that takes a little more than so many bytes.
func sized(id string, bytes int) *uplinkv1.Record {
	return endedBy(id, &hubv1.End{Cause: hubv1.End_CRASHED, LogTail: strings.Repeat("x", bytes)})
}

// names returns each record's id, or its count of drops.
func names(records []*uplinkv1.Record) string {
	var all []string
	for _, r := range records {
		if r.GetDropped() != nil {
			all = append(all, fmt.Sprint("dropped:", r.GetDropped().GetCount()))
		} else {
			all = append(all, IDOf(r))
		}
	}
	return strings.Join(all, " ")
}

func TestWhatABacklogKeeps(t *testing.T) {
	unknown, unhealthy := &hubv1.End{Cause: hubv1.End_UNKNOWN}, &hubv1.End{Cause: hubv1.End_UNHEALTHY}
	exited := &hubv1.End{Cause: hubv1.End_UNHEALTHY, ExitCode: proto.Int32(0)}
	type records = []*uplinkv1.Record
	for name, tc := range map[string]struct {
		limit Size
		add   records
		want  string
	}{
		"records keep their order":           {roomy, records{ended("b"), ended("a")}, "b a"},
		"a repeat is left out":               {roomy, records{ended("a"), ended("a")}, "a"},
		"an exit code follows its end":       {roomy, records{endedBy("a", unhealthy), endedBy("a", exited)}, "a a"},
		"so does a log tail":                 {roomy, records{endedBy("a", unhealthy), sized("a", 1)}, "a a"},
		"so does a cause that was not known": {roomy, records{endedBy("a", unknown), ended("a")}, "a a"},
		"an end that says less is left out":  {roomy, records{endedBy("a", exited), endedBy("a", unknown)}, "a"},
		"beyond the count the newest drop":   {Size{1, MaxBytes}, records{ended("a"), ended("b"), ended("c")}, "dropped:2 a"},
		"beyond the bytes a small one fits":  {Size{9, 1000}, records{sized("a", 600), sized("b", 600), ended("c")}, "dropped:1 a c"},
		"an amendment with no room is no drop": {
			Size{1, MaxBytes}, records{endedBy("a", unhealthy), endedBy("a", exited)}, "a",
		},
		"unless it has the true cause":                 {Size{1, MaxBytes}, records{endedBy("a", unknown), ended("a")}, "dropped:1 a"},
		"a record that no call could carry is dropped": {roomy, records{sized("a", MaxRecordBytes)}, "dropped:1"},
		"so is one that cannot be encoded":             {roomy, records{endedBy("a", &hubv1.End{Message: "\xff"})}, "dropped:1"},
	} {
		t.Run(name, func(t *testing.T) {
			b := New(tc.limit)
			for _, record := range tc.add {
				b.Add(record, epoch)
			}
			if got := names(b.Next(roomy).Records); got != tc.want {
				t.Errorf("got %q, want %q", got, tc.want)
			}
		})
	}
}

func TestBatchesKeepToTheirBoundsAndMakeTheirTicketsSafe(t *testing.T) {
	b := New(roomy)
	var tickets []Ticket
	for _, record := range []*uplinkv1.Record{ended("a"), ended("b"), sized("c", 600), sized("d", 2000), ended("e")} {
		tickets = append(tickets, b.Add(record, epoch))
	}
	var got []string
	for taken, more := 0, true; more; {
		batch := b.Next(Size{2, 1000})
		if b.Safe(tickets[taken]) {
			t.Errorf("%s is safe before its acknowledgement", names(batch.Records))
		}
		b.Acknowledge(batch, 0, epoch)
		got, taken, more = append(got, names(batch.Records)), taken+len(batch.Records), batch.More
		if !b.Safe(tickets[taken-1]) {
			t.Errorf("%s is not safe after its acknowledgement", names(batch.Records))
		}
	}
	if diff := cmp.Diff([]string{"a b", "c", "d", "e"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestARefusedRecordIsSafeOnlyOnceItsDropIsDelivered(t *testing.T) {
	b := New(roomy)
	ticket := b.Add(ended("a"), epoch)
	b.Acknowledge(b.Next(roomy), 1, epoch)
	batch := b.Next(roomy)
	if got := names(batch.Records); b.Safe(ticket) || got != "dropped:1" {
		t.Fatalf("safe: %t, and the next batch is %q", b.Safe(ticket), got)
	}
	b.Acknowledge(batch, 0, epoch)
	if got := names(b.Next(roomy).Records); !b.Safe(ticket) || got != "" {
		t.Errorf("safe: %t, and the next batch is %q", b.Safe(ticket), got)
	}
}

func TestOnlyTheLatestDeliveredRecordsAreStillFound(t *testing.T) {
	b := New(Size{2 * memoryShare, MaxBytes})
	for _, id := range []string{"a", "b", "c"} {
		b.Add(ended(id), epoch)
	}
	b.Acknowledge(b.Next(roomy), 0, epoch)
	b.Add(ended("d"), epoch)
	for id, want := range map[string]struct{ found, pending bool }{"a": {}, "b": {found: true}, "c": {found: true}, "d": {true, true}} {
		byID, byRequest := b.Get(id) != nil, len(b.WithKey(KeyOf("for-"+id))) == 1
		if byID != want.found || byRequest != want.found || b.Pending(id) != want.pending {
			t.Errorf("%s: by id %t, by request %t, pending %t; want %+v", id, byID, byRequest, b.Pending(id), want)
		}
	}
}
