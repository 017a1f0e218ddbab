package history

import (
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/regatta-dev/regatta/internal/match"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
	uplinkv1 "github.com/regatta-dev/regatta/proto/regatta/uplink/v1"
)

const (
	// maxDropID and maxDropped keep a count's id in an index, and its sums from overflowing.
	maxDropID  = 256
	maxDropped = 1 << 40
)

// item is a record, and the cluster that it is from.
type item struct {
	cluster string
	record  *uplinkv1.Record
	// encoded is the record's match or failure, once it has been prepared.
	encoded []byte
	// restoredSeq is the sequence number that the record had in a backup, if it is from one.
	restoredSeq int64
	// abandoned marks the hub's own record of a lost match, whose cluster has been removed.
	abandoned bool
}

// prepare puts a record in the form in which it is stored, and reports whether it can be. Encoding
// is slow, so callers do this before they queue for the writer. It fails for text that is not UTF-8.
func (it *item) prepare(hidePlayers bool, now *timestamppb.Timestamp) bool {
	var err error
	switch kind := it.record.GetKind().(type) {
	case *uplinkv1.Record_Match:
		m := kind.Match
		switch {
		case !match.IsID(m.GetId()):
			return false
		case m.GetState() == hubv1.Match_RUNNING:
			asStarted(m)
		case m.GetState() == hubv1.Match_ENDED:
			m.End, m.EndedAt = completed(m.GetEnd(), m.GetEndedAt(), now)
		default:
			return false
		}
		if m.Cluster = it.cluster; hidePlayers {
			match.HidePlayers(m)
		}
		it.encoded, err = proto.Marshal(m)
		return err == nil
	case *uplinkv1.Record_Failure:
		f := kind.Failure
		if !match.IsFailureID(f.GetId()) {
			return false
		}
		f.Cluster = it.cluster
		f.End, f.FailedAt = completed(f.GetEnd(), f.GetFailedAt(), now)
		it.encoded, err = proto.Marshal(f)
		return err == nil
	case *uplinkv1.Record_Lost:
		return match.IsID(kind.Lost.GetMatchId())
	case *uplinkv1.Record_Dropped:
		id, count := kind.Dropped.GetId(), kind.Dropped.GetCount()
		return id != "" && len(id) <= maxDropID && id == plain(id) && count >= 0 && count <= maxDropped
	default:
		return false
	}
}

// completed gives an end the cause and the time that it may lack.
func completed(end *hubv1.End, at, now *timestamppb.Timestamp) (*hubv1.End, *timestamppb.Timestamp) {
	if end == nil {
		end = &hubv1.End{}
	}
	if end.GetCause() == hubv1.End_CAUSE_UNSPECIFIED {
		end.Cause = hubv1.End_UNKNOWN
	}
	if !at.IsValid() {
		at = now
	}
	return end, at
}

// amendedEnd returns the first end with what only the second knows, or nil if that is nothing.
func amendedEnd(first, second *hubv1.End) *hubv1.End {
	end := proto.CloneOf(first)
	if match.Corrects(first.GetCause(), second.GetCause()) {
		end.Cause, end.Message = second.GetCause(), second.GetMessage()
	}
	if end.GetLogTail() == "" {
		end.LogTail = second.GetLogTail()
	}
	if end.ExitCode == nil {
		end.ExitCode = second.ExitCode
	}
	if proto.Equal(end, first) {
		return nil
	}
	return end
}

// amendedMatch returns what a second end makes of an ended match, or nil if it changes nothing.
func amendedMatch(first, second *hubv1.Match) *hubv1.Match {
	end := amendedEnd(first.GetEnd(), second.GetEnd())
	if end == nil {
		return nil
	}
	if first.GetEnd().GetCause() == hubv1.End_UNKNOWN && end.GetCause() != hubv1.End_UNKNOWN {
		first = second // the first was only the start, and a guess at the time
	}
	m := proto.CloneOf(first)
	m.End = end
	return m
}

// amendedFailure is amendedMatch for a failure outside a match.
func amendedFailure(first, second *hubv1.Failure) *hubv1.Failure {
	end := amendedEnd(first.GetEnd(), second.GetEnd())
	if end == nil {
		return nil
	}
	f := proto.CloneOf(first)
	f.End = end
	return f
}

// asLost returns a running match as ended, for a cause that nobody knows.
func asLost(running *hubv1.Match, at *timestamppb.Timestamp, message string) *hubv1.Match {
	m := proto.CloneOf(running)
	m.State, m.EndedAt, m.End = hubv1.Match_ENDED, at, &hubv1.End{Cause: hubv1.End_UNKNOWN, Message: message}
	return m
}

// asStarted makes a match look as it did while it ran.
func asStarted(m *hubv1.Match) { m.State, m.EndedAt, m.End = hubv1.Match_RUNNING, nil, nil }

// failureOf returns nil unless a match ended with the failure of its server.
func failureOf(m *hubv1.Match) *hubv1.Failure {
	if !match.IsFailure(m.GetEnd().GetCause()) {
		return nil
	}
	return &hubv1.Failure{
		Id: m.GetId(), Stage: hubv1.Failure_IN_MATCH, Namespace: m.GetNamespace(), Fleet: m.GetFleet(), Build: m.GetBuild(), Image: m.GetImage(),
		Cluster: m.GetCluster(), GameServerName: m.GetGameServerName(), NodeName: m.GetNodeName(), FailedAt: m.GetEndedAt(), End: m.GetEnd(),
	}
}
