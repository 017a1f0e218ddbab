package attempt

import (
	"slices"
	"time"
)

// The hub has a server taken back in exactly three cases, and each is a swap that
// removes the attempt from its record:
//
//  1. A call gives up an Open attempt that may hold a server: it moves on, its game
//     did not confirm, or it ends and has no id by which a retry could find it. See release.
//  2. An Open attempt is past its deadline, and no retry has come. See Expire.
//  3. Every call that marked the attempt Answered turns out not to have given the
//     answer, since etcd failed under it. See Retraction.
//
// The cluster has the last word. It spares a match that another request has joined. If etcd
// may have been restored from a snapshot, it also needs to know for itself that no caller was
// given the server. See Continuity.

// revoke removes the record's attempt, and has its server taken back.
func revoke(r Record, env Env) Swap {
	gone := r.Attempt
	// An attempt that an earlier release stored has no Began, and is trusted as it was there.
	if !gone.Began.IsZero() && !env.Continuity.Covers(gone.Began, env.Now) {
		gone.Unproven = true
	}
	if gone.MayJoin {
		return Swap{To: Record{Hash: r.Hash, Revoked: gone}, TakeBack: gone}
	}
	return Swap{TakeBack: gone}
}

// release is case 1. It takes nothing back if the attempt is known to hold nothing.
func (c *Call) release(env Env) Swap {
	if c.holdsNothing() {
		return Swap{}
	}
	return revoke(c.record, env)
}

// Chore is what a sweep does about a Pending attempt.
type Chore int

const (
	// ChoreNone leaves an attempt that a call is working on, or that a retry may yet find.
	ChoreNone Chore = iota
	// ChoreExpire reads the attempt's record, and applies Expire.
	ChoreExpire
	// ChoreTakeBack asks the attempt's cluster to take its server back.
	ChoreTakeBack
	// ChoreForget drops an attempt that is too old to be taken back.
	ChoreForget
)

const (
	// maxTakeBackDelay is how long a take-back waits for its cluster to return.
	maxTakeBackDelay = 24 * time.Hour
	// maxExpiryDelay is how late an Open attempt may still expire. One that no hub has looked at for
	// longer most likely comes from a restored etcd, and its cluster may have missed word of its answer.
	maxExpiryDelay = 2 * time.Minute
)

// Chore says what is due. An Open attempt waits for a retry for grace past its deadline.
func (p Pending) Chore(now time.Time, grace time.Duration) Chore {
	switch overdue := now.Sub(p.Attempt.Deadline); {
	case p.Revoked() && overdue < maxTakeBackDelay:
		return ChoreTakeBack
	case overdue < grace:
		return ChoreNone
	case overdue < grace+maxExpiryDelay:
		return ChoreExpire
	default:
		return ChoreForget
	}
}

// Expire is case 2. It returns false if a retry has changed the record since the attempt was listed.
func (p Pending) Expire(r Record, env Env) (Swap, bool) {
	if r.State() != StateOpen || r.Attempt.Token != p.Attempt.Token || r.Attempt.Deadline.After(p.Attempt.Deadline) {
		return Swap{}, false
	}
	return revoke(r, env), true
}

// Retraction is case 3: a call's word that it gave its caller nothing of an
// attempt. It is needed when etcd fails under a swap, which may be stored all the same.
type Retraction struct {
	Token, Responder string
	// MovedOn says that the call began the attempt itself, and went on without it.
	MovedOn bool
}

// Apply returns the swap that takes the call off the record, or false if the attempt
// has left it. Even a swap that changes nothing keeps the failed one from landing later.
func (x Retraction) Apply(r Record, env Env) (Swap, bool) {
	switch others := slices.DeleteFunc(slices.Clone(r.Responders), func(name string) bool { return name == x.Responder }); {
	case r.Attempt.Token != x.Token:
		return Swap{}, false
	case len(r.Responders) > 0 && len(others) == 0:
		return revoke(r, env), true
	case r.State() == StateOpen && x.MovedOn && !r.Attempt.Resent:
		return revoke(r, env), true
	default:
		r.Responders = others
		return Swap{To: r}, true
	}
}

// MaxGap is the longest that the hubs may go without etcd and still trust its records.
const MaxGap = 10 * time.Second

// Continuity is a stretch of time in which some hub wrote to etcd at least every
// MaxGap. Its JSON is a stored format.
//
// A record proves that nobody was answered only if etcd has lost no write since.
// A restored snapshot looks just like an etcd that nobody has used since the snapshot
// was made. So after any such gap, an attempt from before it is revoked as Unproven.
type Continuity struct {
	Since time.Time `json:"since"`
	Until time.Time `json:"until"`
}

// Unbroken is the Continuity of a store that cannot be rolled back, such as memory.
func Unbroken(now time.Time) Continuity { return Continuity{Until: now} }

// Extend returns the Continuity to store at now. After a gap it starts again.
func (c Continuity) Extend(now time.Time) Continuity {
	if now.Sub(c.Until) > MaxGap {
		return Continuity{Since: now, Until: now}
	}
	return Continuity{Since: c.Since, Until: now}
}

// Covers reports whether there has been no gap between a write at began, and now.
func (c Continuity) Covers(began, now time.Time) bool {
	recent := now.Sub(began) <= MaxGap
	reachesBack, reachesNow := c.Since.Sub(began) <= MaxGap, now.Sub(c.Until) <= MaxGap
	return recent || reachesBack && reachesNow
}
