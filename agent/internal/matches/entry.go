package matches

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	"github.com/regatta-dev/regatta/agent/internal/gameserver"
	"github.com/regatta-dev/regatta/agent/internal/matches/backlog"
	"github.com/regatta-dev/regatta/agent/internal/matchlog"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
	uplinkv1 "github.com/regatta-dev/regatta/proto/regatta/uplink/v1"
)

// entry is what the index keeps of one version of a server. Records are made from the
// server when they are wanted. Once in the index it never changes, so lookups need no lock.
type entry struct {
	server *agonesv1.GameServer
	build  string

	// running is the id of the running match, or "".
	running   string
	startedAt time.Time
	// ended has the ids of the ends and the failure that the server tells of.
	ended []string

	// listedKeys follows the list of players, which changes far more often than the rest of the running match.
	runningKeys, listedKeys, endedKeys []backlog.Key

	// amended is the last end that the server's Pod added to. Once podGone, it has no more to add.
	amended *hubv1.End
	podGone bool

	// ticket is that of the last record that this server put in the backlog.
	ticket backlog.Ticket
}

// readRunning fills in what the entry says of the running match.
func (e *entry) readRunning() {
	m := matchlog.Running(e.server)
	e.running, e.startedAt, e.runningKeys = m.GetId(), m.GetStartedAt().AsTime(), backlog.KeysOfMatch(m)
}

// readEnds fills in what the entry says of the server's ends.
func (e *entry) readEnds(ends []*uplinkv1.Record) {
	e.ended, e.endedKeys = nil, nil
	for _, record := range ends {
		e.ended = append(e.ended, backlog.IDOf(record))
		e.endedKeys = append(e.endedKeys, backlog.KeysOfMatch(record.GetMatch())...)
	}
}

func (e *entry) tellsOf(id string) bool { return id == e.running || slices.Contains(e.ended, id) }

// match returns the running match. There must be one.
func (e *entry) match() *hubv1.Match {
	m := matchlog.Running(e.server)
	m.Build = e.build
	return m
}

// ends returns the server's ended matches, oldest first, and then its failure.
func (e *entry) ends() []*uplinkv1.Record {
	records := e.recordsOf(matchlog.Ended(e.server)...)
	if failure := matchlog.Failure(e.server); failure != nil {
		records = append(records, e.recordOf(failure))
	}
	return records
}

// end returns the one of ends with an id, or nil.
func (e *entry) end(id string) *uplinkv1.Record {
	for _, record := range e.ends() {
		if backlog.IDOf(record) == id {
			return record
		}
	}
	return nil
}

func (e *entry) recordsOf(matches ...*hubv1.Match) (records []*uplinkv1.Record) {
	for _, m := range matches {
		m.Build = e.build
		records = append(records, &uplinkv1.Record{Kind: &uplinkv1.Record_Match{Match: m}})
	}
	return records
}

func (e *entry) recordOf(failure *hubv1.Failure) *uplinkv1.Record {
	failure.Build = e.build
	return &uplinkv1.Record{Kind: &uplinkv1.Record_Failure{Failure: failure}}
}

// amendedBy returns the record with which the server ended, if its Pod has more to tell of that, and else nil.
func (e *entry) amendedBy(pod *corev1.Pod) *uplinkv1.Record {
	switch m, failure := gameserver.Amend(e.server, pod); {
	case m != nil:
		return e.recordsOf(m)[0]
	case failure != nil:
		return e.recordOf(failure)
	default:
		return nil
	}
}
