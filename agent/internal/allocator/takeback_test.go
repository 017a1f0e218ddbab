package allocator

import (
	"testing"
	"time"

	"github.com/regatta-dev/regatta/agent/internal/allocator/ledger"
)

func TestEveryTransitionOfARecord(t *testing.T) {
	const (
		barred, inherited, unreplied, replied = recordBarred, recordInherited, recordUnreplied, recordReplied
		revoked, kept, ended                  = recordRevoked, recordKept, recordEnded
	)
	before := [...]recordState{barred, inherited, unreplied, replied, revoked, kept, ended}
	for e, after := range map[event][len(before)]recordState{
		eventWritten:              {barred, unreplied, unreplied, replied, revoked, kept, ended},
		eventReplied:              {barred, inherited, replied, replied, revoked, kept, ended},
		eventNoRepeat:             {barred, inherited, revoked, replied, revoked, kept, ended},
		eventTakeBack:             {barred, revoked, revoked, revoked, revoked, kept, ended},
		eventTakeBackIfUnanswered: {barred, kept, revoked, revoked, revoked, kept, ended},
		eventAnswered:             {barred, kept, kept, kept, kept, kept, ended},
		eventJoined:               {barred, kept, kept, kept, kept, kept, ended},
		eventMatchEnded:           {barred, ended, ended, ended, ended, ended, ended},
	} {
		for i, state := range before {
			if got := state.after(e); got != after[i] {
				t.Errorf("state %d after event %d is %d, want %d", state, e, got, after[i])
			}
		}
	}
}

// second is a time in these tables, in which it is now second 100, and the term began at second 90.
func second(n int64) time.Time { return time.Unix(n, 0) }

func TestDecide(t *testing.T) {
	type h = ledger.Ledger
	waits := func(from origin, until int64) record {
		return record{state: recordUnreplied, origin: from, takeBackAt: second(until)}
	}
	for name, tc := range map[string]struct {
		ledger               h
		opener               record
		ready, unheard, last bool // the match is over; the sidecar is not flushed; the last leader opened it
		want                 step
		recheckAt            time.Time
	}{
		"a match that was answered is left alone": {opener: record{state: recordReplied}},
		"so is one that is about to be":           {opener: record{state: recordUnreplied, origin: originCluster}},

		"an id that gave up is sealed": {opener: waits(originCluster, 110), want: stepSeal},
		"then its proof is stored":     {ledger: h{Sealed: true}, opener: waits(originCluster, 110), want: stepStoreProof},
		"then it waits for a repeat": {
			ledger: h{Sealed: true, TakeBackAt: second(110)}, opener: waits(originCluster, 110), recheckAt: second(110),
		},
		"an attempt waits with no write":       {opener: waits(originHub, 110), recheckAt: second(110)},
		"with no repeat in time it is revoked": {opener: waits(originHub, 100), want: stepRevoke},
		"a revoked server is sealed first":     {opener: record{state: recordRevoked}, want: stepSeal},
		"and then taken back": {
			ledger: h{Sealed: true}, opener: record{state: recordRevoked}, want: stepTakeBackUnanswered,
		},
		"a request with no id needs no seal": {
			opener: record{state: recordRevoked, origin: originNone}, want: stepTakeBackUnanswered,
		},
		"a repeat has the seal removed": {
			ledger: h{Sealed: true, TakeBackAt: second(99)}, opener: record{state: recordUnreplied}, want: stepUnseal,
		},
		"a seal that proves nothing is removed": {
			ledger: h{Sealed: true}, opener: record{state: recordInherited}, want: stepUnseal,
		},
		"so is one on a server that was answered": {
			ledger: h{Sealed: true, TakeBackAt: second(99)}, opener: record{state: recordKept}, want: stepUnseal,
		},
		"a shared match is never taken back": {
			ledger: h{Shared: true, ConfirmBy: second(1)}, opener: record{state: recordRevoked},
		},

		"a game has until its deadline": {ledger: h{ConfirmBy: second(105)}, unheard: true, recheckAt: second(105)},
		"the earlier of two times is kept": {
			ledger: h{ConfirmBy: second(120)}, opener: waits(originHub, 110), recheckAt: second(110),
		},
		"a silent game is taken back": {
			ledger: h{ConfirmBy: second(100)}, opener: record{state: recordKept}, want: stepTakeBackUnconfirmed,
		},
		"one that is cut off gets longer": {ledger: h{ConfirmBy: second(100)}, unheard: true, recheckAt: second(130)},
		"so does one that had no agent":   {ledger: h{ConfirmBy: second(50)}, last: true, recheckAt: second(120)},
		"but not if no player can know of it": {
			ledger: h{ConfirmBy: second(50), ReplyHeld: true}, unheard: true, last: true, want: stepTakeBackUnconfirmed,
		},

		"a deadline does not outlast its match": {ledger: h{ConfirmBy: second(50)}, ready: true, want: stepCloseMatch},
		"nor does a seal": {
			ledger: h{Sealed: true}, ready: true, opener: record{state: recordEnded}, want: stepCloseMatch,
		},
		"a Ready server is never taken back": {ready: true, opener: record{state: recordRevoked, origin: originNone}},
	} {
		t.Run(name, func(t *testing.T) {
			opened := second(95)
			if tc.last {
				opened = second(10)
			}
			tc.ledger.Entries = []ledger.Entry{{Role: ledger.RoleOpened, Key: "key", At: opened}}
			got, recheckAt := decide(&snapshot{
				allocated: !tc.ready, ledger: &tc.ledger, opener: tc.opener, hasSidecar: true, flushed: !tc.unheard,
				termBegan: second(90), now: second(100), grace: 30 * time.Second,
			})
			if got != tc.want || !recheckAt.Equal(tc.recheckAt) {
				t.Errorf("decide() = %d, %v; want %d, %v", got, recheckAt, tc.want, tc.recheckAt)
			}
		})
	}
}

func TestRecordOf(t *testing.T) {
	type h = ledger.Ledger
	const opened, joined, over = ledger.RoleOpened, ledger.RoleJoined, ledger.RoleEnded
	for name, tc := range map[string]struct {
		ledger  h
		role    ledger.Role
		playing bool
		want    recordState
	}{
		"an opener may have been answered":  {h{}, opened, true, recordInherited},
		"a seal alone does not deny that":   {h{Sealed: true}, opened, true, recordInherited},
		"a stored proof does":               {h{Sealed: true, TakeBackAt: second(1)}, opened, true, recordUnreplied},
		"an opener that was joined is kept": {h{Shared: true}, opened, true, recordKept},
		"so is the one that joined":         {h{Shared: true}, joined, true, recordKept},
		"an earlier match is over":          {h{}, over, true, recordEnded},
		"so is that of a server not in one": {h{}, opened, false, recordEnded},
	} {
		if got := recordOf(&server{ledger: tc.ledger}, ledger.Entry{Role: tc.role}, tc.playing); got.state != tc.want {
			t.Errorf("%s: state %d, want %d", name, got.state, tc.want)
		}
	}
	if got := recordOf(&server{ledger: h{ReplyHeld: true}}, ledger.Entry{Role: opened}, false); got != nil {
		t.Errorf("a match that ended before its held reply leaves the record %+v, want none", got)
	}
}

func TestMerge(t *testing.T) {
	here, there := &server{}, &server{}
	rec := func(state recordState, s *server, at int64) record {
		return record{state: state, server: s, at: second(at)}
	}
	for name, tc := range map[string]struct{ known, read, want record }{
		"reading again loses nothing that is known": {
			rec(recordReplied, here, 1), rec(recordInherited, here, 1), rec(recordReplied, here, 1),
		},
		"a stored proof does not undo an answer": {
			rec(recordKept, here, 1), rec(recordUnreplied, here, 1), rec(recordKept, here, 1),
		},
		"a join defeats a take-back": {rec(recordRevoked, here, 1), rec(recordKept, here, 1), rec(recordKept, here, 1)},
		"a match may end unseen":     {rec(recordKept, here, 1), rec(recordEnded, here, 1), rec(recordEnded, here, 1)},
		"it does not begin again":    {rec(recordEnded, here, 1), rec(recordInherited, here, 1), rec(recordEnded, here, 1)},
		"unless the store lists its server anew": {
			rec(recordEnded, here, 1), rec(recordInherited, there, 1), rec(recordInherited, there, 1),
		},
		"a later use of the key wins": {
			rec(recordKept, here, 1), rec(recordInherited, there, 2), rec(recordInherited, there, 2),
		},
		"whichever is read first": {rec(recordReplied, there, 2), rec(recordKept, here, 1), rec(recordReplied, there, 2)},
		"a late opener is taken back": {
			rec(recordBarred, nil, 2), rec(recordInherited, here, 1), rec(recordRevoked, here, 1),
		},
		"a late join stays barred": {rec(recordBarred, nil, 2), rec(recordKept, here, 1), rec(recordBarred, nil, 2)},
	} {
		if got := *merge(&tc.known, &tc.read); got != tc.want {
			t.Errorf("%s: got %+v, want %+v", name, got, tc.want)
		}
	}
}
