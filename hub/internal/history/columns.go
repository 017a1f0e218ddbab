package history

import (
	"encoding/base64"
	"encoding/binary"
	"math"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

const (
	// maxColumnBytes is over the limit of every name in Kubernetes, and keeps an index entry within PostgreSQL's.
	maxColumnBytes = 256
	// clockAllowance is how far ahead of the hub's clock an end may be listed.
	clockAllowance = time.Minute
)

// plain returns text as both databases take it in a column. A row's record keeps it as it was.
func plain(text string) string {
	return strings.ToValidUTF8(strings.ReplaceAll(text[:min(len(text), maxColumnBytes)], "\x00", "\uFFFD"), "\uFFFD")
}

// nanos returns a time as a column has it, which is between the years 1970 and 2262.
func nanos(at *timestamppb.Timestamp) int64 {
	const lastSecond = math.MaxInt64/int64(time.Second) - 1
	if at.GetSeconds() < 0 {
		return 0
	}
	return min(at.GetSeconds(), lastSecond)*int64(time.Second) + int64(min(max(at.GetNanos(), 0), 999_999_999))
}

func exitCode(end *hubv1.End) any {
	if end.ExitCode == nil {
		return nil
	}
	return int64(end.GetExitCode())
}

// encode is for messages that are made of prepared or stored ones, which cannot fail.
func encode(m proto.Message) []byte {
	record, _ := proto.Marshal(m)
	return record
}

// decodeMatch makes what it can of a damaged record, which must not block those behind it.
func decodeMatch(id string, record []byte) *hubv1.Match {
	m := &hubv1.Match{}
	if proto.Unmarshal(record, m) != nil || m.GetId() != id || m.GetState() != hubv1.Match_RUNNING && m.GetEnd() == nil {
		return &hubv1.Match{Id: id, State: hubv1.Match_ENDED, End: damagedEnd()}
	}
	return m
}

// decodeFailure is decodeMatch for a failure.
func decodeFailure(id string, record []byte) *hubv1.Failure {
	f := &hubv1.Failure{}
	if proto.Unmarshal(record, f) != nil || f.GetId() != id || f.GetEnd() == nil {
		return &hubv1.Failure{Id: id, End: damagedEnd()}
	}
	return f
}

func damagedEnd() *hubv1.End {
	return &hubv1.End{Cause: hubv1.End_UNKNOWN, Message: "Its record in the history is damaged."}
}

// place is where an ended match or a failure stands in a list.
type place struct{ at, seq int64 }

// top is before every place, since lists begin with the latest.
var top = place{math.MaxInt64, math.MaxInt64}

// placeOf keeps a cluster whose clock is ahead from holding the top of every list.
func placeOf(at *timestamppb.Timestamp, seq int64) place {
	return place{at: min(nanos(at), seq+int64(clockAllowance)), seq: seq}
}

func (p place) token() string {
	return base64.RawURLEncoding.EncodeToString(binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, uint64(p.at)), uint64(p.seq)))
}

func parsePlace(token string) (place, error) {
	if token == "" {
		return top, nil
	}
	raw, err := base64.RawURLEncoding.DecodeString(token)
	if err != nil || len(raw) != 16 {
		return place{}, ErrBadToken
	}
	return place{at: int64(binary.BigEndian.Uint64(raw)), seq: int64(binary.BigEndian.Uint64(raw[8:]))}, nil
}
